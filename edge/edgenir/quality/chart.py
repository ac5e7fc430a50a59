"""The control chart of a check sample, as one model reads the stored scans."""

import math
import statistics
from collections.abc import Sequence
from typing import Any, NamedTuple

from edgenir.inference.decision import Status
from edgenir.inference.result import Result
from edgenir.model import Model
from edgenir.modelfile.manifest import Target
from edgenir.quality import rules
from edgenir.quality.details import CHECK_SAMPLE, CheckDetails, CheckOutcome
from edgenir.quality.history import SAME_SAMPLE, CheckHistory
from edgenir.records import CHECK, Record
from edgenir.records.schema import detail

BASELINE_SCANS = 10
MAX_POINTS = 40

# As a share of the model's 95 % margin. Scans taken back to back can agree so closely that drift
# of no consequence would stop all work. This floor adds 2 % to the model's error.
_MIN_SD = 0.1
_DISTANCE_MARGIN = 0.5  # stands in for the margin where distances are charted
_SAME_FILE = f"model_checksum = ? AND {SAME_SAMPLE}"  # the first release's charts


class Point(NamedTuple):
    """A check, with the values and status that the chart's model gives its scan."""

    record: Record
    values: dict[str, float]
    status: str


class Limits(NamedTuple):
    """The centre and standard deviation of one charted value."""

    centre: float
    sd: float

    def band(self, sds: float) -> tuple[float, float]:
        return self.centre - sds * self.sd, self.centre + sds * self.sd


class ChartPoint(NamedTuple):
    """A check's place on a chart. `value` is None for a bad scan."""

    record: int
    time: str
    outcome: str
    value: float | None


class Chart(NamedTuple):
    """One charted value, ready to draw. It has `limits` once ten baseline scans are in."""

    name: str
    unit: str | None
    sample: str
    baseline_scans: int
    limits: Limits | None
    points: list[ChartPoint]

    def to_dict(self) -> dict[str, Any]:
        entries = self._asdict() | {"points": [point._asdict() for point in self.points]}
        if limits := self.limits:
            bands = {"warning": limits.band(rules.WARNING), "action": limits.band(rules.ACTION)}
            entries["limits"] = limits._asdict() | bands
        return entries


class Series(NamedTuple):
    """The scans that set a chart's limits, and its latest checks, oldest first."""

    baseline: Sequence[Point] = ()
    recent: Sequence[Point] = ()
    #: The product whose chart this is, if this model's product has had no success on it.
    borrowed_from: str | None = None

    def limits(self, model: Model) -> dict[str, Limits]:
        """Return each value's limits, or none until the baseline is complete."""
        if len(self.baseline) != BASELINE_SCANS:
            return {}
        limits = {}
        for name, margin in margins(model).items():
            values = [point.values[name] for point in self.baseline]
            centre = statistics.fmean(values)
            spread = max(statistics.stdev(values), _MIN_SD * margin, 1e-6 * abs(centre), 1e-12)
            limits[name] = Limits(centre, spread)
        return limits

    def charts(self, model: Model) -> list[Chart]:
        limits = self.limits(model)
        units = {each.name: each.unit for each in _quantities(model)}
        return [
            Chart(
                name,
                units.get(name),
                self.recent[-1].record.sample,
                len(self.baseline),
                limits.get(name),
                [
                    ChartPoint(record.number, record.time, record.outcome, values.get(name))
                    for record, values, _ in self.recent
                ],
            )
            for name in margins(model)
            if self.recent
        ]


def margins(model: Model) -> dict[str, float]:
    """Return the model's usual 95 % margin for each value that is charted."""
    targets = _quantities(model)
    numbers = {each.name: each.interval.margin if each.interval else 0 for each in targets}
    return numbers or dict.fromkeys(("distance", "residual"), _DISTANCE_MARGIN)


def charted_values(model: Model, result: Result) -> dict[str, float]:
    """Return the unchecked outputs, since a standard need not be like the product.

    A model with no numeric target gives its two outlier distances. A bad scan gives nothing.
    """
    values: dict[str, Any] = {
        each.name: result.predictions[each.name].raw for each in _quantities(model)
    }
    if not values:
        values = {name: result.checks[name] for name in margins(model)}
        values = {name: ratio and math.sqrt(abs(ratio)) for name, ratio in values.items()}
    return {} if None in values.values() else values


def load_series(history: CheckHistory, model: Model, sample: str, count: int) -> Series:
    """Return a check sample's chart, with its last `count` checks, replayed through `model`.

    A product with no chart of its own goes on with another's, if its model is a successor: a new
    name must not hide a drifted instrument.
    """
    if last := history.latest(CHECK, f"model = ? AND {SAME_SAMPLE}", model.name, sample):
        return _series_ending(last, history, model, count)
    others = ""
    tried: list[str] = []
    while last := history.latest(CHECK, f"{SAME_SAMPLE}{others}", sample, *tried):
        series = _series_ending(last, history, model, count)
        if series.baseline and (sample != CHECK_SAMPLE or _is_successor(model, series.baseline[0])):
            return series._replace(borrowed_from=last.model)
        others, tried = f"{others} AND model != ?", [*tried, last.model]
    return Series()


def _is_successor(model: Model, point: Point) -> bool:
    """Say whether the model measures the same thing, and finds the check sample as familiar."""
    stored = CheckDetails.of(point.record)
    same_target = {*map(str.casefold, stored.values)} & {*map(str.casefold, point.values)}
    familiar = point.status == Status.OK and (_quantities(model) or max(point.values.values()) <= 1)
    return bool(same_target and (familiar or stored.status != Status.OK))


def _series_ending(last: Record, history: CheckHistory, model: Model, count: int) -> Series:
    baseline = [_replay(record, model) for record in _baseline(last, history)]
    if not all(point.values for point in baseline):  # this model cannot read those scans
        return Series()
    recent = [last]
    while len(recent) < count and (earlier := _previous(recent[-1], history)):
        recent.append(earlier)
    points = [_replay(record, model) for record in reversed(recent)]
    return Series(baseline, points, CheckDetails.of(last).borrowed_from)


def _baseline(last: Record, history: CheckHistory) -> list[Record]:
    if (numbers := CheckDetails.of(last).baseline) is not None:
        return list(filter(None, map(history.records.find, numbers)))  # damage may have taken some
    chart = last.model_checksum, last.sample
    start = history.latest(CHECK, f"{_SAME_FILE} AND {detail('check.first')}", *chart)
    accepted = f"{_SAME_FILE} AND number >= ? AND outcome != '{CheckOutcome.FAIL}'"
    since = start.number if start else 0
    return history.find(CHECK, accepted, *chart, since, count=BASELINE_SCANS, newest_first=False)


def _previous(record: Record, history: CheckHistory) -> Record | None:
    details = CheckDetails.of(record)
    if details.first:
        return None
    if details.previous:
        return history.records.find(details.previous)
    chart = record.model_checksum, record.sample
    return history.latest(CHECK, f"{_SAME_FILE} AND number < ?", *chart, record.number)


def _replay(record: Record, model: Model) -> Point:
    if record.model_checksum == model.checksum or not record.scans:
        stored = CheckDetails.of(record)
        return Point(record, dict(stored.values), stored.status or "")
    result = model.predict(record.scans)[0]
    return Point(record, charted_values(model, result), result.status)


def _quantities(model: Model) -> list[Target]:
    """Return the targets that are numbers."""
    return [target for target in model.targets if not target.classes and not target.screen]
