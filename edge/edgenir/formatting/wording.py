"""Values as people read them."""

import math
from collections.abc import Sequence
from functools import cache

from edgenir.inference.result import Prediction, Repeats
from edgenir.modelfile.manifest import Target

COLOURS = {
    "pass": "green",
    "fail": "red",
    "inconclusive": "yellow",
    "ok": "cyan",
    "outlier": "magenta",
    "bad-scan": "magenta",
}


def number(value: float, target: Target) -> str:
    return format(value, number_format(target))


def number_format(target: Target) -> str:
    """Return the format with as many decimals as the model's error can support."""
    low, high = target.calibrated or (0, 1)
    return _style(target.interval.margin if target.interval else (high - low) / 50)


@cache
def _style(margin: float) -> str:
    return f"z.{min(max(1 - math.floor(math.log10(margin or 1)), 0), 8)}f"


def with_unit(text: str, target: Target) -> str:
    return f"{text} {target.unit}" if target.unit else text


def amount(value: float, target: Target) -> str:
    return with_unit(number(value, target), target)


def value_text(prediction: Prediction, target: Target) -> str:
    if prediction.value is None:
        if prediction.low is not None:
            return f"over {amount(prediction.low, target)}"
        if prediction.high is not None:
            return f"under {amount(prediction.high, target)}"
        return "not detected" if prediction.detected is False else "-"
    if isinstance(prediction.value, str):
        return prediction.value
    return amount(prediction.value, target)


def certainty_text(prediction: Prediction, target: Target) -> str:
    """Word the 95 % interval, class probability, screen's distance or detection limit."""
    if prediction.detected is False and prediction.detection_limit is not None:
        return f"detection limit {amount(prediction.detection_limit, target)}"
    if target.screen and prediction.value is not None:
        return f"distance {prediction.raw:.2f} x the limit"
    if prediction.probabilities:
        return f"p = {max(prediction.probabilities.values()):.2f}"
    if prediction.low is None or prediction.high is None:
        return "-"
    return f"{number(prediction.low, target)} to {number(prediction.high, target)}"


def repeats_text(repeats: Repeats, targets: Sequence[Target]) -> str:
    spreads = [
        f", {target.name} SD {number(spread, target)}"
        for target in targets
        if (spread := repeats.spread.get(target.name)) is not None
    ]
    return f"{repeats.used} of {repeats.scans} scans{''.join(spreads)}"
