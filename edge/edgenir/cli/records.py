"""`edgenir records`: the history of scans and checks."""

import sys
from pathlib import Path
from typing import Any

import click

from edgenir.cli import options, record_upkeep
from edgenir.cli.record_filters import FILTERS, filter_options
from edgenir.cli.record_table import counted, print_actions, print_alarms, print_records
from edgenir.formatting.text import printable
from edgenir.grading.record import fruit_columns, record_dict
from edgenir.quality.model_status import models_in_use
from edgenir.records import Kind, Records, Selection
from edgenir.records.export import csv_lines, json_lines
from edgenir_devices.errors import InputError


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


for _command in (record_upkeep.verify, record_upkeep.backup, record_upkeep.restore):
    records.add_command(_command)


@records.command("list")
@click.option("--limit", type=click.IntRange(1, 10_000), default=20, show_default=True)
@filter_options
@options.format_option
@click.pass_obj
def list_latest(store: Records, limit: int, selection: Selection, output_format: str) -> None:
    """Show the latest records, with the newest at the bottom."""
    store.database.require_whole()
    page = store.latest(selection, limit)[::-1]
    if not page:
        click.echo("No record matches.", err=True)
    elif output_format == "table":
        print_records(page)
    else:
        selection = selection._replace(after=page[0].number - 1, before=page[-1].number + 1)
        _export(store, selection, output_format, spectra=False)
    print_alarms(models_in_use(store))


@records.command()
@click.option("--limit", type=click.IntRange(1, 10_000), default=50, show_default=True)
@click.option("--person", metavar="NAME")
@click.option("--since", **FILTERS["since"])
@click.option("--until", **FILTERS["until"])
@click.pass_obj
def audit(
    store: Records, limit: int, person: str | None, since: str | None, until: str | None
) -> None:
    """Show who did what. `export --kind audit` writes it all as CSV or JSON."""
    store.database.require_whole()
    selection = Selection(kind=Kind.AUDIT, operator=person, since=since, until=until)
    if page := store.latest(selection, limit):
        print_actions(reversed(page))
    else:
        click.echo("No record matches.", err=True)


@records.command()
@options.format_option
@click.pass_obj
def status(store: Records, output_format: str) -> None:
    """Show whether each model in use still holds.

    That is, whether it agrees with the laboratory, and whether its scans have moved.
    """
    from edgenir.cli.report import print_report, print_table

    def print_tables() -> None:
        if not found:
            click.echo("No model has answered a scan yet.", err=True)
        for each in found:
            print_table(list(each.facts()), title=each.title)
        print_alarms(found)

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
@filter_options
@click.pass_obj
def export(store: Records, output_format: str, spectra: bool, selection: Selection) -> None:
    """Print every record, or those that the filters choose."""
    from edgenir.records import recovery

    with recovery.sound_part(store) as sound:
        _export(sound, selection, output_format, spectra)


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
@filter_options
@click.pass_obj
def attach(
    store: Records,
    path: Path | None,
    values: tuple[str, ...],
    by: str,
    table: dict[str, Any],
    selection: Selection,
) -> None:
    """Add laboratory values to scans.

    The TABLE needs a sample_id or record column. Its other columns are the values.
    """
    from edgenir.records import laboratory
    from edgenir.station import Label

    if bool(path) == bool(values):
        raise click.UsageError("Give either a table or --value.")
    columns = laboratory.read_table(path, **table) if path else _one_row(values, selection)
    operator, exported = Label(operator=by).checked().operator, fruit_columns(store, Selection())
    done = laboratory.attach(store, columns, selection, operator, exported.headers)
    analyses = printable(", ".join(done.analyses))
    click.echo(f"Attached {analyses} to {counted(done.records)}.", err=True)
    for new, old in done.lookalikes:
        apart = f"{new} is kept apart from the earlier {old}. If they are one thing, use one name."
        click.echo(printable(apart), err=True)
    if done.unmatched:
        names = printable(", ".join(done.unmatched[:10]))
        click.echo(f"No scan was found for {len(done.unmatched)} of the rows: {names}.", err=True)
    print_alarms(models_in_use(store))


@records.command()
@click.option("--by", default="", metavar="NAME", help="Who lifts them.")
def lift(by: str) -> None:
    """Lift the alarms that the hub has withdrawn."""
    from edgenir.quality.hub_alarms import lift_hub_alarms
    from edgenir.records.audit import account_name
    from edgenir.station import Label

    person = Label(operator=by).checked().operator or account_name()
    click.echo(printable(lift_hub_alarms(person)), err=True)


@records.command()
@click.argument("model_path", metavar="MODEL")
@filter_options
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


def _one_row(values: tuple[str, ...], selection: Selection) -> dict[str, list[str]]:
    from edgenir_devices.readers import find_column

    pairs = [value.partition("=") for value in values]
    key, name = ("record", selection.number) if selection.number else ("sample", selection.sample)
    if not name or not all(analysis and cell for analysis, _, cell in pairs):
        raise click.UsageError("Write it like this: --sample A12 --value fat=17.2")
    row = {key: [str(name)]}
    for analysis, _, cell in pairs:
        if find_column(row, analysis):
            raise click.UsageError(f"{analysis!r} is given more than once. Give one value.")
        row[analysis.strip()] = [cell]
    return row


def _export(store: Records, selection: Selection, output_format: str, spectra: bool) -> None:
    """Write UTF-8 whatever the terminal's encoding, since the output is meant for a file."""
    if output_format == "json":
        lines = json_lines(store, selection, spectra, record_dict)
    else:
        lines = csv_lines(store, selection, spectra, fruit_columns)
    sys.stdout.buffer.writelines(line.encode() for line in lines)
    sys.stdout.buffer.flush()
