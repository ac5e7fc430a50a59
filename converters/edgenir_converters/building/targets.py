"""Gives each target its range, interval, limit and validation figures."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from edgenir.inference.decision import MIN_LEVEL_SCALE
from edgenir.modelfile.facts import Metrics
from edgenir.modelfile.manifest import Interval, Limit, Target, target_columns
from edgenir_converters.building import intervals, metrics
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.detection import alarm_rates, detection_limits
from edgenir_converters.building.monitor import log_odds
from edgenir_converters.building.samples import Indices, count_samples, sample_means
from edgenir_devices.errors import ModelError
from edgenir_devices.signals import Floats

_MIN_FOR_LEVELS = 30  # samples


class HeldOut(NamedTuple):
    """The model's outputs for samples that it was not fitted on, and how they were held out."""

    data: Dataset
    outputs: Floats
    protocol: str

    def only(self, position: int) -> "HeldOut":
        """Return the same rows with one target alone."""
        columns = target_columns(self.data.targets)[position]
        return HeldOut(self.data.only(position), self.outputs[:, columns], self.protocol)


def calibrate_targets(
    data: Dataset, held_out: HeldOut | None, limits: Mapping[str, Limit]
) -> tuple[Target, ...]:
    """Return the targets with their ranges, intervals, metrics and limits.

    Without held-out samples there is no interval, and so no limit.
    """
    targets = tuple(
        target if target.width > 1 else _with_range(target, values)
        for target, values in zip(data.targets, data.references.T, strict=True)
    )
    if held_out is None:
        return tuple(map(with_accepted_range, targets))
    return revalidated(
        tuple(each._replace(limit=limits.get(each.name, each.limit)) for each in targets), held_out
    )


def _with_range(target: Target, values: Floats) -> Target:
    low, high = float(values.min()), float(values.max())
    return target._replace(calibrated=(low, high), non_negative=low >= 0)


def revalidated(targets: tuple[Target, ...], held_out: HeldOut) -> tuple[Target, ...]:
    """Return the targets with intervals and metrics from these errors. Useless ones stay so."""
    return tuple(
        with_accepted_range(_validated(targets[at], at, held_out.outputs[:, columns], held_out))
        for at, columns in enumerate(target_columns(targets))
    )


def with_accepted_range(target: Target) -> Target:
    if target.calibrated is None or target.formula:  # its inputs' ranges guard a formula
        return target
    low, high = target.calibrated
    margin = intervals.usual_margin(target)
    return target._replace(accepted=(low - margin, high + margin))


def _validated(target: Target, position: int, outputs: Floats, held_out: HeldOut) -> Target:
    answered = np.isfinite(outputs).all(axis=1)  # the device refuses the others as well
    if not answered.any():
        raise ModelError(f"The model gave no finite {target.name} for any held-out sample.")
    outputs, groups = outputs[answered], held_out.data.groups[answered]
    reference = held_out.data.references[answered, position]
    if target.classes:
        tested = _with_class_metrics(target, reference.astype(int), outputs, groups)
    elif target.screen:
        tested = _with_screen_metrics(target, reference == 0, outputs[:, 0], groups)
    else:
        found = metrics.metrics_without_extremes(reference, outputs[:, 0], groups)
        interval = _interval_by_level(reference, outputs[:, 0], groups)
        tested = target._replace(
            interval=interval, useless=metrics.is_useless(found), metrics=found
        )
    facts = Metrics(protocol=held_out.protocol, samples=count_samples(groups), scans=len(groups))
    tested = tested._replace(
        useless=tested.useless or target.useless,
        metrics={**tested.metrics, **facts},
        bounded=tested.width == 1 and not (tested.useless or target.useless),
    )
    return with_detection(tested, reference, outputs[:, 0], groups)


def _interval_by_level(reference: Floats, predicted: Floats, groups: Indices) -> Interval:
    """Let the half-width follow the value, as far as the errors clearly do."""
    errors, slope, centre = predicted - reference, 0.0, float(predicted.mean())
    levels, sizes = sample_means(np.column_stack([predicted, np.abs(errors)]), groups).T
    if len(levels) >= _MIN_FOR_LEVELS and np.ptp(levels) and sizes.any():
        sizes = np.minimum(sizes, np.quantile(sizes, 0.98))  # one blunder is no trend
        line = stats.linregress(levels, sizes)
        if abs(line.slope) > 2 * line.stderr:
            slope = float((line.slope - line.stderr**2 / line.slope) / sizes.mean())
    scales = np.maximum(1 + slope * (predicted - centre), MIN_LEVEL_SCALE)
    interval = intervals.regression_interval(errors / scales, groups)
    return interval._replace(level_slope=slope, level_centre=centre)


def _log_odds_margin(labels: Indices, probabilities: Floats) -> float:
    """Return the 95 % half-width of the log odds between two classes, among samples of one."""
    odds = log_odds(probabilities)
    for label in np.unique(labels):
        odds[labels == label] -= odds[labels == label].mean(axis=0)
    return max(1.0, 4 * float(odds.std()))


def _with_class_metrics(
    target: Target, labels: Indices, probabilities: Floats, groups: Indices
) -> Target:
    """With its prediction set, figures and usefulness, from held-out probabilities."""
    called = probabilities.argmax(axis=1)
    found = metrics.classification_metrics(labels, called, len(target.classes))
    if target.limit:
        failing = ~np.isin(target.classes, target.limit.classes)[labels]
        found["failing_samples"] = count_samples(groups[failing])
    return target._replace(
        interval=intervals.class_interval(target, labels, probabilities, groups)._replace(
            log_odds_margin=_log_odds_margin(labels, probabilities)
        ),
        useless=not metrics.beats_chance(labels, called, groups),
        metrics=found,
    )


def _with_screen_metrics(
    target: Target, adulterated: NDArray[np.bool_], distances: Floats, groups: Indices
) -> Target:
    blind = not metrics.beats_chance(1 * adulterated, 1 * (distances > 1), groups)
    return target._replace(
        useless=bool(adulterated.any() and blind),
        metrics={**alarm_rates(adulterated, distances - 1, groups), **target.metrics},
    )


def with_detection(target: Target, reference: Floats, predicted: Floats, groups: Indices) -> Target:
    """An adulterant's limits and alarm rates, from held-out predictions."""
    useful = target.adulterant and not target.useless
    limits = detection_limits(reference, predicted, groups) if useful else None
    if limits is None:
        return target._replace(detection=None)
    rates = alarm_rates(reference > 0, predicted - limits.decision_limit, groups)
    return target._replace(detection=limits, metrics={**target.metrics, **rates})
