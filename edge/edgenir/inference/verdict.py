"""The rules that turn readings into a status and a verdict, for one scan or a batch alike."""

import math
from collections.abc import Sequence

from edgenir.inference.pipeline import DISTANCE, OUTPUTS, POWER, RESIDUAL, VARIANCE
from edgenir.inference.projection import PerScan
from edgenir.modelfile.manifest import Checks, Limit, Target

# Both are indexed by rank: the lowest rank among several is the overall one.
STATUSES = ("bad-scan", "outlier", "ok")
VERDICTS = ("fail", "inconclusive", "pass")
BAD_SCAN, OUTLIER, OK = range(3)
FAIL, INCONCLUSIVE, PASS = range(3)


class StatusRule:
    """Every comparison is written so that NaN fails it."""

    def __init__(self, checks: Checks, targets: Sequence[Target]) -> None:
        self._most_power, self._least_variance = checks.most_power, checks.least_variance
        bounds = [
            target.accepted or (-math.inf, math.inf)
            for target in targets
            for _ in range(target.width)
        ]
        self._bounds = [(row, low, high) for row, (low, high) in enumerate(bounds, OUTPUTS)]

    def __call__(self, readings: PerScan) -> PerScan:
        sound = (readings[POWER] <= self._most_power) & (readings[VARIANCE] > self._least_variance)
        familiar = sound & (readings[DISTANCE] <= 1) & (readings[RESIDUAL] <= 1)
        for row, low, high in self._bounds:
            familiar = familiar & (low <= readings[row]) & (readings[row] <= high)
        return 1 * sound + familiar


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


def target_verdict(target: Target, limit: Limit, outputs: PerScan, earned: PerScan) -> PerScan:
    """The rank of a target's verdict. One that is not `earned` is inconclusive."""
    if target.classes:
        rank = class_verdict(target, limit, outputs)
    else:
        margin = target.interval.margin if target.interval else math.inf
        rank = number_verdict(limit, outputs[0] - margin, outputs[0] + margin)
    return INCONCLUSIVE + (rank - INCONCLUSIVE) * (earned & (not target.useless))
