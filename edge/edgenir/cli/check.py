"""`edgenir check`: a check sample on its control chart, or the noise test."""

import json
import sys
from typing import Any

import click

from edgenir.cli import options
from edgenir.cli.dialogue import Dialogue, device_option, device_uri, operator_option
from edgenir.cli.report import print_report
from edgenir.formatting.text import printable
from edgenir.model import load
from edgenir.quality import check_sample, noise, rules
from edgenir.quality.practice import standard_presented
from edgenir.quality.qc_status import BASELINE, FAIL, PASS
from edgenir.records import CHECK, NOISE, Record, Records, Selection
from edgenir.station import Label, Station
from edgenir_devices.drivers import open_device
from edgenir_devices.errors import InputError

_COLOURS = {PASS: "green", FAIL: "red", BASELINE: "cyan"}
_CELLS_PER_SD = 5
_CHART_SDS = 4


@click.command()
@click.argument("model_path", metavar="MODEL", default="demo")
@device_option
@click.option("--sample", metavar="ID", help="The check sample's name, if you keep several.")
@click.option("--count", type=click.IntRange(1, 100), default=1, help="Take this many checks.")
@click.option("--restart", is_flag=True, help="Set the limits afresh, as for a new check sample.")
@click.option("--chart", "chart_only", is_flag=True, help="Show the chart without scanning.")
@click.option("--noise", "noise_test", is_flag=True, help="Test noise on the white standard.")
@click.option(
    "--limit",
    type=click.FloatRange(0, 1e6, min_open=True),
    metavar="µAU",
    help="With --noise: the most that the mean noise may be, from now on.",
)
@operator_option
@options.format_option
def check(
    model_path: str,
    uri: str | None,
    sample: str | None,
    count: int,
    restart: bool,
    chart_only: bool,
    noise_test: bool,
    limit: float | None,
    operator: str,
    output_format: str,
) -> None:
    """Scan the check sample, and hold it to its control chart.

    The first ten checks set the limits. After a failed check, no sample gets a verdict until a
    check succeeds.
    """
    if (limit is not None and not noise_test) or (chart_only and noise_test):
        raise click.UsageError("--limit goes with --noise, and --chart goes without it.")
    label = Label(sample or "", operator).checked()
    with Records() as records:
        station = Station(records)
        if chart_only:
            done = [_latest_check(records, load(model_path).checksum, sample)]
        elif noise_test:
            done = [_test_noise(station, device_uri(uri, model_path), label, restart, limit)]
        else:
            done = _check(station, model_path, device_uri(uri, model_path), label, count, restart)
        charts = [] if noise_test else check_sample.chart(station.series(done[-1]))
    _report(done, charts, output_format)
    if any(record.outcome == FAIL for record in done):
        sys.exit(options.NOT_ALL_CLEAR)


def _check(
    station: Station, model_path: str, uri: str, label: Label, count: int, restart: bool
) -> list[Record]:
    model = load(model_path)
    with open_device(uri) as device, standard_presented(device, CHECK):
        dialogue, done = Dialogue(device), []
        for number in range(count):
            dialogue.take_references()
            scan = dialogue.scan_standard("Present the check sample" + " afresh" * bool(number))
            done.append(station.check(model, scan, label, restart and not number))
    return done


def _test_noise(
    station: Station, uri: str, label: Label, restart: bool, limit: float | None
) -> Record:
    with open_device(uri) as device, standard_presented(device, NOISE):
        dialogue = Dialogue(device)
        dialogue.take_references()
        first = dialogue.scan_standard(f"Present the white standard for {noise.SCANS} scans")
        scans = [first, *(device.scan() for _ in range(noise.SCANS - 1))]
    return station.test_noise(scans, label, restart, limit)


def _latest_check(records: Records, checksum: str, sample: str | None) -> Record:
    for record in records.latest(Selection(kind=CHECK, model_checksum=checksum, sample=sample), 1):
        return record
    raise InputError("This model has no checks yet. Run `edgenir check` without --chart.")


def _report(done: list[Record], charts: list[dict[str, Any]], output_format: str) -> None:
    if output_format == "json":
        for record in done:
            click.echo(json.dumps(_facts(record) | {"chart": charts if record is done[-1] else []}))
        return
    facts = {str(record.number): _facts(record) for record in done}
    print_report(facts, output_format, lambda: _print_for_people(done[-1], charts))


def _facts(record: Record) -> dict[str, Any]:
    names = ("time", "kind", "sample", "instrument", "simulated", "model", "outcome")
    own = {name: getattr(record, name) for name in names}
    return {"record": record.number, **own, **record.details["check"]}


def _print_for_people(record: Record, charts: list[dict[str, Any]]) -> None:
    for chart in charts:
        _print_chart(chart)
    facts = record.details["check"]
    if record.kind == NOISE:
        for name, value in facts["values"].items():
            limit = f", limit {facts['limits'][name]:.3g}" if name in facts["limits"] else ""
            click.echo(f"{name} noise {value:.3g} µAU{limit}")
    name = printable(record.sample) + " (simulated)" * record.simulated
    click.secho(f"{name}: {record.outcome.upper()}", fg=_COLOURS[record.outcome], bold=True)
    for reason in facts["reasons"]:
        click.echo(printable(reason["text"]))


def _print_chart(chart: dict[str, Any]) -> None:
    """A line for each check, between its warning (:) and action (!) limits."""
    limits = chart["limits"]
    scale = "centre {centre:.4g}, SD {sd:.2g}".format(**limits) if limits else "no limits yet"
    click.secho(f"{printable(chart['name'])}: {scale}", bold=True)
    for point in chart["points"]:
        value, outcome = point["value"], point["outcome"]
        day = Record(time=point["time"]).local_time
        reading = "-" if value is None else f"{value:#.4g}"
        lane = _lane(limits, value) if limits else ""
        word = click.style(outcome, fg=_COLOURS[outcome])
        click.echo(f"  {day:%Y-%m-%d %H:%M} {reading:>10}  {lane}{word}")
    click.echo()


def _lane(limits: dict[str, float], value: float | None) -> str:
    middle = _CHART_SDS * _CELLS_PER_SD
    cells = [" "] * (2 * middle + 1)
    for distance, mark in ((0, "|"), (rules.WARNING, ":"), (rules.ACTION, "!")):
        cells[middle - distance * _CELLS_PER_SD] = cells[middle + distance * _CELLS_PER_SD] = mark
    if value is not None:
        score = min(max((value - limits["centre"]) / limits["sd"], -_CHART_SDS), _CHART_SDS)
        cells[middle + round(score * _CELLS_PER_SD)] = "o"
    return "".join(cells) + "  "
