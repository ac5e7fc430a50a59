"""Every rule that decides a status, a verdict or the outcome word, written for one scan.

Each comparison is written so that NaN fails it. `batch` holds the same rules for arrays.
"""

from collections.abc import Iterable, Sequence
from enum import IntEnum, StrEnum
from math import exp, inf, isfinite
from typing import TypeAlias

from edgenir.inference.pipeline import OUTPUTS, POWER, T2, VARIANCE, WIDENING, Q
from edgenir.modelfile.manifest import Checks, Interval, Limit, Target

# Each target, with the place of its outputs among the readings.
Spans: TypeAlias = Sequence[tuple[Target, slice]]

MIN_LEVEL_SCALE = 0.6
MIN_PROBABILITY = 1e-3  # a vote of zero is not that certain
MAX_LOG_ODDS = 30.0
NOTABLE_WIDENING = 1.5


class Status(StrEnum):
    """Whether a scan is one that the model can answer."""

    BAD_SCAN = "bad-scan"
    OUTLIER = "outlier"
    OK = "ok"


class Verdict(StrEnum):
    """How a sample stands against a limit. Listed worst first."""

    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"
    PASS = "pass"


class Outcome(StrEnum):
    """The one word that the record, the command line, the page and the lamps give. Worst first."""

    FAIL = "fail"
    BAD_SCAN = "bad-scan"
    OUTLIER = "outlier"
    INCONCLUSIVE = "inconclusive"
    PASS = "pass"
    OK = "ok"  # a trusted value that has no limit


class StatusCode(IntEnum):
    """A status, with the two kinds of `ok` scan that fail and get no value told apart."""

    BAD_SCAN = 0
    OUTLIER = 1
    OK = 2
    ATYPICAL = 3  # an outlier that a screen accounts for
    BEYOND_RANGE = 4  # on the failing side of a limit


BAD_SCAN, OUTLIER, OK, ATYPICAL, BEYOND_RANGE = StatusCode
FAIL, INCONCLUSIVE, PASS = VERDICTS = tuple(Verdict)
STATUSES = (Status.BAD_SCAN, Status.OUTLIER, Status.OK, Status.OK, Status.OK)


def status_of(checks: Checks, spans: Spans, readings: list[float]) -> StatusCode:
    """Decide whether a scan is sound, is like the calibration's, and gives values in range."""
    if not (
        checks.min_power <= readings[POWER] <= checks.max_power
        and readings[VARIANCE] > checks.min_variance
    ):
        return BAD_SCAN
    familiar = (
        readings[T2] <= 1.0 and readings[Q] <= 1.0 and readings[WIDENING] <= checks.max_widening
    )
    if familiar:
        for target, span in spans:
            if not in_range(target, readings, span):
                break
        else:
            return OK
    for target, span in spans:
        # A screen's second output is over 1 for a scan of something else altogether.
        if target.screen and readings[span.start] > 1 and readings[span.start + 1] <= 1:
            return ATYPICAL
    if familiar and any(failing_bound(target, readings, span) for target, span in spans):
        return BEYOND_RANGE
    return OUTLIER


def in_range(target: Target, readings: list[float], span: slice) -> bool:
    if accepted := target.accepted:
        first: int = span.start
        return accepted[0] <= readings[first] <= accepted[1]
    return isfinite(sum(readings[span]))


def is_trusted(target: Target, status: int) -> bool:
    """Return whether a target's value may be shown."""
    return status == OK or (status > OK and target.screen)


def half_width(interval: Interval, value: float, widening: float) -> float:
    """Return one scan's 95 % half-width: the usual one at its level, times its widening."""
    if not interval.level_slope:
        return interval.margin * widening
    scale = 1.0 + interval.level_slope * (value - interval.level_centre)
    return interval.margin * widening * (MIN_LEVEL_SCALE if scale < MIN_LEVEL_SCALE else scale)


def failing_bound(
    target: Target, readings: list[float], span: slice
) -> tuple[float | None, float | None] | None:
    """Return (low, None) or (None, high) if a value beyond the range surely fails its limit.

    The bound is never more extreme than the calibration, where the model is known to hold.
    """
    interval, limit, value = target.interval, target.limit, readings[span.start]
    if not (target.bounded and interval and limit and target.accepted and target.calibrated):
        return None
    width = half_width(interval, value, readings[WIDENING])
    if value < target.accepted[0] and limit.low is not None:
        high = max(value + width, target.calibrated[0])
        return (None, high) if high < limit.low else None
    if value > target.accepted[1] and limit.high is not None:
        low = min(value - width, target.calibrated[1])
        return (low, None) if low > limit.high else None
    return None


def number_verdict(limit: Limit, low: float, high: float) -> Verdict:
    """Pass or fail only when the whole interval lies on one side of the limit."""
    lowest = -inf if limit.low is None else limit.low
    highest = inf if limit.high is None else limit.high
    if lowest <= low and high <= highest:
        return PASS
    return FAIL if high < lowest or highest < low else INCONCLUSIVE


def prediction_set(target: Target, probabilities: list[float], widening: float) -> list[str]:
    """Return the classes that cannot be ruled out. The likeliest is always among them."""
    interval, likeliest = target.interval, max(probabilities)
    if interval is None:
        return list(target.classes)
    # On an unusual scan, any class may be this many times likelier than it seems.
    slack = exp(min(interval.log_odds_margin * (widening - 1), MAX_LOG_ODDS))
    at_most = (p * slack + MIN_PROBABILITY * (slack - 1) for p in probabilities)
    pairs = zip(target.classes, at_most, strict=True)
    return [label for label, p in pairs if p >= likeliest or 1 - p <= interval.margin]


def is_unknown_class(target: Target, readings: list[float], likeliest: int) -> bool:
    """Return whether a scan is unlike the samples of the very class that it resembles most."""
    screens = (column for label, column in target.class_screens if label == likeliest)
    return not all(readings[OUTPUTS + column] <= 1 for column in screens)


def class_verdict(limit: Limit, possible: list[str], unknown: bool) -> Verdict:
    """Pass or fail only when the whole prediction set does. An unknown class never passes."""
    passing = [label in limit.classes for label in possible]
    if not any(passing):
        return FAIL
    return PASS if all(passing) and not unknown else INCONCLUSIVE


def outcome_of(status: str, verdict: str | None, has_reasons: bool) -> Outcome:
    """Sum up a result. A value with no limit is inconclusive if anything speaks against it."""
    if status != Status.OK:
        return Outcome(status)
    if verdict is not None:
        return Outcome(verdict)
    return Outcome.INCONCLUSIVE if has_reasons else Outcome.OK


def worst_outcome(outcomes: Iterable[str]) -> Outcome:
    """Sum up several results for one sample, such as a fruit's outside and its scan."""
    return min(map(Outcome, outcomes), key=list(Outcome).index)


def worst_verdict(verdicts: Iterable[str | None]) -> Verdict | None:
    """Return the overall verdict of several targets, or None if none has a limit."""
    return min(map(Verdict, filter(None, verdicts)), key=VERDICTS.index, default=None)
