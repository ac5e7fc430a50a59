"""`edgenir check`: a check sample on its control chart, or the noise test."""

import json
import sys
from typing import Any

import click

from edgenir.cli import options
from edgenir.cli.dialogue import Dialogue, device_option, device_uri, operator_option
from edgenir.cli.products import open_model
from edgenir.cli.report import print_report
from edgenir.formatting.text import printable
from edgenir.model import Model
from edgenir.quality import noise, rules
from edgenir.quality.chart import BASELINE_SCANS, Chart, Limits
from edgenir.quality.details import CheckDetails, CheckOutcome
from edgenir.quality.history import InstrumentId
from edgenir.quality.status import MAX_INTERVAL_HOURS, CheckPolicy, QcState, QcStatus
from edgenir.records import CHECK, NOISE, Record, Records, Selection
from edgenir.records.audit import Action, account_name, audited
from edgenir.station import Label, Station
from edgenir_devices.drivers import open_device
from edgenir_devices.errors import InputError
from edgenir_devices.spectra import Spectra

_COLOURS: dict[str, str] = {
    CheckOutcome.PASS: "green",
    CheckOutcome.FAIL: "red",
    CheckOutcome.BASELINE: "cyan",
}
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
@click.option("--status", is_flag=True, help="Say whether verdicts are allowed, without scanning.")
@click.option(
    "--every",
    type=click.FloatRange(1, MAX_INTERVAL_HOURS),
    metavar="HOURS",
    help="Set how often a check is due, without scanning. At first, 24.",
)
@click.option(
    "--binding/--no-binding",
    default=None,
    help="Set whether a missing or overdue check withholds verdicts, without scanning.",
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
    status: bool,
    every: float | None,
    binding: bool | None,
    operator: str,
    output_format: str,
) -> None:
    """Scan the check sample, and hold it to its control chart.

    The first ten checks set the limits. After a failed check, no sample gets a verdict until a
    check succeeds.
    """
    if (limit is not None and not noise_test) or (chart_only and noise_test):
        raise click.UsageError("--limit goes with --noise, and --chart goes without it.")
    if every is not None or binding is not None:
        _set_policy(every, binding, Label(operator=operator).checked().operator)
        return
    label = Label(sample or "", operator).checked()
    with Records() as records:
        station, charts = Station(records), []
        if status:
            _report_status(
                station, open_model(model_path), device_uri(uri, model_path), output_format
            )
            return
        if noise_test:
            done = [_test_noise(station, device_uri(uri, model_path), label, restart, limit)]
        else:
            model = open_model(model_path)
            if chart_only:
                done = [_latest_check(records, model, sample)]
            else:
                done = _check(station, model, device_uri(uri, model_path), label, count, restart)
            charts = station.charts(InstrumentId.of_record(done[-1]), model, done[-1].sample)
    _report(done, charts, output_format)
    if any(record.outcome == CheckOutcome.FAIL for record in done):
        sys.exit(options.NOT_ALL_CLEAR)


def _check(
    station: Station, model: Model, uri: str, label: Label, count: int, restart: bool
) -> list[Record]:
    with open_device(uri) as device:
        dialogue = Dialogue(device)
        done: list[Record] = []

        def next_scan(*_: int) -> Spectra:
            dialogue.take_references()
            return dialogue.scan_standard(f"Present the check sample{' afresh' if done else ''}")

        while len(done) < count:
            done.append(station.run_check(device, model, label, restart and not done, next_scan))
    return done


def _test_noise(
    station: Station, uri: str, label: Label, restart: bool, limit: float | None
) -> Record:
    with open_device(uri) as device:
        dialogue = Dialogue(device)

        def next_scan(done: int, _: int) -> Spectra:
            if done:
                return device.scan()
            dialogue.take_references()
            return dialogue.scan_standard(f"Present the white standard for {noise.SCANS} scans")

        return station.run_noise_test(device, label, restart, limit, next_scan)


def _latest_check(records: Records, model: Model, sample: str | None) -> Record:
    for record in records.latest(Selection(kind=CHECK, model=model.name, sample=sample), 1):
        return record
    raise InputError("This model has no checks yet. Run `edgenir check` without --chart.")


def _set_policy(every: float | None, binding: bool | None, by: str) -> None:
    old = CheckPolicy.load()
    policy = CheckPolicy(every or old.interval_hours, old.binding if binding is None else binding)
    with audited(Action.of_settings("check-policy", by or account_name(), old, policy)):
        policy.save()
    click.echo(_policy_text(policy), err=True)


def _policy_text(policy: CheckPolicy) -> str:
    effect = "withholds verdicts" if policy.binding else "is shown, and withholds no verdict"
    return f"A check is due every {policy.interval_hours:g} hours. A late one {effect}."


def _report_status(station: Station, model: Model, uri: str, output_format: str) -> None:
    with open_device(uri) as device:
        status = station.qc_status(InstrumentId.of_device(device), model.name)
    print_report(status.to_dict(), output_format, lambda: _print_status(status))
    if status.blocks:
        sys.exit(options.NOT_ALL_CLEAR)


def _print_status(status: QcStatus) -> None:
    colour = "red" if status.blocks else "green" if status.state == QcState.OK else "yellow"
    click.secho(f"Checks: {status.state.replace('-', ' ')}", fg=colour, bold=True)
    lines = [caution.text for caution in status.cautions]
    for name, last in (("check", status.last_check), ("noise test", status.last_noise)):
        if last:
            lines.append(f"Last {name}: {last.local_time:%Y-%m-%d %H:%M}, {last.outcome}.")
            lines += [f"  {line}" for line in _findings(last)]
    for line in (*lines, _policy_text(status.policy)):
        click.echo(printable(line))


def _report(done: list[Record], charts: list[Chart], output_format: str) -> None:
    for warning in done[-1].warnings:
        click.secho(warning.text, fg="yellow", err=True)
    if output_format == "json":
        for record in done:
            shown = [chart.to_dict() for chart in charts if record is done[-1]]
            click.echo(json.dumps(_facts(record) | {"chart": shown}))
        return
    facts = {str(record.number): _facts(record) for record in done}
    print_report(facts, output_format, lambda: _print_for_people(done[-1], charts))


def _facts(record: Record) -> dict[str, Any]:
    names = ("time", "kind", "sample", "instrument", "simulated", "model", "outcome")
    own = {name: getattr(record, name) for name in names}
    findings = CheckDetails.of(record)._replace(baseline=None, previous=None, open_failures=None)
    return {"record": record.number, **own, **findings.to_dict()}


def _print_for_people(record: Record, charts: list[Chart]) -> None:
    for chart in charts:
        _print_chart(chart)
    name = printable(record.sample) + (" (simulated)" if record.simulated else "")
    click.secho(f"{name}: {record.outcome.upper()}", fg=_COLOURS[record.outcome], bold=True)
    for line in _findings(record):
        click.echo(printable(line))


def _findings(record: Record) -> list[str]:
    details, lines = CheckDetails.of(record), []
    for name, value in details.values.items() if record.kind == NOISE else ():
        limit = f", limit {details.limits[name]:.3g}" if name in details.limits else ""
        lines.append(f"{name} noise {value:.3g} µAU{limit}")
    return [*lines, *(reason.text for reason in details.reasons)]


def _print_chart(chart: Chart) -> None:
    """Print a line for each check, between its warning (:) and action (!) limits."""
    scale = f"no limits yet, {chart.baseline_scans} of {BASELINE_SCANS} scans"
    if limits := chart.limits:
        low, high = limits.band(rules.ACTION)
        scale = f"centre {limits.centre:.4g}, SD {limits.sd:.2g}, limits {low:.4g} to {high:.4g}"
    click.secho(f"{printable(chart.name)}: {scale}", bold=True)
    for _, time, outcome, value in chart.points:
        reading = "-" if value is None else f"{value:#.4g}"
        scale = _position(limits, value) if limits else ""
        word = click.style(outcome, fg=_COLOURS[outcome])
        click.echo(f"  {Record(time=time).local_time:%Y-%m-%d %H:%M} {reading:>10}  {scale}{word}")
    click.echo()


def _position(limits: Limits, value: float | None) -> str:
    middle = _CHART_SDS * _CELLS_PER_SD
    cells = [" "] * (2 * middle + 1)
    for distance, mark in ((0, "|"), (rules.WARNING, ":"), (rules.ACTION, "!")):
        cells[middle - distance * _CELLS_PER_SD] = cells[middle + distance * _CELLS_PER_SD] = mark
    if value is not None:
        score = min(max((value - limits.centre) / limits.sd, -_CHART_SDS), _CHART_SDS)
        cells[middle + round(score * _CELLS_PER_SD)] = "o"
    return "".join(cells) + "  "
