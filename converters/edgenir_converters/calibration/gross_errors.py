"""Finds the scans whose error is a blunder's: a slip in a reference, or a spoilt scan."""

from collections.abc import Iterator

import numpy as np
from scipy import stats

from edgenir.model import Model
from edgenir.modelfile.manifest import Target, target_columns
from edgenir_converters.calibration.samples import Indices
from edgenir_converters.calibration.targets import HeldOut
from edgenir_converters.labelled import Labelled, Notify, name_row

_GROSS = 8  # robust standard deviations; honest errors have heavy tails too
_FEWEST_SAMPLES = 10
_MOST_NAMED = 5


def spoilt_scans(model: Model, held_out: HeldOut, notify: Notify) -> Indices:
    """Rows with a gross error that the model's checks refuse, so that no user would see it.

    One of them can make a good model look useless.
    """
    data = held_out.data
    gross = np.array(sorted({row for _, rows, _ in _gross_errors(held_out) for row in rows}), int)
    spoilt = (
        gross[~model.pipeline.passes_checks(data.spectra.values[gross])] if len(gross) else gross
    )
    if len(spoilt):
        notify(
            f"{len(spoilt)} of {len(data)} scans have a gross error and are refused by the checks "
            f"({_names(data, spoilt)}), so the figures leave them out. "
            "If they are spoilt, remove them: a model that learns from them is the worse for it."
        )
    return spoilt


def report_gross_errors(held_out: HeldOut, notify: Notify) -> None:
    """They stay in: leaving out the worst errors would flatter a model that earned them."""
    for target, rows, size in _gross_errors(held_out):
        notify(
            f"{len(rows)} of {len(held_out.data)} scans have a gross error in {target.name}, of "
            f"{size} (worst: {_names(held_out.data, rows)}). They count in every figure and "
            "correction. Check their reference values and spectra."
        )


def _gross_errors(held_out: HeldOut) -> Iterator[tuple[Target, Indices, str]]:
    """For each number that has any: the rows, worst first, and their size in words."""
    data = held_out.data
    if data.samples < _FEWEST_SAMPLES:
        return
    columns = target_columns(data.targets)
    for target, reference, span in zip(data.targets, data.references.T, columns, strict=True):
        if target.classes:
            continue
        errors = held_out.outputs[:, span.start] - reference
        sizes = np.abs(errors - np.nanmedian(errors))
        usual = np.nanmedian(sizes) / stats.norm.ppf(0.75)
        gross = np.flatnonzero(sizes > _GROSS * usual)
        if usual > 0 and len(gross):
            worst = gross[np.argsort(-sizes[gross])]
            yield target, worst, f"up to {sizes[worst[0]]:.3g} where {usual:.2g} is usual"


def _names(data: Labelled, rows: Indices) -> str:
    names = dict.fromkeys(name_row(data.spectra, int(row)) for row in rows)
    return ", ".join(list(names)[:_MOST_NAMED])
