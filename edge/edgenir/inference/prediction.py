"""What is reported of a target: for one scan as a Prediction, and for a batch as columns."""

from math import isfinite, nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgenir.inference import batch, decision
from edgenir.inference.decision import BAD_SCAN, BEYOND_RANGE, FAIL, INCONCLUSIVE, OK
from edgenir.inference.pipeline import WIDENING
from edgenir.inference.result import Prediction
from edgenir.modelfile.manifest import Target
from edgenir_devices.signals import Floats

SCREEN_LABELS = ("typical", "atypical")
UNKNOWN_CLASS = "none of these"


def prediction_of(
    target: Target, readings: list[float], span: slice, status: int, earned: bool
) -> Prediction:
    """Report one target. Unless it is `earned`, a verdict is inconclusive."""
    if status != OK and not decision.is_trusted(target, status):
        return _withheld(target, readings, span, status, earned)
    raw, limit, interval = readings[span.start], target.limit, target.interval
    verdict = None if limit is None else INCONCLUSIVE
    if target.classes:
        return _class(target, readings, span, earned)
    if target.screen:
        verdict = decision.number_verdict(limit, raw, raw) if limit and earned else verdict
        return Prediction(SCREEN_LABELS[raw > 1], None, None, raw, target.unit, verdict)
    width = decision.half_width(interval, raw, readings[WIDENING]) if interval else nan
    value, low, high = raw, raw - width, raw + width
    if not low >= 0.0 and (target.non_negative or target.adulterant):
        value, low, high = max(value, 0.0), max(low, 0.0), max(high, 0.0)
    if limit and earned:
        verdict = decision.number_verdict(limit, low, high)
    if detection := target.detection:
        found = raw > detection.decision_limit
        if verdict == FAIL and not found:  # an answer that a blank might give condemns nothing
            verdict = INCONCLUSIVE
        report = raw, target.unit, verdict, None, found, detection.detection_limit
        return (
            Prediction(value, low, high, *report)
            if found
            else Prediction(None, None, None, *report)
        )
    if interval is None:
        return Prediction(value, None, None, raw, target.unit, verdict)
    return Prediction(value, low, high, raw, target.unit, verdict)


def _class(target: Target, readings: list[float], span: slice, earned: bool) -> Prediction:
    probabilities, limit = readings[span], target.limit
    likeliest = probabilities.index(max(probabilities))
    raw, unknown = target.classes[likeliest], decision.is_unknown_class(target, readings, likeliest)
    verdict = limit and INCONCLUSIVE
    if limit and earned:
        possible = decision.prediction_set(target, probabilities, readings[WIDENING])
        verdict = decision.class_verdict(limit, possible, unknown)
    if unknown:
        return Prediction(UNKNOWN_CLASS, None, None, raw, target.unit, verdict)
    by_class = dict(zip(target.classes, probabilities, strict=True))
    return Prediction(raw, None, None, raw, target.unit, verdict, by_class)


def _withheld(
    target: Target, readings: list[float], span: slice, status: int, earned: bool
) -> Prediction:
    outputs = readings[span]
    raw: float | str | None = None
    if status != BAD_SCAN and isfinite(sum(outputs)):
        raw = target.classes[outputs.index(max(outputs))] if target.classes else outputs[0]
    if status == BEYOND_RANGE and (bound := decision.failing_bound(target, readings, span)):
        return Prediction(None, *bound, raw, target.unit, FAIL if earned else INCONCLUSIVE)
    return Prediction(None, None, None, raw, target.unit, target.limit and INCONCLUSIVE)


def prediction_columns(
    target: Target, readings: Floats, span: slice, status: batch.Codes
) -> dict[str, NDArray[Any]]:
    """Report one target for a batch, by what follows its name in each column's header.

    A missing number is NaN, and missing text is "".
    """
    trusted = batch.trusted(target, status)
    sound = (status != BAD_SCAN) & np.isfinite(readings[span]).all(axis=0)
    outputs = np.where(sound, readings[span], np.nan)
    if target.classes:
        called = np.where(sound, np.array(target.classes)[outputs.argmax(axis=0)], "")
        unknown = batch.unknown_classes(target, readings, span)
        columns = {"": np.where(trusted, np.where(unknown, UNKNOWN_CLASS, called), "")}
        for label, probabilities in zip(target.classes, outputs, strict=True):
            columns[f"_p_{label}"] = np.where(trusted & ~unknown, probabilities, np.nan)
        return {**columns, "_raw": called}
    raw = outputs[0]
    if target.screen:
        labels = np.array(SCREEN_LABELS)[(raw > 1).astype(int)]
        return {"": np.where(trusted, labels, ""), "_raw": raw}
    with np.errstate(all="ignore"):
        widths = batch.half_widths(target, raw, readings[WIDENING])
        numbers = np.array([raw, raw - widths, raw + widths])
    if target.non_negative or target.adulterant:
        numbers = np.maximum(numbers, 0)
    found = raw > target.detection.decision_limit if target.detection else True
    numbers = np.where(trusted & found, numbers, np.nan)
    if (beyond := status == BEYOND_RANGE).any():
        np.copyto(numbers[1:], batch.failing_bounds(target, readings, span), where=beyond)
    columns = dict(zip(("", "_low", "_high"), numbers, strict=True))
    if target.detection:
        columns["_detected"] = np.where(trusted, np.where(found, "true", "false"), "")
        columns["_detection_limit"] = np.where(trusted, target.detection.detection_limit, np.nan)
    return {**columns, "_raw": raw}
