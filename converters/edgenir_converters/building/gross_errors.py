"""Finds the scans whose error is a blunder's: a slip in a reference, or a spoilt scan."""

from collections.abc import Iterator

import numpy as np
from scipy import stats

from edgenir.model import Model
from edgenir.modelfile.manifest import Target, target_columns
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import Indices
from edgenir_converters.building.targets import HeldOut
from edgenir_converters.notices import log

_GROSS = 8  # robust standard deviations; honest errors have heavy tails too
_MIN_SAMPLES = 10
_MAX_NAMED = 5


def without_spoilt(data: Dataset, model: Model, held_out: HeldOut) -> Dataset:
    """Less the held-out scans that have a gross error and that the model's checks refuse.

    They would get no value in use, and one of them can wreck a fit or make it look useless.
    """
    gross = sorted({row for _, rows, _ in _gross_errors(held_out) for row in rows})
    if not gross:
        return data
    suspects = held_out.data.X[gross]
    refused = {scan.tobytes() for scan in suspects[~model.pipeline.passes_checks(suspects)]}
    spoilt = np.array([scan.tobytes() in refused for scan in data.X])
    if not spoilt.any():
        return data
    log.warning(
        f"Left out {spoilt.sum()} of {len(data)} scans that have a gross error and that the checks "
        f"refuse ({_names(data, np.flatnonzero(spoilt))})."
    )
    return data[np.flatnonzero(~spoilt)]


def report_gross_errors(held_out: HeldOut) -> None:
    """Warn of gross errors among the held-out answers.

    They stay in: leaving out the worst errors would flatter a model that earned them.
    """
    for target, rows, size in _gross_errors(held_out):
        log.warning(
            f"{len(rows)} of {len(held_out.data)} scans have a gross error in {target.name}, of "
            f"{size} (worst: {_names(held_out.data, rows)}). They count in every figure and "
            "correction. Check their reference values and spectra."
        )


def _gross_errors(held_out: HeldOut) -> Iterator[tuple[Target, Indices, str]]:
    """For each number that has any: the rows, worst first, and their size in words."""
    data = held_out.data
    if data.samples < _MIN_SAMPLES:
        return
    columns = target_columns(data.targets)
    for target, reference, span in zip(data.targets, data.references.T, columns, strict=True):
        if target.width > 1:
            continue
        errors = held_out.outputs[:, span.start] - reference
        sizes = np.abs(errors - np.nanmedian(errors))
        usual = np.nanmedian(sizes) / stats.norm.ppf(0.75)
        gross = np.flatnonzero(sizes > _GROSS * usual)
        if usual > 0 and len(gross):
            worst = gross[np.argsort(-sizes[gross])]
            yield target, worst, f"up to {sizes[worst[0]]:.3g} where {usual:.2g} is usual"


def _names(data: Dataset, rows: Indices) -> str:
    names = dict.fromkeys(data.name_of(int(row)) for row in rows)
    return ", ".join(list(names)[:_MAX_NAMED])
