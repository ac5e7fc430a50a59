"""The `validate` command."""

import sys
from pathlib import Path

import click

from edgenir.cli.options import NOT_ALL_CLEAR, format_option
from edgenir.cli.report import print_report
from edgenir.formatting.terminal import print_blocks
from edgenir.model import load
from edgenir_models.cli import options
from edgenir_models.cli.output import desk_work, save_model, save_report, say


@click.command()
@options.model_argument
@options.data_argument
@click.option("--target", "targets", multiple=True, help="Score only this. Default: every target.")
@options.group_option
@options.references_option
@options.output_option(
    "If every test passes, write the model here with the scans' instrument listed.", required=False
)
@click.option("--instrument", help="With -o: the instrument's name, if the scans do not give it.")
@options.report_options("DATA.validate.html, in this folder")
@options.reader_options
@format_option
def validate(
    model_path: str,
    data: tuple[Path, ...],
    reader: options.Reader,
    targets: tuple[str, ...],
    group: str | None,
    output: Path | None,
    instrument: str | None,
    report: Path | None,
    no_report: bool,
    output_format: str,
) -> None:
    """Test a model's bias, slope and SEP on new scans with laboratory values."""
    with desk_work("Validating a model"):
        from edgenir_models.evaluation import validation
        from edgenir_models.reports.validation import blocks

        model = load(model_path)
        found = validation.validate(model, reader.for_model(model, data), targets, group=group)
    print_report(found.facts(), output_format, lambda: print_blocks(blocks(found)))
    if not no_report:
        save_report(found, report or Path(f"{data[0].resolve().stem}.validate.html"), data)
    if not found.passed:
        say("Not every test passed." + (" No model was written." if output else ""))
        sys.exit(NOT_ALL_CLEAR)
    if output:
        listed = validation.with_instrument(found, instrument)
        save_model(listed, output)
        say(f"It is for {', '.join(listed.manifest.instruments)}.")
