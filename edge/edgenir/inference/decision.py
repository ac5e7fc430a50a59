"""The rules that turn readings into a status and a verdict, for one scan or a batch alike."""

import math
import sys
from collections.abc import Iterable
from enum import StrEnum

from edgenir.inference.pipeline import OUTPUTS, POWER, T2, VARIANCE, Q
from edgenir.inference.projection import PerScan
from edgenir.modelfile.manifest import Checks, Limit, Target, target_columns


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
    return min(map(Verdict, filter(None, verdicts)), key=list(Verdict).index, default=None)


# ATYPICAL is an outlier that a screen accounts for: the screen's answer stands, and no other.
STATUSES = ("bad-scan", "outlier", "ok", "ok")
BAD_SCAN, OUTLIER, OK, ATYPICAL = range(4)
# The lowest rank among several is the overall verdict.
VERDICTS = ("fail", "inconclusive", "pass")
FAIL, INCONCLUSIVE, PASS = range(3)

FINITE = (-sys.float_info.max, sys.float_info.max)


class StatusRule:
    """Every comparison is written so that NaN fails it."""

    def __init__(self, checks: Checks, targets: tuple[Target, ...]) -> None:
        self._max_power, self._min_variance = checks.max_power, checks.min_variance
        bounds = [target.accepted or FINITE for target in targets for _ in range(target.width)]
        self._bounds = [(row, low, high) for row, (low, high) in enumerate(bounds, OUTPUTS)]
        self._screens = [
            OUTPUTS + columns.start
            for target, columns in zip(targets, target_columns(targets), strict=True)
            if target.screen
        ]

    def __call__(self, readings: PerScan) -> PerScan:
        sound = (readings[POWER] <= self._max_power) & (readings[VARIANCE] > self._min_variance)
        familiar = sound & (readings[T2] <= 1) & (readings[Q] <= 1)
        for row, low, high in self._bounds:
            familiar = familiar & (low <= readings[row]) & (readings[row] <= high)
        status = 1 * sound + familiar
        for row in self._screens:
            caught = (status == OUTLIER) & (readings[row] > 1) & (readings[row + 1] <= 1)
            status = status + (ATYPICAL - OUTLIER) * caught
        return status


def is_trusted(target: Target, status: PerScan) -> PerScan:
    return status >= OK if target.screen else status == OK


def number_verdict(limit: Limit, low: PerScan, high: PerScan) -> PerScan:
    """Pass or fail when the whole interval lies on one side."""
    least = -math.inf if limit.low is None else limit.low
    most = math.inf if limit.high is None else limit.high
    return INCONCLUSIVE + ((least <= low) & (high <= most)) - ((high < least) | (most < low))


def class_verdict(target: Target, limit: Limit, probabilities: PerScan) -> PerScan:
    """Pass or fail when the whole prediction set lies on one side. It holds the likeliest class."""
    margin = target.interval.margin if target.interval else 1.0
    some_pass = some_fail = False
    for label, probability in zip(target.classes, probabilities, strict=True):
        likeliest: PerScan = True
        for other in probabilities:
            likeliest = likeliest & (probability >= other)
        in_set = likeliest | (1 - probability <= margin)
        if label in limit.classes:
            some_pass = some_pass | in_set
        else:
            some_fail = some_fail | in_set
    return INCONCLUSIVE + 1 * some_pass - some_fail


def target_verdict(target: Target, limit: Limit, outputs: PerScan) -> PerScan:
    if target.classes:
        return class_verdict(target, limit, outputs)
    margin = target.interval.margin if target.interval else 0 if target.screen else math.nan
    rank = number_verdict(limit, outputs[0] - margin, outputs[0] + margin)
    if target.detection:  # an answer that a blank might give condemns nothing
        rank = rank + ((rank == FAIL) & (outputs[0] <= target.detection.decision_limit))
    return rank
