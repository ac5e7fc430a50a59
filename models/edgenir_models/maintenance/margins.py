"""The intervals of an updated model: for each instrument, a new one, and untested targets."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from edgenir.inference.decision import NOTABLE_WIDENING
from edgenir.inference.pipeline import T2, WIDENING, Pipeline, Q
from edgenir.modelfile.manifest import (
    Detection,
    History,
    Interval,
    Target,
)
from edgenir_converters.building.intervals import usual_margin
from edgenir_converters.building.samples import Indices
from edgenir_converters.building.targets import with_accepted_range, with_detection
from edgenir_converters.notices import log
from edgenir_devices.signals import Floats
from edgenir_models.maintenance.correction import (
    Correction,
)

RECENT = 20  # samples of an instrument, which set its interval
MIN_TO_NARROW = 30  # samples, before an interval may be narrower than the frozen model's
_NEW_INSTRUMENT = 1.5  # its interval is at least this many times the widest of the others


def instrument_margins(
    found: Correction, errors: Floats, instruments: Floats, scatter: float
) -> Floats:
    """Return each instrument's 95 % half-width, in standard errors.

    It is what the process expects of a left-out sample, and more if its forecasts were worse than
    it expected.
    """
    recent = slice(-3 * RECENT, None)
    surprise = np.mean(((errors - found.forecasts) / found.forecast_sds)[recent] ** 2)
    squares = np.maximum(surprise, 1) * found.next_sds**2
    variances = [
        max(squares[own][-RECENT:].mean(), np.mean((errors - found.left_out)[own][-RECENT:] ** 2))
        if own.any()
        else _NEW_INSTRUMENT**2 * squares.max()
        for own in instruments.T > 0
    ]
    # The draws already allow for not knowing the variances, as Student's t would.
    margins: Floats = stats.norm.ppf(0.975) * np.sqrt(np.add(variances, scatter))
    return margins


def margin_elsewhere(changes: Floats, margins: Floats) -> float:
    """Return the half-width on a new instrument. `changes` has each known one's corrections.

    It may differ from the mean as the others do, the calibration's among them.
    """
    apart = np.vstack([changes, 0 * changes[0]]) - changes.mean(axis=0)
    spread = 2 * np.sqrt(np.mean(apart**2))
    return float(np.hypot(_NEW_INSTRUMENT * np.median(margins), spread))


def corrected_target(old: Target, margins: Floats, references: Floats, left_out: Floats) -> Target:
    """Return the target with its new interval, range and detection limits.

    The figures of merit stay: a few routine samples say little of the whole range.
    """
    margin = float(margins.min())
    interval = old.interval or Interval(margin, "", 0)
    # Only the frozen model's share of the error is known to follow the level.
    slope = interval.level_slope * min(1, (interval.margin / margin) ** 2)
    low, high = old.calibrated or (np.inf, -np.inf)
    new = old._replace(
        interval=Interval(margin, "updated", len(references), slope, interval.level_centre),
        calibrated=(min(low, float(references.min())), max(high, float(references.max()))),
        non_negative=old.non_negative and bool(references.min() >= 0),
    )
    new = with_accepted_range(new)
    if not old.adulterant:
        return new
    tested = with_detection(new, references, left_out, np.arange(len(references)))
    if tested.detection or not old.detection:
        return tested._replace(metrics=old.metrics)
    wider = max(1.0, float(margins.max()) / usual_margin(old))
    decision, detection, blanks = old.detection
    return new._replace(detection=Detection(wider * decision, wider * detection, blanks))


def untested_targets(
    history: History, valued: Sequence[int], used: NDArray[np.bool_], instruments: Indices
) -> tuple[list[Target], bool]:
    """Return the targets, and whether the checks may be extended to the new scans.

    All targets share the checks. Once the new scans are usual, a number that has no values must
    keep the wider interval that they gave it. A class has no such remedy.
    """
    frozen, targets = history.frozen, list(history.frozen.targets)
    readings = Pipeline(frozen.front, frozen.checks, ()).table(history.scans[used].astype(float))
    unusual = np.maximum(readings[WIDENING], np.sqrt(readings[[T2, Q]].max(axis=0)))
    wider = max(
        np.quantile(unusual[instruments[used] == at], 0.75) for at in set(instruments[used])
    )
    if wider > NOTABLE_WIDENING and (classes := [each.name for each in targets if each.classes]):
        log.warning(
            f"The new scans are unlike the calibration's, and nothing shows that {classes[0]} is "
            "still right on them. The checks stay as they were: train again with these scans."
        )
        return targets, False
    for at, target in enumerate(targets):
        if at not in valued and target.width == 1 and target.interval and wider > 1:
            interval = target.interval._replace(margin=float(wider) * target.interval.margin)
            targets[at] = target._replace(interval=interval)
    return targets, True
