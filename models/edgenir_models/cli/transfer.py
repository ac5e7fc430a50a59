from pathlib import Path

import click

from edgenir.cli import options
from edgenir.model import load
from edgenir_converters import cli_options
from edgenir_devices.errors import needs_extra
from edgenir_devices.readers import read


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("old", type=click.Path(path_type=Path))
@click.argument("new", type=click.Path(path_type=Path))
@click.option("--group", help="The column that pairs the scans. Default: the sample's name.")
@cli_options.model_output_option
@options.axis_unit_option
@options.signal_option
@options.format_option
def transfer(
    model_path: str,
    old: Path,
    new: Path,
    group: str | None,
    output: Path,
    axis_unit: str | None,
    signal: str | None,
    output_format: str,
) -> None:
    """Move a model to another instrument. OLD and NEW hold the same samples' scans on each."""
    cli_options.require_new_file(model_path, output)
    with needs_extra("train", "Transferring a model"):
        from edgenir_models.maintenance.transfer import transfer as move

    scans = [read(path, axis_unit=axis_unit, signal=signal) for path in (old, new)]
    model = move(load(model_path), *scans, group=group, notify=cli_options.notify)
    cli_options.save_and_show(model, output, output_format)
