from pathlib import Path

import click

from edgenir.cli import options
from edgenir.model import load
from edgenir_converters import cli_options
from edgenir_devices.errors import needs_extra
from edgenir_models.cli.options import read_labelled, references_option


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("data", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--slope", is_flag=True, help="Correct the slope as well as the bias.")
@click.option("--group", help="The column that names physical samples. Default: sample_id.")
@references_option
@cli_options.model_output_option
@options.axis_unit_option
@options.signal_option
@options.format_option
def adjust(
    model_path: str,
    data: tuple[Path, ...],
    slope: bool,
    group: str | None,
    references: Path | None,
    output: Path,
    axis_unit: str | None,
    signal: str | None,
    output_format: str,
) -> None:
    """Correct a model's bias from new scans with laboratory values."""
    cli_options.require_new_file(model_path, output)
    with needs_extra("train", "Adjusting a model"):
        from edgenir_models.maintenance import adjustment

    spectra = read_labelled(data, references, axis_unit, signal)
    model = adjustment.adjust(
        load(model_path), spectra, slope=slope, group=group, notify=cli_options.notify
    )
    cli_options.save_and_show(model, output, output_format)
