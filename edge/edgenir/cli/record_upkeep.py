"""`edgenir records verify`, `backup` and `restore`: the care of the file itself."""

import sys
from pathlib import Path

import click

from edgenir.cli import options
from edgenir.cli.progress import progress_bar
from edgenir.cli.record_table import counted
from edgenir.formatting.text import printable
from edgenir.records import Records, chain


@click.command()
@click.option("--head", default="", metavar="HASH", help="A head that you noted earlier.")
@options.format_option
@click.pass_obj
def verify(store: Records, head: str, output_format: str) -> None:
    """Show whether a record was edited or removed."""
    _report_verification(store, head, output_format)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--with-pins", is_flag=True, help="Also the people, and the hashes of all PINs.")
@click.pass_obj
def backup(store: Records, file: Path, with_pins: bool) -> None:
    """Copy the records, models and settings to a new FILE.

    The records may be in use meanwhile. The copy is verified.
    """
    from edgenir.records.backup import back_up

    back_up(store, file, with_pins)
    click.echo(f"Wrote {printable(str(file))}.", err=True)
    with Records(file) as copy:
        _report_verification(copy, "", "table")


@click.command()
@click.argument(
    "backup", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--by", default="", metavar="NAME", help="Who restores them.")
@click.pass_obj
def restore(store: Records, backup: Path | None, by: str) -> None:
    """Go back to a BACKUP, or mend a damaged file.

    With no BACKUP, the damaged file's sound records are kept. Either way the replaced file stays
    beside the new one, no number is used twice, and verdicts wait for a check.
    """
    from edgenir.records import recovery
    from edgenir.station import Label

    operator = Label(operator=by).checked().operator
    record, replaced, settings = recovery.restore(store, backup, operator)
    click.echo(f"{record.reasons[0].text} Run `edgenir check`.", err=True)
    if replaced:
        click.echo(printable(f"The replaced file is now {replaced}."), err=True)
    if names := _named(settings.put_back):
        click.echo(f"The backup also gave this data folder: {names}.", err=True)
    if names := _named(settings.passed_over):
        click.echo(f"These differ in the backup, and stay as they are here: {names}.", err=True)


def _named(files: list[str]) -> str:
    return ", ".join(name.removesuffix(".json") for name in files if name.endswith(".json"))


def _report_verification(store: Records, head: str, output_format: str) -> None:
    from edgenir.cli.report import print_report

    with progress_bar() as progress:
        found = chain.verify(
            store, head, lambda done: progress("Verifying", done, store.last_number())
        )
    sound = [f"The chain of {counted(found.records)} is sound.", f"Head: {found.head}"]
    if not found.records:  # a lost file must not be called sound
        sound = [f"There are no records in {store.database.path}."]
    text = "\n".join(map(printable, [*(found.problems or sound), *found.notes]))
    print_report(found._asdict(), output_format, lambda: click.echo(text))
    if found.problems:
        sys.exit(1)
