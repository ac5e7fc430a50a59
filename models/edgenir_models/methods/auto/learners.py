"""The kinds of model in the ensemble. Each tunes itself on the rows that it is given."""

from functools import partial

import numpy as np

from edgenir.operators import Dense, Kernel
from edgenir_converters.building.samples import count_samples
from edgenir_models.methods.auto.bayesian import bayesian_ridge
from edgenir_models.methods.auto.relevance import gradient_metric, score_weights
from edgenir_models.methods.auto.ridge import kernel_ridge, ridge
from edgenir_models.methods.examples import Chain, Examples, Learner
from edgenir_models.methods.pls import choose_components
from edgenir_models.methods.probabilities import as_probabilities
from edgenir_models.methods.projections import pls_scores, principal_scores

_MIN_STORED, _MAX_STORED = 200, 600


def pls(examples: Examples) -> Chain:
    return choose_components(examples, max_count=25).fit()


def linear_ridge(examples: Examples) -> Chain:
    dense, held_out, _ = ridge(examples.features, examples, whitening=0.15)
    return dense, *as_probabilities(examples, held_out)


def averaged_ridge(examples: Examples) -> Chain:
    """Classes get plain ridge, whose held-out outputs can calibrate their probabilities."""
    return linear_ridge(examples) if examples.classes else (bayesian_ridge(examples),)


def kernel_on_pca(examples: Examples, gammas: tuple[float, ...]) -> Chain:
    """For scores of unit size, a gamma of 0.002 is nearly linear, and 0.2 clearly curved."""
    return _best_kernel(principal_scores(examples.features, 0.3, 36), examples, gammas)


def kernel_with_metric(examples: Examples) -> Chain:
    scores = principal_scores(examples.features, 0.5, min(25, _supported(examples)))
    metric = gradient_metric(scores(examples.features), examples)
    projection = Dense(scores.matrix @ metric, scores.offset @ metric)
    return _best_kernel(projection, examples, (0.015, 0.2))


def process_on_pca(examples: Examples, max_count: int, whitening: float, freedom: float) -> Chain:
    scores = principal_scores(examples.features, whitening, min(max_count, _supported(examples)))
    return _gaussian_process(scores, examples, freedom)


def process_on_pls(examples: Examples) -> Chain:
    max_count = min(12, 1 + _supported(examples) // 2)
    return _gaussian_process(
        pls_scores(examples.features, examples.y, 0.5, max_count), examples, 1.5
    )


def _supported(examples: Examples) -> int:
    """Return how many scores the samples can support."""
    return max(1, count_samples(examples.groups) - 2)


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
    "ridge": linear_ridge,
    "kernel ridge": partial(kernel_on_pca, gammas=(0.004, 0.08)),
    "GP on PCA": partial(process_on_pca, max_count=30, whitening=0.3, freedom=0.4),
    "RFM": kernel_with_metric,
    "GP on PLS": process_on_pls,
    "GP on few PCs": partial(process_on_pca, max_count=14, whitening=0.5, freedom=0.7),
    "PLS": pls,
    "Bayesian ridge": averaged_ridge,
}
