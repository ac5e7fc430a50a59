from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgenir.cli import options
from edgenir.cli.progress import progress_bar
from edgenir.cli.report import print_report, print_table
from edgenir.model import load
from edgenir_converters.cli_options import notify
from edgenir_devices.errors import needs_extra
from edgenir_devices.readers import join_references, read
from edgenir_models.explanation.techniques import MAX_SPECTRA, TITLES
from edgenir_models.reports.saving import report_options, save_report

if TYPE_CHECKING:
    from edgenir_models.explanation.explaining import Explanation


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("data", nargs=-1, required=True, type=click.Path(path_type=Path))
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
@click.option(
    "--references",
    type=click.Path(dir_okay=False, path_type=Path),
    help="For VIP: a table of reference values, for scans that came one to a file.",
)
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, show_default=True)
@report_options("MODEL.explain.html")
@options.axis_unit_option
@options.signal_option
@options.format_option
def explain(
    model_path: str,
    data: tuple[Path, ...],
    references: Path | None,
    report: Path | None,
    no_report: bool,
    axis_unit: str | None,
    signal: str | None,
    output_format: str,
    **settings: Any,
) -> None:
    """Show which wavelengths a model's answers rest on, and what absorbs there."""
    model = load(model_path)
    spectra = read(data, axis_unit=axis_unit, signal=signal)
    with needs_extra("train", "Explaining a model"), progress_bar() as progress:
        from edgenir_models.explanation import explaining

        explanation = explaining.explain(
            model,
            join_references(spectra, references) if references else spectra,
            keras_beside=Path(model_path).with_suffix(".keras"),
            progress=progress,
            **settings,
        )
    print_report(explanation.to_dict(), output_format, lambda: _print_tables(explanation))
    for note in [*explanation.alarms, *explanation.notes]:
        notify(note)
    if not no_report:
        path = report or Path(model_path).with_suffix(".explain.html")
        save_report("explanation", path, explanation)


def _print_tables(explanation: "Explanation") -> None:
    from edgenir_models.explanation.bands import CAVEAT

    unit = explanation.spectra.axis_unit
    for explained in explanation.outputs:
        rows = [
            (
                "" if rank else TITLES[name],
                f"{band.peak:5.0f} {unit}  {band.span:^11}  {100 * band.share:3.0f} %  "
                + band.chemistry,
            )
            for name, bands in explained.bands.items()
            for rank, band in enumerate(bands)
        ]
        rows += [
            (TITLES[name], f"Does not apply. {why}") for name, why in explained.skipped.items()
        ]
        print_table(rows, title=f"{explained.output.name}: peak, band, share and chemistry")
    notify(CAVEAT)
