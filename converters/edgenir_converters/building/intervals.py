"""95 % intervals and prediction sets, from errors on samples that the model never saw."""

import numpy as np
from scipy import stats

from edgenir.modelfile.manifest import Interval, Target
from edgenir_converters.building.samples import (
    Indices,
    count_samples,
    sample_quantile,
    scan_weights,
)
from edgenir_devices.signals import Floats

COVERAGE = 0.95
CONFORMAL_SAMPLES = 19  # with fewer, the 95 % rank lies past the largest error
_SAMPLES_PAST_LARGEST = 39  # from here on, it is no longer the largest
_GUESSED_MARGIN = 0.1  # of the calibration range


def regression_interval(errors: Floats, groups: Indices) -> Interval:
    """Return the half-width that holds 95 % of new errors.

    A few errors are often all small by luck, and a model fitted on few samples has heavy tails.
    So while the conformal quantile is the one largest error, or cannot be had, the interval is at
    least what the 95 % upper bound of their root mean square implies.
    """
    samples, conformal = count_samples(groups), _conformal(np.abs(errors), groups)
    if samples >= _SAMPLES_PAST_LARGEST:
        return conformal
    rms = np.sqrt(np.average(errors**2, weights=scan_weights(groups)))
    upper_bound = rms * np.sqrt(samples / stats.chi2.ppf(1 - COVERAGE, samples))
    margin = float(stats.norm.ppf((1 + COVERAGE) / 2) * upper_bound)
    if samples >= CONFORMAL_SAMPLES:
        return conformal._replace(margin=max(margin, conformal.margin))
    return Interval(margin, "tolerance", samples)


def usual_margin(target: Target) -> float:
    """Return a number's half-width, or a guess from its range if it has no interval."""
    low, high = target.calibrated or (0, 1)
    usual = target.interval.margin if target.interval else _GUESSED_MARGIN * (high - low)
    return max(usual, 1e-6 * (high - low))


def class_interval(
    target: Target, labels: Indices, probabilities: Floats, groups: Indices
) -> Interval:
    """Return the margin of the 95 % prediction set.

    It holds on each side of a limit too, or all the 5 % of misses may fall on rare bad samples.
    With under 19 failing samples it cannot, so no class is ruled out and nothing passes.
    """
    samples = count_samples(groups)
    if samples < CONFORMAL_SAMPLES:
        return Interval(1.0, "too-few-samples", samples)  # no class can be ruled out
    margin = _conformal(1 - probabilities[np.arange(len(labels)), labels], groups).margin
    if target.limit:
        passing = np.isin(target.classes, target.limit.classes)
        failing = count_samples(groups[~passing[labels]])
        if failing < CONFORMAL_SAMPLES and not passing.all():
            return Interval(1.0, "too-few-samples", failing)
        for side in (passing, ~passing):
            if (rows := side[labels]).any():
                doubts = 1 - probabilities[rows][:, side].max(axis=1)
                margin = max(margin, _conformal(doubts, groups[rows]).margin)
    return Interval(margin, "conformal", samples)


def _conformal(scores: Floats, groups: Indices) -> Interval:
    """Samples are exchangeable and scans are not, so the rank counts samples."""
    samples = count_samples(groups)
    return Interval(sample_quantile(scores, groups, COVERAGE * (samples + 1)), "conformal", samples)
