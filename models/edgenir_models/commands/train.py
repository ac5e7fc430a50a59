from pathlib import Path

import click

from edgenir.cli import options
from edgenir.cli.info import print_model_card
from edgenir.cli.progress import progress_bar
from edgenir_converters import cli_options
from edgenir_devices.errors import needs_extra
from edgenir_devices.readers import read


@click.command()
@click.argument("data", nargs=-1, required=True, type=click.Path(path_type=Path))
@cli_options.target_options
@click.option("--method", default="pls", show_default=True, help="pls or resnet-2d.")
@cli_options.steps_option
@click.option(
    "--epochs", type=click.IntRange(1), help="For a network. Default: by the data's size."
)
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, show_default=True)
@cli_options.model_output_option
@options.axis_unit_option
@options.signal_option
@options.format_option
def train(
    data: tuple[Path, ...],
    targets: tuple[str, ...],
    group: str | None,
    limits: tuple[str, ...],
    units: tuple[str, ...],
    method: str,
    steps: str | None,
    epochs: int | None,
    seed: int,
    output: Path,
    axis_unit: str | None,
    signal: str | None,
    output_format: str,
) -> None:
    """Train and validate a model on a table of spectra and reference values."""
    with needs_extra("train", "Training"), progress_bar() as progress:
        from edgenir_models import training

        model = training.train(
            read(data, axis_unit=axis_unit, signal=signal),
            targets,
            method=method.lower(),
            steps=steps,
            limits=limits,
            units=cli_options.units_by_target(units, targets),
            group=group,
            epochs=epochs,
            seed=seed,
            name=output.stem,
            notify=cli_options.notify,
            progress=progress,
        )
    model.save(output)
    print_model_card(model, output_format)
    cli_options.notify(f"Saved {output}")
