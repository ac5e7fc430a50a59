"""`edgenir records`: the history of scans and checks."""

import sys
from collections.abc import Callable, Iterator
from functools import wraps
from pathlib import Path
from typing import Any

import click

from edgenir.cli import options
from edgenir.cli.progress import progress_bar
from edgenir.formatting import wording
from edgenir.formatting.text import printable
from edgenir.grading.record import FruitDetails, fruit_columns, record_dict
from edgenir.inference.decision import Outcome
from edgenir.quality.details import CheckOutcome
from edgenir.quality.model_status import ModelStatus, models_in_use
from edgenir.records import SCAN, Kind, Record, Records, Selection, chain
from edgenir.records.export import csv_lines, json_lines
from edgenir_devices.errors import InputError

_HEADER = ["record", "time", "sample", "model", "outcome", "values", "remarks"]
_NUMBER = click.IntRange(1, 10**12)
_OUTCOMES = [outcome.value for outcome in (*Outcome, CheckOutcome.BASELINE)]
_FILTERS: dict[str, dict[str, Any]] = {
    "sample": {"metavar": "ID", "help": "This sample, in any letter case."},
    "search": {"metavar": "TEXT", "help": "Samples whose name holds this."},
    "outcome": {"type": click.Choice(_OUTCOMES, case_sensitive=False)},
    "kind": {"type": click.Choice([kind.value for kind in Kind], case_sensitive=False)},
    "model": {"metavar": "NAME"},
    "instrument": {"metavar": "NAME"},
    "operator": {"metavar": "NAME"},
    "since": {"metavar": "DATE", "help": "From this local date or time, such as 2026-05-31."},
    "until": {"metavar": "DATE", "help": "To the end of this date, or up to this time."},
}


def _filters(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the filter options, and passes them on as one `selection`."""

    @wraps(command)
    def with_selection(*arguments: Any, **named: Any) -> None:
        chosen = {name: named.pop(name) for name in (*_FILTERS, "number", "simulated")}
        command(*arguments, selection=Selection(**chosen), **named)

    click.option("--simulated/--real", default=None, help="Only one of the two.")(with_selection)
    for name, settings in reversed(_FILTERS.items()):
        click.option(f"--{name}", **settings)(with_selection)
    return click.option("--record", "number", type=_NUMBER, metavar="N")(with_selection)


@click.group()
@click.option(
    "--file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Use this file, such as a backup, in place of the data folder's.",
)
@click.pass_context
def records(context: click.Context, file: Path | None) -> None:
    """List, export, verify, back up and restore the record of every scan."""
    context.obj = context.with_resource(Records(file))


@records.command("list")
@click.option("--limit", type=click.IntRange(1, 10_000), default=20, show_default=True)
@_filters
@options.format_option
@click.pass_obj
def list_latest(store: Records, limit: int, selection: Selection, output_format: str) -> None:
    """Show the latest records, with the newest at the bottom."""
    store.database.require_whole()
    page = store.latest(selection, limit)[::-1]
    if not page:
        click.echo("No record matches.", err=True)
    elif output_format == "table":
        _print_table(_HEADER, list(map(_cells, page)))
    else:
        selection = selection._replace(after=page[0].number - 1, before=page[-1].number + 1)
        _export(store, selection, output_format, spectra=False)
    _warn_of(models_in_use(store))


@records.command()
@click.option("--limit", type=click.IntRange(1, 10_000), default=50, show_default=True)
@click.option("--person", metavar="NAME")
@click.option("--since", **_FILTERS["since"])
@click.option("--until", **_FILTERS["until"])
@click.pass_obj
def audit(
    store: Records, limit: int, person: str | None, since: str | None, until: str | None
) -> None:
    """Show who did what. `export --kind audit` writes it all as CSV or JSON."""
    store.database.require_whole()
    selection = Selection(kind=Kind.AUDIT, operator=person, since=since, until=until)
    rows = [
        [str(each.number), f"{each.local_time:%Y-%m-%d %H:%M}", each.operator, each.note]
        for each in store.latest(selection, limit)[::-1]
    ]
    if rows:
        _print_table(["record", "time", "person", "action"], rows)
    else:
        click.echo("No record matches.", err=True)


@records.command()
@options.format_option
@click.pass_obj
def status(store: Records, output_format: str) -> None:
    """Show whether each model in use agrees with the laboratory, and whether its scans moved."""
    from edgenir.cli.report import print_report, print_table

    def print_tables() -> None:
        if not found:
            click.echo("No model has answered a scan yet.", err=True)
        for each in found:
            print_table(list(each.facts()), title=each.title)
        _warn_of(found)

    found = models_in_use(store)
    print_report({"models": [each.to_dict() for each in found]}, output_format, print_tables)
    if any(each.cautions or each.notes for each in found):
        sys.exit(options.NOT_ALL_CLEAR)


@records.command()
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["csv", "json"], case_sensitive=False),
    default="csv",
    show_default=True,
    help="csv is a table that `train` and `validate` read. json holds everything.",
)
@click.option("--spectra/--no-spectra", default=True, help="With the raw spectra, or without.")
@_filters
@click.pass_obj
def export(store: Records, output_format: str, spectra: bool, selection: Selection) -> None:
    """Print every record, or those that the filters choose."""
    from edgenir.records import recovery

    with recovery.sound_part(store) as sound:
        _export(sound, selection, output_format, spectra)


@records.command()
@click.option("--head", default="", metavar="HASH", help="A head that you noted earlier.")
@options.format_option
@click.pass_obj
def verify(store: Records, head: str, output_format: str) -> None:
    """Show whether a record was edited or removed."""
    _report_verification(store, head, output_format)


@records.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.pass_obj
def backup(store: Records, file: Path) -> None:
    """Copy the records and their models to a new FILE, even while in use, and verify it."""
    store.back_up(file)
    click.echo(f"Wrote {printable(str(file))}.", err=True)
    with Records(file) as copy:
        _report_verification(copy, "", "table")


@records.command()
@click.argument(
    "backup", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--by", default="", metavar="NAME", help="Who restores them.")
@click.pass_obj
def restore(store: Records, backup: Path | None, by: str) -> None:
    """Go back to a BACKUP or, without one, keep the sound records of a damaged file.

    The replaced file is kept. No number is used twice, and verdicts wait for a check.
    """
    from edgenir.records import recovery
    from edgenir.station import Label

    record, replaced = recovery.restore(store, backup, Label(operator=by).checked().operator)
    click.echo(f"{record.reasons[0].text} Run `edgenir check`.", err=True)
    if replaced:
        click.echo(printable(f"The replaced file is now {replaced}."), err=True)


@records.command()
@click.argument(
    "path", metavar="[TABLE]", required=False, type=click.Path(dir_okay=False, path_type=Path)
)
@click.option(
    "--value",
    "values",
    metavar="NAME=VALUE",
    multiple=True,
    help="In place of a table, for one --sample or --record.",
)
@click.option("--by", default="", metavar="NAME", help="Who enters the values.")
@options.table_options
@_filters
@click.pass_obj
def attach(
    store: Records,
    path: Path | None,
    values: tuple[str, ...],
    by: str,
    table: dict[str, Any],
    selection: Selection,
) -> None:
    """Add laboratory values from a TABLE that has a sample_id or record column."""
    from edgenir.records import laboratory
    from edgenir.station import Label

    if bool(path) == bool(values):
        raise click.UsageError("Give either a table or --value.")
    columns = laboratory.read_table(path, **table) if path else _one_row(values, selection)
    operator, exported = Label(operator=by).checked().operator, fruit_columns(store, Selection())
    done = laboratory.attach(store, columns, selection, operator, exported.headers)
    analyses = printable(", ".join(done.analyses))
    click.echo(f"Attached {analyses} to {_counted(done.records)}.", err=True)
    for new, old in done.lookalikes:
        apart = f"{new} is kept apart from the earlier {old}. If they are one thing, use one name."
        click.echo(printable(apart), err=True)
    if done.unmatched:
        names = printable(", ".join(done.unmatched[:10]))
        click.echo(f"No scan was found for {len(done.unmatched)} of the rows: {names}.", err=True)
    _warn_of(models_in_use(store))


@records.command()
@click.argument("model_path", metavar="MODEL")
@_filters
@options.format_option
@click.pass_obj
def rerun(store: Records, model_path: str, selection: Selection, output_format: str) -> None:
    """Answer the stored spectra again with MODEL. The records stay as they are."""
    from edgenir.cli.output import result_printer
    from edgenir.model import load
    from edgenir.station import Station

    model, all_clear, answered = load(model_path), True, 0
    same_columns = output_format != "json"  # for records with repeats and without
    with result_printer(model, output_format) as show:
        for results, _ in Station(store).rerun(model, selection, same_columns):
            show(results, None)
            all_clear, answered = all_clear and results.all_clear, answered + 1
    if not answered:
        raise InputError("No record with a spectrum matches. See `edgenir records list`.")
    if not all_clear:
        sys.exit(options.NOT_ALL_CLEAR)


def _warn_of(models: list[ModelStatus]) -> None:
    for model in models:
        for reason in (*model.cautions, *model.notes):
            click.secho(printable(f"{model.title}: {reason.text}"), fg="yellow", err=True)


def _one_row(values: tuple[str, ...], selection: Selection) -> dict[str, list[str]]:
    pairs = [value.partition("=") for value in values]
    key, name = ("record", selection.number) if selection.number else ("sample", selection.sample)
    if not name or not all(analysis and cell for analysis, _, cell in pairs):
        raise click.UsageError("Write it like this: --sample A12 --value fat=17.2")
    return {key: [str(name)], **{analysis.strip(): [cell] for analysis, _, cell in pairs}}


def _report_verification(store: Records, head: str, output_format: str) -> None:
    from edgenir.cli.report import print_report

    with progress_bar() as progress:
        found = chain.verify(
            store, head, lambda done: progress("Verifying", done, store.last_number())
        )
    sound = [f"The chain of {_counted(found.records)} is sound.", f"Head: {found.head}"]
    if not found.records:  # a lost file must not be called sound
        sound = [f"There are no records in {store.database.path}."]
    text = "\n".join(map(printable, [*(found.problems or sound), *found.notes]))
    print_report(found._asdict(), output_format, lambda: click.echo(text))
    if found.problems:
        sys.exit(1)


def _print_table(header: list[str], rows: list[list[str]]) -> None:
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, cells)) for cells in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        if header is _HEADER and row[4] in wording.COLOURS:
            cells[4] = click.style(cells[4], fg=wording.COLOURS[row[4]], bold=True)
        click.secho("  ".join(cells).rstrip(), bold=row is header or None)


def _cells(record: Record) -> list[str]:
    fruit = FruitDetails.of(record)
    remarks = [
        "simulated" if record.simulated else "",
        "" if record.kind == SCAN else record.kind,
        "adjusted" if any(result.get("adjustment") for result in record.results) else "",
        f"lane {fruit.lane}" if fruit else "",
        "video" if fruit and fruit.video else "",
        *(reason.code for reason in (*record.incidents, *record.warnings)),
        *dict.fromkeys(_unanswered(record)),
        *(f"lab {name} {value}" for name, value in record.laboratory.items()),
        record.operator,
        record.note,
    ]
    return [
        str(record.number),
        f"{record.local_time:%Y-%m-%d %H:%M}",
        record.sample,
        record.model,
        record.outcome,
        ", ".join(_values(record, fruit)),
        ", ".join(filter(None, remarks)),
    ]


def _unanswered(record: Record) -> Iterator[str]:
    """Yield the codes that say why a scan got no answer, and those of its notes."""
    for result in record.results if record.kind == SCAN else ():
        explained = record.outcome not in (Outcome.PASS, Outcome.FAIL)
        for reason in (*(result.get("reasons", ()) if explained else ()), *result.get("notes", ())):
            yield reason["code"]


def _values(record: Record, fruit: FruitDetails | None) -> Iterator[str]:
    shown = list(record.shown.items())
    for name, (text, decimals, _) in shown[1:] if fruit and not fruit.grade else shown:
        prediction = record.predictions.get(name, {})
        if prediction.get("detected") is False:
            limit = f"{prediction['detection_limit']:.{decimals}f}"
            text += f" (detection limit {' '.join(filter(None, [limit, prediction['unit']]))})"
        if text != "-":
            yield f"{name} {text}"


def _counted(count: int) -> str:
    return f"{count} record{'' if count == 1 else 's'}"


def _export(store: Records, selection: Selection, output_format: str, spectra: bool) -> None:
    """Write UTF-8 whatever the terminal's encoding, since the output is meant for a file."""
    if output_format == "json":
        lines = json_lines(store, selection, spectra, record_dict)
    else:
        lines = csv_lines(store, selection, spectra, fruit_columns)
    sys.stdout.buffer.writelines(line.encode() for line in lines)
    sys.stdout.buffer.flush()
