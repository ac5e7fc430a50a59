"""The rules of `decision`, for readings with a column for each scan. A test holds them equal."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from edgenir.inference import decision
from edgenir.inference.decision import Spans, StatusCode
from edgenir.inference.pipeline import OUTPUTS, POWER, T2, VARIANCE, WIDENING, Q
from edgenir.modelfile.manifest import Checks, Limit, Target
from edgenir_devices.signals import Floats

Codes: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

# Plain integers: NumPy takes four times as long to compare an array with an enum.
BAD_SCAN, OUTLIER, OK, ATYPICAL, BEYOND_RANGE = map(int, StatusCode)
FAIL, INCONCLUSIVE, PASS = range(3)  # places in decision.VERDICTS, so the lowest is the worst


def statuses(checks: Checks, spans: Spans, readings: Floats) -> Codes:
    sound = (readings[POWER] <= checks.max_power) & (readings[VARIANCE] > checks.min_variance)
    sound &= readings[POWER] >= checks.min_power
    familiar = sound & (readings[T2] <= 1) & (readings[Q] <= 1)
    familiar &= readings[WIDENING] <= checks.max_widening
    usual = familiar.copy()
    for target, span in spans:
        if target.accepted:
            values = readings[span.start]
            usual &= (target.accepted[0] <= values) & (values <= target.accepted[1])
        else:
            usual &= np.isfinite(readings[span]).all(axis=0)
    status: Codes = sound.astype(np.intp) + usual  # BAD_SCAN, OUTLIER or OK
    if usual.all():
        return status
    for target, span in spans:
        if target.screen:
            caught = (readings[span.start] > 1) & (readings[span.start + 1] <= 1)
            status[(status == OUTLIER) & caught] = ATYPICAL
    if (out_of_range := familiar & (status == OUTLIER)).any():
        for target, span in spans:
            bounded = np.isfinite(failing_bounds(target, readings, span)).any(axis=0)
            status[out_of_range & bounded] = BEYOND_RANGE
    return status


def trusted(target: Target, status: Codes) -> Mask:
    found: Mask = status >= OK if target.screen else status == OK
    return found


def half_widths(target: Target, values: Any, widening: Any) -> Any:
    """It serves a graph's tensors too. NaN where the target has no interval."""
    if (interval := target.interval) is None:
        return widening * np.nan
    if not interval.level_slope:
        return interval.margin * widening
    scale = 1 + interval.level_slope * (values - interval.level_centre)
    return interval.margin * widening * np.maximum(scale, decision.MIN_LEVEL_SCALE)


def failing_bounds(target: Target, readings: Floats, span: slice) -> Floats:
    """Return a row of lower bounds and a row of upper ones, with NaN where there is none."""
    bounds, limit = np.full((2, readings.shape[1]), np.nan), target.limit
    if target.bounded and limit and target.accepted and target.calibrated:
        values = readings[span.start]
        with np.errstate(all="ignore"):
            widths = half_widths(target, values, readings[WIDENING])
            low = np.minimum(values - widths, target.calibrated[1])
            high = np.maximum(values + widths, target.calibrated[0])
        if limit.high is not None:
            np.copyto(bounds[0], low, where=(values > target.accepted[1]) & (low > limit.high))
        if limit.low is not None:
            np.copyto(bounds[1], high, where=(values < target.accepted[0]) & (high < limit.low))
    return bounds


def prediction_sets(target: Target, readings: Floats, span: slice) -> Mask:
    """Return a row for each class, which is true where that class cannot be ruled out."""
    probabilities, interval = readings[span], target.interval
    if interval is None:
        return np.ones(probabilities.shape, bool)
    log_slack = interval.log_odds_margin * (readings[WIDENING] - 1)
    slack = np.exp(np.minimum(log_slack, decision.MAX_LOG_ODDS))
    at_most = probabilities * slack + decision.MIN_PROBABILITY * (slack - 1)
    possible: Mask = (at_most >= probabilities.max(axis=0)) | (1 - at_most <= interval.margin)
    return possible


def unknown_classes(target: Target, readings: Floats, span: slice) -> Mask:
    unknown = np.zeros(readings.shape[1], bool)
    for label, column in target.class_screens:
        unknown |= (readings[span].argmax(axis=0) == label) & ~(readings[OUTPUTS + column] <= 1)
    return unknown


def verdicts(target: Target, limit: Limit, readings: Floats, span: slice, status: Codes) -> Codes:
    """Return each scan's verdict, before any caution withholds it."""
    with np.errstate(all="ignore"):
        if target.classes:
            possible = prediction_sets(target, readings, span)
            passing = np.isin(target.classes, limit.classes)
            fails = ~possible[passing].any(axis=0)
            passes = ~possible[~passing].any(axis=0) & ~unknown_classes(target, readings, span)
        else:
            values = readings[span.start]
            widths = 0 if target.screen else half_widths(target, values, readings[WIDENING])
            low, high = values - widths, values + widths
            if target.non_negative or target.adulterant:
                low, high = np.maximum(low, 0), np.maximum(high, 0)
            lowest = -np.inf if limit.low is None else limit.low
            highest = np.inf if limit.high is None else limit.high
            passes, fails = (lowest <= low) & (high <= highest), (high < lowest) | (highest < low)
            if target.detection:
                fails &= values > target.detection.decision_limit
    earned = trusted(target, status)
    found: Codes = INCONCLUSIVE + (passes & earned).astype(np.intp) - (fails & earned)
    if (beyond := status == BEYOND_RANGE).any():
        found[beyond & np.isfinite(failing_bounds(target, readings, span)).any(axis=0)] = FAIL
    return found
