"""Keeps a few extreme samples from passing a useless model off as a good one.

Two neat syrups among honeys give any model an R² near 1, though it cannot tell the honeys apart.
"""

from typing import Any

import numpy as np

from edgenir_converters.building.metrics import is_useless, regression_metrics
from edgenir_converters.building.samples import Indices, count_samples, sample_means
from edgenir_devices.signals import Floats

_MAX_EXTREMES = 3  # and at most a tenth of the samples
_VARIANCE_LEFT = 0.25


def metrics_without_extremes(
    reference: Floats, predicted: Floats, groups: Indices
) -> dict[str, Any]:
    """A model that is useless without its `extremes` takes its figures from the other samples."""
    metrics = regression_metrics(reference, predicted)
    means = sample_means(reference[:, None], groups)[:, 0]
    farthest = np.unique(groups)[np.argsort(-np.abs(means - np.median(means)))]
    for count in range(1, min(_MAX_EXTREMES, count_samples(groups) // 10) + 1):
        rows = ~np.isin(groups, farthest[:count])
        if reference[rows].var() < _VARIANCE_LEFT * reference.var():
            rest = regression_metrics(reference[rows], predicted[rows])
            carried = is_useless(rest) and not is_useless(metrics)
            return {**rest, "extremes": count} if carried else metrics
    return metrics
