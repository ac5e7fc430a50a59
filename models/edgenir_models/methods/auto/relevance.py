"""Learns which wavelengths, or which scores, matter to the target."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from edgenir.operators import Kernel
from edgenir_converters.building.samples import sample_means
from edgenir_devices.signals import Floats
from edgenir_models.methods.auto.ridge import kernel_ridge, ridge
from edgenir_models.methods.examples import Examples

_MAX_SAMPLES = 200  # the evidence costs their cube
_MAX_BINS = 100  # and so do these, in each round of weighing wavelengths
_EVALUATIONS = 30
_METRIC_ROUNDS = 3


class Focus(NamedTuple):
    """How hard weight is gathered into bands. A power of 0.5 would drop all but a few."""

    rounds: int
    power: float
    spread: float  # of one wavelength's weight, as a share of the window


MILD = Focus(3, 0.25, 1 / 50)
SHARP = Focus(6, 0.42, 1 / 40)
FINE = Focus(4, 0.35, 1 / 100)


def band_weights(examples: Examples, focus: Focus = MILD) -> Floats:
    """Weigh wavelengths by ridge's own smoothed coefficients: a few steps to a group lasso."""
    features, points = examples.features, examples.features.shape[1]
    starts = np.arange(0, points, -(-points // _MAX_BINS) if len(features) > _MAX_BINS else 1)
    features = np.add.reduceat(features, starts, axis=1)
    weights: Floats = np.ones(len(starts))
    for _ in range(focus.rounds):
        matrix = ridge(features * weights, examples).dense.matrix
        energy = np.sum(matrix**2, axis=1) * weights**2
        energy = gaussian_filter1d(energy, len(starts) * focus.spread)
        if not energy.max() > 0:
            break
        weights = (energy / energy.max()) ** focus.power
    return np.repeat(weights, np.diff(starts, append=points))


def gradient_metric(scores: Floats, examples: Examples) -> Floats:
    """Return a matrix that stretches the scores along the directions in which the target changes.

    This is the recursive feature machine of Radhakrishnan and others (Science, 2024): fit a kernel
    model, take the mean outer product of its gradients as the metric, and repeat.
    """
    scores, y = _some_samples(scores, examples)
    means = Examples(scores, y, np.arange(len(y)), False, examples.seed)
    metric: Floats = np.eye(scores.shape[1])
    for _ in range(_METRIC_ROUNDS):
        stretched = scores @ metric
        kernel = Kernel("rbf", stretched, 0.05)
        pulls = kernel(stretched) * kernel_ridge(kernel, stretched, means).dense.matrix.T[:, None]
        slopes = np.vstack(pulls @ stretched - pulls.sum(axis=2)[..., None] * stretched) @ metric.T
        energies, directions = np.linalg.eigh(slopes.T @ slopes)
        if not energies[-1] > 0:
            break
        metric = directions * (energies / energies[-1] + 1e-4) ** 0.25
        metric /= np.linalg.norm((scores @ metric).std(axis=0))
    return metric


def score_weights(scores: Floats, examples: Examples, freedom: float) -> Floats:
    """Return the weights under which a Gaussian process with kernel exp(-|a - b|²) is likeliest.

    `freedom` is the prior spread of their logarithms.
    """
    scores, y = _some_samples(scores, examples)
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


def _some_samples(scores: Floats, examples: Examples) -> tuple[Floats, Floats]:
    """Return the mean scores and standardised references of up to `_MAX_SAMPLES` samples.

    Repeat scans share one reference, which would pass for a perfect fit.
    """
    scores, y = (sample_means(rows, examples.groups) for rows in (scores, examples.y))
    some = np.random.default_rng(examples.seed).permutation(len(scores))[:_MAX_SAMPLES]
    y = y[some] - y[some].mean(axis=0)
    return scores[some], y / (y.std() or 1)
