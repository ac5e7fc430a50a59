"""Outlier removal, scaling and grid search. Each sees only the rows that it is given."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid, StratifiedGroupKFold
from sklearn.preprocessing import StandardScaler

from edgenir.operators import Affine
from edgenir_converters.building.samples import Indices
from edgenir_devices.signals import Floats
from edgenir_models.features.classifiers import INNER_FOLDS, Classifier
from edgenir_models.features.table import GradedTable

_FENCE = 1.5  # interquartile ranges


class Fit(NamedTuple):
    """`estimator` takes rows that `scaling` has standardised. It learnt from `kept`."""

    scaling: Affine
    estimator: Any
    kept: GradedTable
    settings: Mapping[str, Any]

    def probabilities(self, values: Floats) -> Floats:
        return np.asarray(self.estimator.predict_proba(self.scaling(values)), dtype=float)


def without_outliers(data: GradedTable) -> GradedTable:
    """By the IQR rule. A grade that lies mostly beyond the fences is a grade, and stays whole."""
    low, high = np.percentile(data.values, [25, 75], axis=0)
    reach = np.where(high > low, _FENCE * (high - low), np.inf)
    within = ((low - reach <= data.values) & (data.values <= high + reach)).all(axis=1)
    for label in range(len(data.grades)):
        rows = data.labels == label
        if within[rows].sum() < max(rows.sum() / 2, INNER_FOLDS):
            within[rows] = True
    return data[np.flatnonzero(within)]


def standardiser(values: Floats) -> Affine:
    scaler = StandardScaler().fit(values)
    return Affine(1 / scaler.scale_, -scaler.mean_ / scaler.scale_)


def folds(data: GradedTable, count: int, seed: int) -> list[tuple[Indices, Indices]]:
    """With every grade in each fold, and each fruit whole on one side."""
    splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
    return list(splitter.split(data.values, data.labels, data.groups))


def fit(estimator: Any, settings: Mapping[str, Any], data: GradedTable) -> Fit:
    kept = without_outliers(data)
    scaling = standardiser(kept.values)
    estimator = clone(estimator).set_params(**settings)
    if hasattr(estimator, "n_neighbors"):
        estimator.n_neighbors = min(estimator.n_neighbors, len(kept.labels))
    return Fit(scaling, estimator.fit(scaling(kept.values), kept.labels), kept, settings)


def search(classifier: Classifier, data: GradedTable, seed: int) -> Fit:
    """Fitted with the settings that grade most fruit rightly in cross-validation."""
    inner = [(data[rows], data[tested]) for rows, tested in folds(data, INNER_FOLDS, seed)]

    def right(settings: Mapping[str, Any]) -> int:
        count = 0
        for training, tested in inner:
            called = fit(classifier.estimator, settings, training).probabilities(tested.values)
            count += int((called.argmax(axis=1) == tested.labels).sum())
        return count

    grid = ParameterGrid(classifier.grid)
    return fit(classifier.estimator, max(grid, key=right) if len(grid) > 1 else grid[0], data)
