"""The kinds of model in the ensemble. Each tunes itself on the rows that it is given."""

from functools import partial

import numpy as np

from edgenir.operators import Dense, Kernel
from edgenir_converters.building.samples import count_samples
from edgenir_models.methods.auto.relevance import MILD, SHARP, Focus, band_weights, score_weights
from edgenir_models.methods.auto.ridge import kernel_ridge, ridge
from edgenir_models.methods.examples import Chain, Examples, Learner
from edgenir_models.methods.pls import choose_components
from edgenir_models.methods.probabilities import as_probabilities
from edgenir_models.methods.projections import pls_scores, principal_scores

_WHITENING = 0.3
_GAMMAS = (0.0015, 0.015, 0.15)  # for scores of unit size: from nearly linear to clearly curved
_MIN_STORED, _MAX_STORED = 200, 600


def pls(examples: Examples) -> Chain:
    return choose_components(examples, max_count=25).fit()


def banded_ridge(examples: Examples, focus: Focus = MILD) -> Chain:
    weights = band_weights(examples, focus)
    dense, held_out, _ = ridge(examples.features * weights, examples, _WHITENING)
    weighted = Dense(dense.matrix * weights[:, None], dense.offset)
    return weighted, *as_probabilities(examples, held_out)


def banded_kernel(examples: Examples, focus: Focus = MILD) -> Chain:
    scores = principal_scores(examples.features, _WHITENING, 40, band_weights(examples, focus))
    return _best_kernel(scores, examples, _GAMMAS)


def process_on_pca(examples: Examples) -> Chain:
    max_count = _at_most(20, count_samples(examples.groups) - 2)
    return _gaussian_process(principal_scores(examples.features, 0.5, max_count), examples, 0.7)


def process_on_bands(examples: Examples) -> Chain:
    max_count = _at_most(12, count_samples(examples.groups) - 2)
    scores = principal_scores(examples.features, 0.5, max_count, band_weights(examples))
    return _gaussian_process(scores, examples, 0.7)


def process_on_pls(examples: Examples) -> Chain:
    max_count = _at_most(12, count_samples(examples.groups) // 2)
    scores = pls_scores(examples.features, examples.y, 0.5, max_count)
    return _gaussian_process(scores, examples, 1.5)


def _at_most(usual: int, supported: int) -> int:
    return max(1, min(usual, supported))


def _gaussian_process(scores: Dense, examples: Examples, freedom: float) -> Chain:
    weights = score_weights(scores(examples.features), examples, freedom)
    return _best_kernel(Dense(scores.matrix * weights, scores.offset * weights), examples, (1.0,))


def _best_kernel(projection: Dense, examples: Examples, gammas: tuple[float, ...]) -> Chain:
    scores = stored = projection(examples.features)
    max_count = int(np.clip(len(scores) // 10, _MIN_STORED, _MAX_STORED))
    if len(scores) > 1.4 * max_count:  # until then, storing every row is quicker as well as exact
        stored = np.random.default_rng(examples.seed).permutation(scores)[:max_count]
    kernels = [Kernel("rbf", stored, gamma) for gamma in gammas]
    solved = [(kernel, kernel_ridge(kernel, scores, examples)) for kernel in kernels]
    kernel, best = min(solved, key=lambda pair: pair[1].loss)
    return projection, kernel, best.dense, *as_probabilities(examples, best.held_out)


LEARNERS: dict[str, Learner] = {
    "ridge": banded_ridge,
    "kernel ridge": banded_kernel,
    "GP on PCA": process_on_pca,
    "GP on bands": process_on_bands,
    "GP on PLS": process_on_pls,
    "PLS": pls,
    "ridge on few bands": partial(banded_ridge, focus=SHARP),
    "kernel ridge on few bands": partial(banded_kernel, focus=SHARP),
}
