"""Values as people read them."""

import math

from edgenir.inference.result import Prediction, Result
from edgenir.modelfile.manifest import Target

COLOURS = {
    "pass": "green",
    "fail": "red",
    "inconclusive": "yellow",
    "ok": "cyan",
    "outlier": "magenta",
    "bad-scan": "magenta",
}


def outcome(result: Result) -> str:
    """The one word that matters most."""
    return result.status if result.status != "ok" or result.verdict is None else result.verdict


def number(value: float, target: Target) -> str:
    """As many decimals as the model's error can support."""
    low, high = target.calibrated or (0, 1)
    margin = target.interval.margin if target.interval else (high - low) / 50
    decimals = min(max(1 - math.floor(math.log10(margin or 1)), 0), 8)
    return f"{value:.{decimals}f}"


def with_unit(text: str, target: Target) -> str:
    return f"{text} {target.unit}" if target.unit else text


def value_text(prediction: Prediction, target: Target) -> str:
    if prediction.value is None:
        return "-"
    if isinstance(prediction.value, str):
        return prediction.value
    return with_unit(number(prediction.value, target), target)


def certainty_text(prediction: Prediction, target: Target) -> str:
    """The 95 % interval, or a class's probability."""
    if prediction.probabilities:
        return f"p = {max(prediction.probabilities.values()):.2f}"
    if prediction.low is None or prediction.high is None:
        return "-"
    return f"{number(prediction.low, target)} to {number(prediction.high, target)}"
