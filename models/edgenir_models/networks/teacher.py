"""Kernel ridge regression: quick to fit and good on small tables, so it guides the networks."""

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from edgenir.operators import Kernel
from edgenir_converters.building.samples import Indices, group_kfold
from edgenir_devices.signals import Floats

MAX_ROWS = 1000
_FOLDS = 5
_GAMMAS = (0.003, 0.03, 0.3)  # over the mean squared distance between spectra
_RIDGES = 10.0 ** np.arange(-7, 1)


def spread_rows(count: int, max_count: int) -> Indices:
    """At most `most` of `count` rows, evenly spread."""
    return np.linspace(0, count - 1, min(count, max_count)).round().astype(np.intp)


class Teacher:
    """`error` is the mean squared error of its cross-validation by sample."""

    def __init__(self, rows: Floats, wanted: Floats, groups: Indices) -> None:
        kept = spread_rows(len(rows), MAX_ROWS)
        rows, self._mean = rows[kept], wanted.mean(axis=0)
        wanted = wanted[kept] - self._mean
        distances = euclidean_distances(rows, squared=True)
        gammas = np.divide(_GAMMAS, distances.mean() or 1)
        folds = group_kfold(groups[kept], _FOLDS, seed=0)
        errors = np.array([_errors(np.exp(-gamma * distances), wanted, folds) for gamma in gammas])
        best_gamma, best_ridge = np.unravel_index(errors.argmin(), errors.shape)
        self.error = float(errors.min())
        self._kernel = Kernel("rbf", rows, gammas[best_gamma])
        ridged = self._kernel(rows) + _RIDGES[best_ridge] * np.eye(len(rows))
        self._weights = np.linalg.solve(ridged, wanted)

    def __call__(self, rows: Floats) -> Floats:
        answers: Floats = self._kernel(rows) @ self._weights + self._mean
        return answers


def _errors(kernel: Floats, wanted: Floats, folds: list[tuple[Indices, Indices]]) -> Floats:
    """One for each ridge. A single decomposition of a fold serves them all."""
    squares = np.zeros(len(_RIDGES))
    for fit, held_out in folds:
        values, vectors = np.linalg.eigh(kernel[np.ix_(fit, fit)])
        weights = vectors.T @ wanted[fit] / (values + _RIDGES[:, None])[:, :, None]
        answers = kernel[np.ix_(held_out, fit)] @ vectors @ weights
        squares += np.sum((answers - wanted[held_out]) ** 2, axis=(1, 2))
    return squares / wanted.size
