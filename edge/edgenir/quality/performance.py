"""How a model is doing in routine use: against the laboratory, and in how usual its scans are.

These are plain functions of one model's records from one instrument, newest first.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import inf, isfinite
from statistics import median
from typing import Any, NamedTuple

from edgenir.inference.decision import Status
from edgenir.records import Record
from edgenir_devices.units import split_unit, unit_key

#: Intervals no longer hold once they miss so many of the latest so many samples. The first pair
#: is quick to see a large error, and the last sees a small one.
MAX_MISSES = ((4, 8), (6, 20), (11, 50))
AGREEMENT_SAMPLES = MAX_MISSES[-1][1]
#: Scans have moved once so many of the latest so many samples are unusual.
MOVED, DRIFT_SAMPLES = 15, 30
UNUSUAL_WIDENING = 1.25


class Comparison(NamedTuple):
    """An answer beside its laboratory value. `error` is None if the answer was only a bound."""

    error: float | None
    missed: bool


class Agreement(NamedTuple):
    """How a target's latest answers agree with the laboratory.

    `bias` is the median of model minus laboratory, which one mistyped value hardly moves.
    `alarm` holds the misses, and the latest samples that they are among, if they are too many.
    """

    target: str
    samples: int
    missed: int
    bias: float | None
    alarm: tuple[int, int] | None


class DriftPoint(NamedTuple):
    """Whether a scan was unusual, with its sample and the hour in which it was made."""

    sample: str
    hour: str
    unusual: bool


class Drift(NamedTuple):
    """How many of the latest samples were outliers or had widened intervals."""

    samples: int
    unusual: int

    @property
    def moved(self) -> bool:
        return self.unusual >= MOVED


def agreements(records: Iterable[Record]) -> list[Agreement]:
    """Judge each number that has laboratory values. Scans that share one value count once."""
    by_target: dict[str, dict[tuple[str, float], Comparison]] = {}
    for record in records:
        for target, prediction, reference in reference_values(record):
            if comparison := compare(prediction, reference):
                key = _sample_key(record.sample), reference
                by_target.setdefault(target, {}).setdefault(key, comparison)
    return [agreement(target, list(found.values())) for target, found in by_target.items()]


def agreement(target: str, comparisons: Sequence[Comparison]) -> Agreement:
    """Judge one target, from a comparison for each sample."""
    latest = comparisons[:AGREEMENT_SAMPLES]
    misses = [each.missed for each in latest]
    errors = [each.error for each in latest if each.error is not None]
    alarms = [(sum(misses[:n]), len(misses[:n])) for k, n in MAX_MISSES if sum(misses[:n]) >= k]
    bias = median(errors) if errors else None
    return Agreement(target, len(latest), sum(misses), bias, alarms[-1] if alarms else None)


def compare(prediction: Mapping[str, Any], reference: float) -> Comparison | None:
    """Hold a stored prediction to its own interval. Returns None if it claimed none."""
    value, low, high = (prediction.get(part) for part in ("value", "low", "high"))
    if prediction.get("detected") is False:
        high = prediction["detection_limit"]
    if low is None and high is None:
        return None
    inside = (-inf if low is None else low) <= reference <= (inf if high is None else high)
    return Comparison(None if value is None else value - reference, not inside)


def drift(points: Iterable[DriftPoint]) -> Drift:
    """Count the unusual samples. One that is scanned again within the hour counts once."""
    unusual: dict[tuple[str, str], bool] = {}
    for sample, hour, is_odd in points:
        unusual.setdefault((sample, hour), is_odd)
        if len(unusual) == DRIFT_SAMPLES:
            break
    return Drift(len(unusual), sum(unusual.values()))


def drift_point(record: Record) -> DriftPoint | None:
    """Return what `drift` needs of a scan, or None for a bad one."""
    result = _own_result(record)
    if result.get("status", Status.BAD_SCAN) == Status.BAD_SCAN:
        return None
    unusual = is_unusual(result, record.details.get("widening"))
    return DriftPoint(record.sample.casefold(), record.time.partition(":")[0], unusual)


def is_unusual(result: Mapping[str, Any], widening: float | None) -> bool:
    """Return whether a stored result is an outlier, is over T² or Q, or has a widened interval."""
    over = any((each or 0) > 1 for each in result.get("checks", {}).values())
    return over or result["status"] == Status.OUTLIER or (widening or 1) > UNUSUAL_WIDENING


def _own_result(record: Record) -> Mapping[str, Any]:
    """Return the result of the record's model. A fruit's record also holds its grade."""
    own = (each for each in record.results if each.get("model_checksum") == record.model_checksum)
    return next(own, {})


def reference_values(record: Record) -> Iterator[tuple[str, Mapping[str, Any], float]]:
    """Yield each target that has a laboratory value in its own unit, or in no stated one."""
    from edgenir_devices.readers.cells import find_column, number

    for target, prediction in _own_result(record).get("predictions", {}).items():
        values = {}
        for header, cell in record.laboratory.items():
            name, unit = (header, None) if find_column([header], target) else split_unit(header)
            if not unit or unit_key(unit) == unit_key(prediction.get("unit") or unit):
                values[name] = cell
        reference = number(values.get(find_column(values, target) or "", ""))
        if reference is not None and isfinite(reference):
            yield target, prediction, reference


def _sample_key(sample: str) -> str:
    """Return a sample's name without what its instrument adds to each repeat."""
    from edgenir_devices.readers.references import scan_names

    return min(scan_names(sample), key=len).casefold()
