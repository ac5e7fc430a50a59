"""Ranks reference values by how far they lie from a robust fit to all the others.

A model's own errors hide a wrong value twice over: the value bends the fit, and a linear model's
lack of fit is as large as the mistake. So the fit here is a Gaussian process, whatever the method,
and each sample is judged by the others after the worst of them have been set aside.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.linear_model import QuantileRegressor

from edgenir_converters.building.checks import principal_components
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import Indices, sample_means
from edgenir_converters.preprocessing import fit_steps
from edgenir_devices.signals import Floats
from edgenir_models.methods.examples import features_of
from edgenir_models.methods.tuning import usual_steps

SUSPECT = 4.0  # robust standard deviations
MIN_SAMPLES = 20
_MAX_FITTED = 400  # samples; the others are judged by the fit to these
_SET_ASIDE = 3.0  # robust standard deviations
_MAX_SET_ASIDE = 0.2  # of the samples
_CLEAR_TREND = 1e-3  # the chance of a rank correlation between level and error
_COMPONENTS = (8, 12, 18, 32)
_WHITENING = (0.5, 1.0)  # the power of its standard deviation that a score is divided by
_CURVATURES = (0.0, 0.02, 0.1)
_NOISES = 10.0 ** np.arange(-7, 0.6, 0.5)
_FIRST_SAMPLES = 100
_FINALISTS, _BLENDED = (30, 16), 8  # kernels in each round on all samples, and in the answer


class Suspect(NamedTuple):
    """A reference value that the other samples speak against.

    `expected` is what they predict, and `score` the gap in robust standard deviations.
    """

    target: str
    sample: str
    reference: float
    expected: float
    score: float


class RobustFit(NamedTuple):
    """For each row of `data`, the value that other samples predict, and its reference's score."""

    data: Dataset
    expected: Floats
    scores: Floats

    def ranked(self) -> list[Suspect]:
        """Return every sample's reference value, the least credible first."""
        data, order = self.data, np.argsort(-self.scores, kind="stable")
        keys = np.column_stack([data.groups, data.references[:, 0]])[order]
        rows = order[np.sort(np.unique(keys, axis=0, return_index=True)[1])].tolist()
        figures = np.column_stack([data.references[:, 0], self.expected, self.scores]).tolist()
        return [Suspect(data.targets[0].name, data.name_of(row), *figures[row]) for row in rows]

    def suspects(self) -> list[Suspect]:
        """Return those that score over `SUSPECT`."""
        return [each for each in self.ranked() if each.score > SUSPECT]


class _Kernel(NamedTuple):
    scores: Floats
    curvature: float

    def between(self, rows: Indices, others: Indices) -> Floats:
        a, b = self.scores[rows], self.scores[others]
        if not self.curvature:
            return 1 + a @ b.T
        bend: Floats = np.exp(-self.curvature * cdist(a, b, "sqeuclidean")) / (2 * self.curvature)
        return bend

    def of_each(self, rows: Indices) -> Floats:
        if self.curvature:
            return np.full(len(rows), 1 / (2 * self.curvature))
        own: Floats = 1 + np.sum(self.scores[rows] ** 2, axis=1)
        return own


def robust_fit(data: Dataset) -> RobustFit | None:
    """Judge the reference values of one number. Return None if there are too few samples."""
    if data.samples < MIN_SAMPLES:
        return None
    # Repeat scans are one unit, unless their reference values differ.
    keys = np.column_stack([data.groups, data.references[:, 0]])
    values, units = np.unique(keys, axis=0, return_inverse=True)
    units, centre = units.ravel(), float(np.median(values[:, 1]))
    y = values[:, 1] - centre
    shuffled = np.random.default_rng(0).permutation(len(y))
    kept = pool = np.sort(shuffled[:_MAX_FITTED])
    # Tuning takes the cube of the samples, so a few of them weed out the poor kernels first.
    tuned = _best(_kernels(data, units), y, shuffled[:_FIRST_SAMPLES])
    for count in _FINALISTS:
        tuned = _best((kernel for _, kernel, _ in tuned[:count]), y, kept)
        kept = _without_worst(*tuned[0][1:], y, pool)
    errors, spreads = np.mean([_left_out(*each[1:], y, kept) for each in tuned[:_BLENDED]], axis=0)
    scores = _standardised(errors / spreads)
    scores /= _scale_by_level(scores, y - errors, pool)
    return RobustFit(data, (y - errors + centre)[units], scores[units])


def _kernels(data: Dataset, units: Indices) -> Iterator[_Kernel]:
    if data.features:
        views = [data.X / np.maximum(data.X.std(axis=0), np.finfo(float).tiny)]
    else:
        views = [features_of(fit_steps(steps, data.spectra), data.X) for steps in usual_steps(data)]
    for view in views:
        rows = sample_means(view, units)
        count = min(max(_COMPONENTS), len(rows) - 1, rows.shape[1])
        centre, components, variances = principal_components(rows, count)
        scores, variances = (rows - centre) @ components.T, variances + 1e-12 * variances[0]
        for used in dict.fromkeys(min(each, count) for each in _COMPONENTS):
            for power in _WHITENING:
                scaled = scores[:, :used] / variances[:used] ** (power / 2)
                scaled /= np.sqrt(np.mean(np.sum(scaled**2, axis=1)))
                yield from (_Kernel(scaled, curvature) for curvature in _CURVATURES)


def _best(
    kernels: Iterable[_Kernel], y: Floats, rows: Indices
) -> list[tuple[float, _Kernel, float]]:
    """Return the kernels tuned on these rows, the best first."""
    return sorted((_tune(kernel, y, rows) for kernel in kernels), key=lambda each: each[0])


def _tune(kernel: _Kernel, y: Floats, rows: Indices) -> tuple[float, _Kernel, float]:
    """Return the least mean size of the left-out errors, the kernel, and the noise that gave it."""
    energies, vectors = np.linalg.eigh(kernel.between(rows, rows))
    inverses = 1 / (np.maximum(energies, 0)[:, None] + _NOISES)
    errors = vectors @ ((y[rows] @ vectors)[:, None] * inverses) / (vectors**2 @ inverses)
    losses = np.abs(errors).mean(axis=0)
    return float(losses.min()), kernel, float(_NOISES[losses.argmin()])


def _precision(kernel: _Kernel, noise: float, rows: Indices) -> Floats:
    return np.linalg.inv(kernel.between(rows, rows) + noise * np.eye(len(rows)))


def _without_worst(kernel: _Kernel, noise: float, y: Floats, rows: Indices) -> Indices:
    """Set aside one sample at a time, since a wrong value makes its neighbours look wrong too."""
    precision = _precision(kernel, noise, rows)
    for _ in range(int(_MAX_SET_ASIDE * len(rows))):
        scores = _standardised(precision @ y[rows] / np.sqrt(np.diag(precision)))
        if scores[worst := scores.argmax()] < _SET_ASIDE:
            break
        precision -= np.outer(precision[worst], precision[worst]) / precision[worst, worst]
        others = np.arange(len(rows)) != worst
        rows, precision = rows[others], precision[others][:, others]
    return rows


def _left_out(kernel: _Kernel, noise: float, y: Floats, kept: Indices) -> Floats:
    """Return each sample's error when the other `kept` ones predict it, and its relative spread."""
    precision, others = _precision(kernel, noise, kept), np.setdiff1d(np.arange(len(y)), kept)
    weights, across = precision @ y[kept], kernel.between(others, kept)
    errors, variances = np.empty((2, len(y)))
    errors[kept], variances[kept] = weights / np.diag(precision), 1 / np.diag(precision)
    errors[others] = y[others] - across @ weights
    variances[others] = noise + kernel.of_each(others) - np.sum(across @ precision * across, axis=1)
    return np.array([errors, np.sqrt(np.maximum(variances / noise, 1))])


def _scale_by_level(scores: Floats, levels: Floats, rows: Indices) -> Floats:
    """Return how many times the usual error each level has, if errors clearly grow with it.

    A laboratory's error is often a share of the value, and honest high values must not be named.
    """
    if not stats.spearmanr(levels[rows], scores[rows]).pvalue < _CLEAR_TREND:
        return np.ones(len(scores))
    # The median of a normal error's size is 0.67 of its standard deviation.
    line = QuantileRegressor(alpha=0).fit(levels[rows, None], scores[rows] / stats.norm.ppf(0.75))
    scales: Floats = np.maximum(line.predict(levels[:, None]), 1)
    return scales


def _standardised(errors: Floats) -> Floats:
    sizes = np.abs(errors)
    # The upper quartile, since half of the samples may be blanks with hardly any error.
    usual = np.quantile(sizes, 0.75) / stats.norm.ppf(0.875)
    scores: Floats = sizes / max(usual, np.finfo(float).tiny)
    return scores
