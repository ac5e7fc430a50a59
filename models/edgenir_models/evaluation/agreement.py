"""Tests of a model against the laboratory, at 5 %, in the manner of ISO 12099.

Repeat scans are not independent, so the degrees of freedom count physical samples.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from edgenir.modelfile.facts import Metrics
from edgenir.modelfile.manifest import Target
from edgenir_converters.building.metrics import beats_chance
from edgenir_converters.building.samples import (
    Indices,
    count_samples,
    sample_means,
    scan_weights,
)
from edgenir_devices.signals import Floats

MIN_FOR_BIAS, MIN_SAMPLES = 10, 20
ALPHA = 0.05
USUALLY_REFUSED = 0.03
_MAX_REFUSED = 0.2


class Test(NamedTuple):
    """`value` passes from `low` to `high`. `passed` is None if the test could not be made."""

    name: str
    value: float | None
    low: float | None
    high: float | None
    passed: bool | None
    note: str = ""


def number_tests(
    reference: Floats, predicted: Floats, groups: Indices, calibration: Metrics
) -> list[Test]:
    """`calibration` has the model's own held-out figures."""
    true, answered = sample_means(np.column_stack([reference, predicted]), groups).T
    return [
        bias_test(true, answered),
        slope_test(true, answered),
        sep_test(predicted - reference, groups, calibration),
    ]


def bias_test(reference: Floats, predicted: Floats) -> Test:
    errors, samples = predicted - reference, len(reference)
    if samples < MIN_FOR_BIAS:
        return _untested("bias", f"needs {MIN_FOR_BIAS} samples")
    limit = stats.t.ppf(1 - ALPHA / 2, samples - 1) * errors.std(ddof=1) / np.sqrt(samples)
    return _within("bias", errors.mean(), -limit, limit, "`edgenir adjust` corrects a bias")


def slope_test(reference: Floats, predicted: Floats) -> Test:
    if len(reference) < MIN_FOR_BIAS or not (np.ptp(predicted) and np.ptp(reference)):
        return _untested("slope", f"needs {MIN_FOR_BIAS} samples that differ")
    line = stats.linregress(predicted, reference)
    limit = stats.t.ppf(1 - ALPHA / 2, len(reference) - 2) * line.stderr
    advice = "`edgenir adjust --slope` corrects a slope"
    return _within("slope", line.slope, 1 - limit, 1 + limit, advice)


def sep_test(errors: Floats, groups: Indices, calibration: Metrics) -> Test:
    """Of single scans, as the model's own SEP is."""
    samples = count_samples(groups)
    if (sep := calibration.get("sep")) is None:
        return _untested("SEP", "the model has no SEP to compare with")
    if samples < MIN_SAMPLES:
        return _untested("SEP", f"needs {MIN_SAMPLES} samples")
    ratio = stats.f.ppf(1 - ALPHA, samples - 1, max(calibration["samples"] - 1, 1))
    limit = sep * np.sqrt(ratio)
    return _within("SEP", errors.std(ddof=1), 0, limit, "train again with samples like these")


def class_tests(reference: Indices, called: Indices, groups: Indices, target: Target) -> list[Test]:
    """Accuracy must beat chance. Neither it nor a class's recall may be under the model's own."""
    samples, classes, calibration = count_samples(groups), target.classes, target.metrics
    if calibration.get("accuracy") is None:
        return [_untested("accuracy", "the model has no accuracy to compare with")]
    if samples < MIN_SAMPLES or len(np.unique(reference)) < 2:
        return [_untested("accuracy", f"needs {MIN_SAMPLES} samples, of two classes or more")]
    before, right = calibration["samples"], called == reference
    test = _share_test("accuracy", right, groups, calibration["accuracy"], before, ALPHA)
    if test.passed and not beats_chance(reference, called, groups):
        test = test._replace(passed=False, note="no better than chance")
    # Accuracy hardly moves when a rare class is no longer recognised.
    scans = np.sum(calibration["confusion"], axis=1)
    counts = np.round(before * scans / scans.sum()).astype(int)
    recalls = [
        _share_test(
            f"recall of {name}", right[rows], groups[rows], recall, count, ALPHA / len(classes)
        )
        for at, (name, recall, count) in enumerate(
            zip(classes, calibration["recall"], counts, strict=True)
        )
        if count and (rows := reference == at).any()
    ]
    return [test, *recalls]


def _share_test(
    name: str, right: NDArray[np.bool_], groups: Indices, own: float, before: int, alpha: float
) -> Test:
    """Fisher's exact test of the share right, against the model's `own` on `before` samples."""
    samples = count_samples(groups)
    counts = np.arange(samples + 1)
    chances = stats.hypergeom.cdf(counts, samples + before, counts + round(own * before), samples)
    least = counts[np.argmax(chances >= alpha)] / samples
    share = np.average(right, weights=scan_weights(groups))
    return _within(name, round(share, 12), round(least, 12), 1, "train again with these")


def refusal_test(refused: Floats, groups: Indices) -> Test:
    """Figures on the accepted scans say little if many others were turned away."""
    samples = count_samples(groups)
    limit = min(stats.binom.ppf(0.99, samples, USUALLY_REFUSED) / samples, _MAX_REFUSED)
    share = np.average(refused, weights=scan_weights(groups))
    advice = "`edgenir predict` says why; another instrument may need `edgenir transfer`"
    return _within("share refused", share, 0, max(limit, 2 * USUALLY_REFUSED), advice)


def _within(name: str, value: Any, low: Any, high: Any, advice: str) -> Test:
    passed = bool(low <= value <= high)
    return Test(name, float(value), float(low), float(high), passed, "" if passed else advice)


def _untested(name: str, why: str) -> Test:
    return Test(name, None, None, None, None, why)
