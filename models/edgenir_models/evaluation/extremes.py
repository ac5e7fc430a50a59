"""Keeps a few extreme samples from passing a useless model off as a good one.

Two neat syrups among honeys give any model an R² near 1, though it cannot tell the honeys apart.
"""

from collections.abc import Sequence

import numpy as np

from edgenir.modelfile.manifest import Target
from edgenir_converters.calibration.samples import Indices, count_samples, sample_means
from edgenir_converters.calibration.targets import HeldOut, revalidated
from edgenir_converters.labelled import Notify
from edgenir_devices.signals import Floats
from edgenir_models.evaluation.scores import with_fold_intervals

_MOST_EXTREMES = 3  # and at most a tenth of the samples
_VARIANCE_LEFT = 0.25


def discount_extremes(
    targets: tuple[Target, ...],
    held_out: HeldOut,
    folds: Sequence[Indices],
    notify: Notify = lambda _: None,
) -> tuple[Target, ...]:
    """A target that is useless without its extremes takes its figures from the other samples."""
    judged = list(targets)
    for at, target in enumerate(targets):
        if target.classes or target.useless:
            continue
        rows = _ordinary_rows(held_out.data.references[:, at], held_out.data.groups)
        if len(rows) == len(held_out.data):
            continue
        count = held_out.data.samples - held_out.data[rows].samples
        extremes = f"{count} extreme sample{'s' * (count > 1)}"
        rest = HeldOut(
            held_out.data[rows], held_out.outputs[rows], f"{held_out.protocol}, less {extremes}"
        )
        parts = [np.flatnonzero(np.isin(rows, fold)) for fold in folds]
        found = with_fold_intervals(revalidated(targets, rest), rest, parts)[at]
        if found.useless:
            judged[at] = found._replace(interval=target.interval, accepted=target.accepted)
            notify(
                f"{target.name} owes an R² of {target.figures['r2']:.2f} to {extremes}, and "
                "cannot tell the others apart. Its figures are for those others."
            )
    return tuple(judged)


def _ordinary_rows(references: Floats, groups: Indices) -> Indices:
    """All rows, less those of the fewest samples that hold most of the variance, if few do."""
    means = sample_means(references[:, None], groups)[:, 0]
    farthest = np.unique(groups)[np.argsort(-np.abs(means - np.median(means)))]
    for count in range(1, min(_MOST_EXTREMES, count_samples(groups) // 10) + 1):
        rows = np.flatnonzero(~np.isin(groups, farthest[:count]))
        if references[rows].var() < _VARIANCE_LEFT * references.var():
            return rows
    return np.arange(len(groups))
