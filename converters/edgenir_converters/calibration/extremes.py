"""Keeps a few extreme samples from passing a useless model off as a good one.

Two neat syrups among honeys give any model an R² near 1, though it cannot tell the honeys apart.
"""

from typing import Any

import numpy as np

from edgenir_converters.calibration.figures import is_useless, number_figures
from edgenir_converters.calibration.samples import Indices, count_samples, sample_means
from edgenir_devices.signals import Floats

_MOST_EXTREMES = 3  # and at most a tenth of the samples
_VARIANCE_LEFT = 0.25


def honest_figures(reference: Floats, predicted: Floats, groups: Indices) -> dict[str, Any]:
    """A model that is useless without its `extremes` takes its figures from the other samples."""
    figures = number_figures(reference, predicted)
    means = sample_means(reference[:, None], groups)[:, 0]
    farthest = np.unique(groups)[np.argsort(-np.abs(means - np.median(means)))]
    for count in range(1, min(_MOST_EXTREMES, count_samples(groups) // 10) + 1):
        rows = ~np.isin(groups, farthest[:count])
        if reference[rows].var() < _VARIANCE_LEFT * reference.var():
            rest = number_figures(reference[rows], predicted[rows])
            carried = is_useless(rest) and not is_useless(figures)
            return {**rest, "extremes": count} if carried else figures
    return figures
