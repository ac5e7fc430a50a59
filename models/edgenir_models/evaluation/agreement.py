"""Tests of a model against the laboratory, in the manner of ISO 12099.

An error fails a test only if it is both significant and large enough to matter. The tests share a
risk of 5 %. Repeat scans are not independent, so the degrees of freedom count physical samples.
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
ALPHA = 0.005  # for the bias, the slope and the share refused
SEP_ALPHA = ACCURACY_ALPHA = 0.015
RECALL_ALPHA = 0.03  # shared among the classes
MAX_BIAS = 0.5  # of the model's RMSE: a 95 % interval then still holds 92 %
MAX_SEP_RATIO = 1.3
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
    """Test the bias, slope and SEP. `calibration` has the model's own held-out figures."""
    tolerance = bias_tolerance(calibration)
    return [
        bias_test(predicted - reference, groups, tolerance),
        slope_test(reference, predicted, groups, tolerance),
        sep_test(predicted - reference, groups, calibration),
    ]


def bias_tolerance(calibration: Metrics) -> float:
    """Return the largest bias that does not matter."""
    return MAX_BIAS * calibration.get("rmse", 0)


def bias_test(errors: Floats, groups: Indices, tolerance: float, alpha: float = ALPHA) -> Test:
    """Test the mean error of all scans, against the scatter between samples."""
    if (samples := count_samples(groups)) < MIN_FOR_BIAS:
        return _untested("bias", f"needs {MIN_FOR_BIAS} samples")
    scatter = sample_means(errors[:, None], groups).std(ddof=1)
    chance = stats.t.ppf(1 - alpha / 2, samples - 1) * scatter / np.sqrt(_effective_samples(groups))
    limit = max(chance, tolerance)
    return _within("bias", errors.mean(), -limit, limit, "`edgenir update` corrects a bias")


def slope_test(reference: Floats, predicted: Floats, groups: Indices, tolerance: float) -> Test:
    """Test the slope of reference on predicted. `tolerance` is for the error that it adds."""
    true, answered = sample_means(np.column_stack([reference, predicted]), groups).T
    if (samples := len(true)) < MIN_FOR_BIAS or not (np.ptp(answered) and np.ptp(true)):
        return _untested("slope", f"needs {MIN_FOR_BIAS} samples that differ")
    error = stats.linregress(answered, true).stderr * np.sqrt(samples / _effective_samples(groups))
    limit = max(stats.t.ppf(1 - ALPHA / 2, samples - 2) * error, tolerance / predicted.std())
    slope = stats.linregress(predicted, reference).slope
    return _within("slope", slope, 1 - limit, 1 + limit, "`edgenir update` corrects a slope")


def _effective_samples(groups: Indices) -> float:
    """Return Kish's count, which is lower when some samples have more scans than others."""
    scans = np.unique(groups, return_counts=True)[1]
    return float(scans.sum() ** 2 / (scans**2).sum())


def sep_test(errors: Floats, groups: Indices, calibration: Metrics) -> Test:
    """Test the SEP of single scans against the model's own, by the F-test."""
    samples = count_samples(groups)
    if (sep := calibration.get("sep")) is None:
        return _untested("SEP", "the model has no SEP to compare with")
    if samples < MIN_SAMPLES:
        return _untested("SEP", f"needs {MIN_SAMPLES} samples")
    # Real errors are heavy-tailed, and a kurtosis of 5 halves the degrees of freedom.
    freedom = (_effective_samples(groups) - 1) / 2, max(calibration["samples"] - 1, 1) / 2
    limit = sep * max(np.sqrt(stats.f.ppf(1 - SEP_ALPHA, *freedom)), MAX_SEP_RATIO)
    return _within("SEP", errors.std(ddof=1), 0, limit, "train again with samples like these")


def class_tests(reference: Indices, called: Indices, groups: Indices, target: Target) -> list[Test]:
    """Accuracy must beat chance. Neither it nor a class's recall may be under the model's own."""
    samples, classes, calibration = count_samples(groups), target.classes, target.metrics
    if calibration.get("accuracy") is None:
        return [_untested("accuracy", "the model has no accuracy to compare with")]
    if samples < MIN_SAMPLES or len(np.unique(reference)) < 2:
        return [_untested("accuracy", f"needs {MIN_SAMPLES} samples, of two classes or more")]
    before, right = calibration["samples"], called == reference
    test = _share_test("accuracy", right, groups, calibration["accuracy"], before, ACCURACY_ALPHA)
    if test.passed and not beats_chance(reference, called, groups):
        test = test._replace(passed=False, note="no better than chance")
    # Accuracy hardly moves when a rare class is no longer recognised.
    scans = np.sum(calibration["confusion"], axis=1)
    counts = np.round(before * scans / scans.sum()).astype(int)
    recalls = [
        _share_test(
            f"recall of {name}",
            right[rows],
            groups[rows],
            recall,
            count,
            RECALL_ALPHA / len(classes),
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
    limit = min(stats.binom.ppf(1 - ALPHA, samples, USUALLY_REFUSED) / samples, _MAX_REFUSED)
    share = np.average(refused, weights=scan_weights(groups))
    advice = "`edgenir predict` says why; `update` suits a new season, `transfer` an instrument"
    return _within("share refused", share, 0, max(limit, 2 * USUALLY_REFUSED), advice)


def _within(name: str, value: Any, low: Any, high: Any, advice: str) -> Test:
    passed = bool(low <= value <= high)
    return Test(name, float(value), float(low), float(high), passed, "" if passed else advice)


def _untested(name: str, why: str) -> Test:
    return Test(name, None, None, None, None, why)
