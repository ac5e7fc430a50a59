"""What is reported of a target's outputs."""

from math import isfinite, nan
from typing import Any

from edgenir.inference.decision import BAD_SCAN
from edgenir.inference.projection import PerScan
from edgenir.inference.result import Prediction
from edgenir.modelfile.manifest import Target

SCREEN_LABELS = ("typical", "atypical")

_record = tuple.__new__  # builds a NamedTuple in half the time of calling it


def reported_number(target: Target, raw: PerScan) -> tuple[PerScan, PerScan, PerScan, PerScan]:
    """Value, low, high and whether it is detected. The bounds are NaN without an interval."""
    margin = target.interval.margin if target.interval else nan
    value, low, high = raw, raw - margin, raw + margin
    if target.adulterant:  # never below zero
        value, low, high = (value + abs(value)) / 2, (low + abs(low)) / 2, (high + abs(high)) / 2
    return value, low, high, target.detection is None or raw > target.detection.decision_limit


def prediction_of(
    target: Target, outputs: list[float], status: int, trusted: bool, verdict: str | None
) -> Prediction:
    raw: Any = outputs[0]
    value = low = high = probabilities = detected = detection_limit = None
    if not trusted and (status == BAD_SCAN or not isfinite(sum(outputs))):
        raw = None
    elif target.classes:
        raw = target.classes[outputs.index(max(outputs))]
        if trusted:
            value, probabilities = raw, dict(zip(target.classes, outputs, strict=True))
    elif trusted and target.screen:
        value = SCREEN_LABELS[raw > 1]
    elif trusted:
        value, low, high, found = reported_number(target, raw)
        if target.detection:
            detected, detection_limit = found, target.detection.detection_limit
        if not found:
            value = None
        if not (found and target.interval):
            low = high = None
    fields = (value, low, high, raw, target.unit, verdict, probabilities, detected, detection_limit)
    return _record(Prediction, fields)
