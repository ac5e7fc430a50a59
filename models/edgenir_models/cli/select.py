"""The command that chooses samples for the laboratory."""

import json
from pathlib import Path

import click

from edgenir.cli.options import format_option
from edgenir.formatting.report import Table
from edgenir.formatting.terminal import print_blocks
from edgenir.formatting.text import csv_cell
from edgenir.model import load
from edgenir.records import Records, Selection
from edgenir_models.cli import options
from edgenir_models.cli.output import desk_work


@click.command()
@click.argument("scans", nargs=-1, type=options.PATH)
@click.option("--count", type=click.IntRange(1), required=True, help="How many samples to choose.")
@click.option("--model", "model_path", metavar="MODEL", help="Choose what teaches this model most.")
@click.option(
    "--target",
    "targets",
    multiple=True,
    help="Samples with a value in this column are not chosen. Default: the model's targets.",
)
@options.group_option
@click.option("--since", metavar="DATE", help="For the records: from this local date or time.")
@click.option("--instrument", metavar="NAME", help="For the records: this instrument's scans.")
@options.reader_options
@format_option
def select(
    scans: tuple[Path, ...],
    reader: options.Reader,
    count: int,
    model_path: str | None,
    targets: tuple[str, ...],
    group: str | None,
    since: str | None,
    instrument: str | None,
    output_format: str,
) -> None:
    """Choose which samples to send to the laboratory, from SCANS or else from the records."""
    if scans and (since or instrument):
        raise click.UsageError("--since and --instrument are for the records: give no SCANS.")
    model = load(model_path) if model_path else None
    with desk_work("Selecting samples"):
        from edgenir_models.maintenance import candidates, selection

        if scans:
            spectra = reader.spectra(scans)
        else:
            wanted = Selection(
                model=model.name if model else None, since=since, instrument=instrument
            )
            with Records() as records:
                spectra = candidates.recorded_scans(records, wanted, targets)
            targets = (candidates.ANALYSED,)
        analysed = candidates.analysed_rows(spectra, targets) if targets else None
        chosen = selection.select(spectra, count, model=model, group=group, analysed=analysed)
    header = ["rank", "sample_id", "scans", "remaining"]
    rows: list[list[object]] = [
        [rank, each.sample, len(each.rows), round(each.remaining, 4)]
        for rank, each in enumerate(chosen, 1)
    ]
    if output_format == "table":
        print_blocks([Table(header, rows, text_columns=2)])
    elif output_format == "csv":
        for row in [list[object](header), *rows]:
            click.echo(",".join(csv_cell(str(cell)) for cell in row))
    else:
        for row in rows:
            click.echo(json.dumps(dict(zip(header, row, strict=True))))
