"""The `transfer` command."""

from pathlib import Path

import click

from edgenir.cli.options import format_option
from edgenir.formatting.terminal import print_blocks
from edgenir_models.cli import options
from edgenir_models.cli.output import desk_work, load_parent, save_and_show, save_report


@click.command()
@options.model_argument
@click.argument("old", type=options.PATH)
@click.argument("new", type=options.PATH)
@click.option("--group", help="The column that pairs the scans. Default: the sample's name.")
@options.output_option()
@options.report_options("the new model's name, with .html")
@options.reader_options
@format_option
def transfer(
    model_path: str,
    old: Path,
    new: Path,
    reader: options.Reader,
    group: str | None,
    output: Path,
    report: Path | None,
    no_report: bool,
    output_format: str,
) -> None:
    """Move a model to another instrument. OLD and NEW hold the same samples' scans on each."""
    parent = load_parent(model_path, output)
    with desk_work("Transferring a model"):
        from edgenir_models.maintenance.transfer import evaluate_transfer
        from edgenir_models.reports.transfer import method_table

        found = evaluate_transfer(parent, reader.spectra([old]), reader.spectra([new]), group=group)
    if output_format == "table":
        print_blocks(method_table(each, f"{each.target.name}, left out") for each in found.targets)
    save_and_show(found.model, output, output_format)
    if not no_report:
        save_report(found, report or output.with_suffix(".html"), [old, new])
