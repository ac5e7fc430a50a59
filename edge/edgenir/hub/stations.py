"""How the stations are doing: all at a glance, and one in detail."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import sqlalchemy as sql

from edgenir.fleet.protocol import REFUSED, REPLACED
from edgenir.hub.bias import Bias, biases
from edgenir.hub.database import Database, storable
from edgenir.hub.rollout import running_models
from edgenir.hub.schema import chains, findings, totals
from edgenir.hub.search import Search, latest
from edgenir.quality.chart import BASELINE_SCANS, MAX_POINTS, Chart, ChartPoint, Limits
from edgenir.quality.details import CheckDetails
from edgenir.quality.model_status import LABORATORY_DISAGREES
from edgenir.quality.status import QcState
from edgenir.records.record import CHECK, SCAN, Record, timestamp
from edgenir_devices.errors import InputError

#: The period that the shares of failed and refused scans cover.
RECENT_DAYS = 30
SILENT_AFTER = timedelta(hours=24)
#: A larger share of refused scans is a problem, once there are `MIN_SCANS`.
MAX_REFUSED_SHARE, MIN_SCANS = 0.2, 20

_CHECKS_READ = 10 * MAX_POINTS
_CHECK_PROBLEMS: dict[str, tuple[str, str]] = {
    QcState.FAILED: ("check-failed", "A check has failed."),
    QcState.RESTORED: ("check-due", "A check is due after a restore."),
    QcState.NEVER_CHECKED: ("check-due", "It has never been checked."),
    QcState.OVERDUE: ("check-due", "A check is overdue."),
}
#: Worst first. "alarm" is one that the station itself has raised.
PROBLEMS = (
    *("rewrite", "gap", "check-failed", "laboratory-disagrees", "unreadable", "fork", "alarm"),
    *("order-refused", "order-replaced", "many-refused", "silent", "restore", "check-due"),
)


class Problem(NamedTuple):
    code: str
    text: str


class Station(NamedTuple):
    """One station's row in the overview.

    `station` is unique: a second chain under one `name` is "name (2)", and the first is
    `superseded` if it has been silent since. `scans` and `records` count all that are stored.
    `recent_scans` and the shares are over `RECENT_DAYS`. `waiting` records have yet to arrive.
    """

    station: str
    name: str
    place: str
    last_contact: str | None
    last_record: str | None
    superseded: bool
    records: int
    scans: int
    waiting: int
    recent_scans: int
    failed_share: float | None
    refused_share: float | None
    check_state: str | None
    software: str
    instrument: str
    products: list[dict[str, str]]  # each has product, checksum and check_state
    biases: list[Bias]
    problems: list[Problem]

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {
            "biases": [each._asdict() for each in self.biases],
            "problems": [each._asdict() for each in self.problems],
        }


class Day(NamedTuple):
    """The scans of one day in UTC."""

    day: str
    scans: int
    failed: int
    refused: int
    inconclusive: int


class ControlChart(NamedTuple):
    product: str
    instrument: str
    chart: Chart

    def to_dict(self) -> dict[str, Any]:
        return {"product": self.product, "instrument": self.instrument, **self.chart.to_dict()}


class Trend(NamedTuple):
    """One target's latest values, oldest first."""

    product: str
    target: str
    unit: str | None
    points: list[ChartPoint]

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"points": [point._asdict() for point in self.points]}


def overview(database: Database) -> list[Station]:
    """Return every station, the worst first. It reads running totals, and no record."""
    moment = datetime.now(UTC)
    sums = (sql.func.sum(totals.c[name]) for name in ("scans", "failed", "refused"))
    query = sql.select(totals.c.chain, *sums).where(totals.c.day > _days_ago(RECENT_DAYS))
    recent = {row[0]: tuple(map(int, row[1:])) for row in database.rows(query.group_by("chain"))}
    firsts = sql.select(sql.func.min(findings.c.id)).where(findings.c.reviewed_by == "")
    firsts = firsts.group_by(findings.c.chain, findings.c.kind)
    found: dict[int, list[Problem]] = defaultdict(list)
    for finding in database.rows(findings.select().where(findings.c.id.in_(firsts))):
        found[finding.chain].append(Problem(finding.kind, finding.text))
    by_station: dict[str, list[Bias]] = defaultdict(list)
    for bias in biases(database):
        by_station[bias.station].append(bias)
    rows = database.rows(chains.select().order_by(chains.c.id))
    newest = {row.station: row for row in rows}
    silent_before = timestamp(moment - SILENT_AFTER)
    stations = []
    for row in rows:
        last = newest[row.station]
        superseded = row is not last and row.last_contact <= last.first_contact
        each = _station(row, superseded, recent.get(row.id, (0, 0, 0)), by_station[row.label])
        problems = found[row.id]
        if not superseded:
            problems += _problems(each, row.status or {}, silent_before)
        stations.append(each._replace(problems=sorted(problems, key=_rank)))
    return sorted(stations, key=_worst_first)


def station(database: Database, label: str) -> Station:
    for each in overview(database):
        if each.station == label:
            return each
    raise InputError(f"There is no station {label[:80]!r}.")


def days(database: Database, label: str, count: int = 90) -> list[Day]:
    """Return a station's latest days with scans, oldest first."""
    query = sql.select(*totals.c[Day._fields]).join(chains, chains.c.id == totals.c.chain)
    query = query.where(chains.c.label == storable(label)).order_by(totals.c.day.desc())
    return [Day(*row) for row in reversed(database.rows(query.limit(count)))]


def control_charts(database: Database, label: str) -> list[ControlChart]:
    """Return the chart of each check sample, with the values and limits that the station used."""
    series: dict[tuple[str, str, str, bool], list[Record]] = defaultdict(list)
    for *_, check in latest(database, Search(label, kind=CHECK), _CHECKS_READ):
        instrument = check.instrument or check.device
        series[check.model, instrument, check.sample.casefold(), check.simulated].append(check)
    charts = []
    for (product, instrument, *_), checks in series.items():
        with suppress(AttributeError, LookupError, TypeError, ValueError):  # not a station's form
            charts += [ControlChart(product, instrument, each) for each in _charts(checks)]
    return charts


def trends(database: Database, label: str, count: int = 300) -> list[Trend]:
    """Return the numbers that a station's latest scans gave."""
    found: dict[tuple[str, str], Trend] = {}
    for *_, scan in reversed(latest(database, Search(label, kind=SCAN), count)):
        for target, prediction in scan.predictions.items():
            if isinstance(value := prediction.get("value"), float):
                new = Trend(scan.model, target, prediction.get("unit"), [])
                point = ChartPoint(scan.number, scan.time, scan.outcome, value)
                found.setdefault((scan.model, target), new).points.append(point)
    return list(found.values())


def _charts(checks: Sequence[Record]) -> Iterator[Chart]:
    """Chart the checks, given newest first, back to the last restart or change of model."""
    shown: list[tuple[Record, CheckDetails]] = []
    for check in checks[:MAX_POINTS]:
        if check.model_checksum != checks[0].model_checksum or (shown and shown[0][1].first):
            break
        shown.insert(0, (check, CheckDetails.of(check)))
    last = shown[-1][1]
    for name in dict.fromkeys(name for _, details in shown for name in details.values):
        limits = Limits(*map(float, Limits(**last.limits[name]))) if name in last.limits else None
        points = [ChartPoint(c.number, c.time, c.outcome, d.values.get(name)) for c, d in shown]
        unit = checks[0].predictions.get(name, {}).get("unit")
        baseline = BASELINE_SCANS if limits else len(last.baseline or ())
        yield Chart(name, unit, checks[0].sample, baseline, limits, points)


def _station(row: Any, superseded: bool, recent: Sequence[int], known: list[Bias]) -> Station:
    # A restored copy reports once under its old chain, with records that will never join that.
    status = {} if superseded else row.status or {}
    scans, failed, refused = recent
    products = status.get("products", [])
    states = {each["check_state"] for each in products}
    # A replaced model's bias says nothing about the one that now runs.
    running = running_models(status)
    known = [b for b in known if running.get(b.model, b.model_checksum) == b.model_checksum]
    return Station(
        station=row.label,
        name=row.station,
        place=row.place,
        last_contact=row.last_contact or None,
        last_record=row.last_record or None,
        superseded=superseded,
        records=row.records,
        scans=row.scans,
        waiting=max(0, status.get("last_number", 0) - row.last_number),
        recent_scans=scans,
        failed_share=failed / scans if scans else None,
        refused_share=refused / scans if scans else None,
        check_state=next((str(state) for state in QcState if state in states), None),
        software=status.get("software", ""),
        instrument=status.get("instrument", ""),
        products=products,
        biases=known,
        problems=[],
    )


def _problems(each: Station, status: dict[str, Any], silent_before: str) -> Iterator[Problem]:
    if each.check_state in _CHECK_PROBLEMS:
        yield Problem(*_CHECK_PROBLEMS[each.check_state])
    for bias in each.biases:
        if bias.alarm:
            text = f"The laboratory's {bias.target} was outside the interval for {bias.missed}"
            yield Problem("laboratory-disagrees", f"{text} of {bias.samples} samples.")
    for alarm in status.get("alarms", ()):
        if not (alarm["code"] == LABORATORY_DISAGREES and any(b.alarm for b in each.biases)):
            yield Problem("alarm", alarm["text"])
    for report in status.get("reports", ()):
        if report["state"] == REFUSED:
            yield Problem("order-refused", f"It refused {report['product']}: {report['reason']}")
        elif report["state"] == REPLACED:
            text = f"It no longer uses the model of {report['product']} that it was given."
            yield Problem("order-replaced", text)
    if each.recent_scans >= MIN_SCANS and (share := each.refused_share or 0) > MAX_REFUSED_SHARE:
        yield Problem("many-refused", f"{share:.0%} of its scans were refused.")
    if (each.last_contact or "") < silent_before:
        yield Problem("silent", "It has not been heard from in the last day.")


def _rank(problem: Problem) -> int:
    return PROBLEMS.index(problem.code)


def _worst_first(each: Station) -> tuple[Any, ...]:
    ranks = [*map(_rank, each.problems), len(PROBLEMS)]
    return ranks, each.superseded, -(each.refused_share or 0), each.station


def _days_ago(count: int) -> str:
    return (datetime.now(UTC) - timedelta(days=count)).date().isoformat()
