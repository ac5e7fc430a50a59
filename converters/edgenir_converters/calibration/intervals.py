"""95 % intervals and prediction sets, from errors on samples that the model never saw."""

import numpy as np
from scipy import stats

from edgenir.modelfile.manifest import Interval
from edgenir_converters.calibration.samples import (
    Indices,
    count_samples,
    sample_quantile,
    scan_weights,
)
from edgenir_devices.signals import Floats

COVERAGE = 0.95
CONFORMAL_SAMPLES = 19  # with fewer, the 95 % rank lies past the largest error


def number_interval(errors: Floats, groups: Indices) -> Interval:
    samples = count_samples(groups)
    if samples >= CONFORMAL_SAMPLES:
        return _conformal(np.abs(errors), groups)
    rms = np.sqrt(np.average(errors**2, weights=scan_weights(groups)))
    return Interval(float(stats.t.ppf((1 + COVERAGE) / 2, samples) * rms), "student-t", samples)


def class_interval(true_class_probabilities: Floats, groups: Indices) -> Interval:
    samples = count_samples(groups)
    if samples >= CONFORMAL_SAMPLES:
        return _conformal(1 - true_class_probabilities, groups)
    return Interval(1.0, "too-few-samples", samples)  # no class can be ruled out


def _conformal(scores: Floats, groups: Indices) -> Interval:
    """Samples are exchangeable and scans are not, so the rank counts samples."""
    samples = count_samples(groups)
    return Interval(sample_quantile(scores, groups, COVERAGE * (samples + 1)), "conformal", samples)
