from pathlib import Path
from typing import Any

import click

from edgenir.cli.options import format_option
from edgenir.cli.report import print_report
from edgenir.formatting.terminal import print_blocks
from edgenir.model import load
from edgenir_models.cli import options
from edgenir_models.cli.output import desk_work, save_report, say
from edgenir_models.explanation.techniques import MAX_SPECTRA, TITLES


@click.command()
@options.model_argument
@options.data_argument
@click.option(
    "--technique",
    "techniques",
    multiple=True,
    type=click.Choice(list(TITLES), case_sensitive=False),
    help="Repeat it for several. Default: all that apply.",
)
@click.option("--target", "targets", multiple=True, help="A target or class. Default: all.")
@click.option(
    "--spectra",
    "count",
    type=click.IntRange(3, MAX_SPECTRA),
    help="How many to explain. Default: 60, or fewer for a slow model.",
)
@click.option(
    "--keras",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The float network that the model was made from. Default: MODEL.keras.",
)
@options.references_option
@options.seed_option
@options.report_options("MODEL.explain.html")
@options.reader_options
@format_option
def explain(
    model_path: str,
    data: tuple[Path, ...],
    reader: options.Reader,
    report: Path | None,
    no_report: bool,
    output_format: str,
    **settings: Any,
) -> None:
    """Show which wavelengths a model's answers rest on, and what absorbs there."""
    model = load(model_path)
    with desk_work("Explaining a model") as progress:
        from edgenir_models.explanation import bands, explaining
        from edgenir_models.reports.explanation import blocks

        found = explaining.explain(model, reader.spectra(data), progress=progress, **settings)
    print_report(found.to_dict(), output_format, lambda: print_blocks(blocks(found)))
    for note in [
        *([bands.CAVEAT] if output_format == "table" else []),
        *found.alarms,
        *found.notes,
    ]:
        say(note)
    if not no_report:
        save_report(found, report or Path(model_path).with_suffix(".explain.html"))
