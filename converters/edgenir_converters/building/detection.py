"""How little of an adulterant a model can detect, and how often an alarm is right."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from edgenir.modelfile.facts import AlarmRate, Metrics
from edgenir.modelfile.manifest import Detection
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import (
    Indices,
    count_samples,
    mean_and_spread,
    sample_quantile,
    scan_weights,
)
from edgenir_devices.errors import InputError
from edgenir_devices.readers import find_column
from edgenir_devices.signals import Floats

MIN_BLANKS = 10
_MIN_LOW_LEVEL = 10
_CONFIDENCE = 0.95  # 5 % false alarms, and 5 % misses


def mark_adulterants(data: Dataset, names: Sequence[str] = ()) -> Dataset:
    """Marks the named targets, and any number whose name says that it is one."""
    numbers = [target.name for target in data.targets if not target.classes]
    chosen = {name for name in numbers if "adulter" in name.casefold()}
    for name in names:
        if not (found := find_column(numbers, name)):
            raise InputError(f"The adulterant {name!r} is not one of the numeric targets.")
        chosen.add(found)
    marked = tuple(target._replace(adulterant=target.name in chosen) for target in data.targets)
    return replace(data, targets=marked)


def detection_limits(reference: Floats, predicted: Floats, groups: Indices) -> Detection | None:
    """From held-out predictions, for a single scan. None if there are too few blanks."""
    blank = reference == 0
    blanks, spiked = count_samples(groups[blank]), count_samples(groups[~blank])
    if blanks < MIN_BLANKS or spiked < 2:
        return None
    level, noise = mean_and_spread(predicted[blank], groups[blank])
    decision_limit = max(level + _prediction_factor(blanks) * noise, 0.0)
    lowest = sample_quantile(reference[~blank], groups[~blank], max(_MIN_LOW_LEVEL, spiked / 3))
    low = ~blank & (reference <= lowest)
    # Predictions shrink towards the mean, so the limit goes back to true levels by the slope.
    weights = scan_weights(groups[low]) * reference[low]
    slope = weights @ (predicted[low] - level) / (weights @ reference[low])
    if slope <= 0:
        return None
    _, low_noise = mean_and_spread(predicted[low] - slope * reference[low], groups[low])
    reach = _prediction_factor(count_samples(groups[low])) * low_noise
    return Detection(decision_limit, float((decision_limit + reach - level) / slope), blanks)


def _prediction_factor(samples: int) -> float:
    """Return the one-sided bound on a new sample, in standard deviations taken from so many."""
    return float(stats.t.ppf(_CONFIDENCE, samples - 1) * np.sqrt(1 + 1 / samples))


def alarm_rates(adulterated: NDArray[np.bool_], excess: Floats, groups: Indices) -> Metrics:
    """Count the samples caught and accepted. A sample's mean `excess` over 0 is an alarm."""

    def rate(rows: NDArray[np.bool_], alarm: bool) -> AlarmRate:
        sums = np.bincount(np.unique(groups[rows], return_inverse=True)[1], excess[rows])
        right, samples = int(np.sum((sums > 0) == alarm)), len(sums)
        return AlarmRate(
            right=right,
            samples=samples,
            # Clopper and Pearson's bound.
            at_least=float(stats.beta.ppf(0.05, right, samples - right + 1)) if right else 0.0,
            single_scans=float(np.mean((excess[rows] > 0) == alarm)),
        )

    rates = Metrics()
    if adulterated.any():
        rates["caught"] = rate(adulterated, True)
    if not adulterated.all():
        rates["accepted"] = rate(~adulterated, False)
    return rates
