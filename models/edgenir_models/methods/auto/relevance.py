"""Learns which wavelengths, or which scores, matter to the target."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from edgenir_converters.building.samples import sample_means
from edgenir_devices.signals import Floats
from edgenir_models.methods.auto.ridge import ridge
from edgenir_models.methods.examples import Examples

_MAX_SAMPLES = 200  # the evidence costs their cube
_EVALUATIONS = 30


class Focus(NamedTuple):
    """How hard weight is gathered into bands. A power of 0.5 would drop all but a few."""

    rounds: int
    power: float
    spread: float  # of one wavelength's weight, as a share of the window


MILD = Focus(3, 0.25, 1 / 50)
SHARP = Focus(6, 0.42, 1 / 40)


def band_weights(examples: Examples, focus: Focus = MILD) -> Floats:
    """Weighs wavelengths by ridge's own smoothed coefficients: a few steps to a group lasso."""
    points = examples.features.shape[1]
    weights: Floats = np.ones(points)
    for _ in range(focus.rounds):
        matrix = ridge(examples.features * weights, examples).dense.matrix
        energy = gaussian_filter1d(np.sum(matrix**2, axis=1) * weights**2, points * focus.spread)
        if not energy.max() > 0:
            break
        weights = (energy / energy.max()) ** focus.power
    return weights


def score_weights(scores: Floats, examples: Examples, freedom: float) -> Floats:
    """The weights under which a Gaussian process with kernel exp(-|a - b|²) is most probable.

    `freedom` is the prior spread of their logarithms. Repeat scans share one reference, which
    would pass for a perfect fit, so each sample enters as its mean.
    """
    scores, y = (sample_means(rows, examples.groups) for rows in (scores, examples.y))
    some = np.random.default_rng(examples.seed).permutation(len(scores))[:_MAX_SAMPLES]
    scores, y = scores[some], y[some] - y[some].mean(axis=0)
    y /= y.std() or 1
    width = y.shape[1]

    def negative_log_likelihood(logs: Floats) -> tuple[float, Floats]:
        weighted, (signal, noise) = scores * np.exp(logs[:-2]), np.exp(logs[-2:])
        shared = signal * np.exp(-cdist(weighted, weighted, "sqeuclidean"))
        factor, _ = lapack.dpotrf(shared + (noise + 1e-8 * signal) * np.eye(len(shared)), lower=1)
        inverse, _ = lapack.dpotri(factor, lower=1)
        inverse += np.tril(inverse, -1).T
        amounts = inverse @ y
        slack = inverse - amounts @ amounts.T / width
        pull = slack * shared
        apart = (logs[:-2] - logs[:-2].mean()) / freedom
        value = np.sum(y * amounts) / width + apart @ apart
        by_weight = np.sum(weighted * (pull @ weighted), axis=0) - pull.sum(axis=0) @ weighted**2
        slopes = [*(2 * by_weight + apart / freedom), pull.sum() / 2, noise * slack.trace() / 2]
        return value / 2 + np.log(factor.diagonal()).sum(), np.array(slopes)

    start = np.log([*[0.1] * scores.shape[1], 30, 0.05])
    found = minimize(
        negative_log_likelihood,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=np.column_stack([start - 7, start + 7]),
        options={"maxfun": _EVALUATIONS},
    )
    weights: Floats = np.exp(found.x[:-2])
    return weights
