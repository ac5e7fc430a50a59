from pathlib import Path
from typing import Any

import click

from edgenir.cli import options
from edgenir.cli.progress import progress_bar
from edgenir.files import write_atomically
from edgenir_converters import cli_options
from edgenir_devices.errors import needs_extra
from edgenir_devices.readers import join_references, read


@click.command()
@click.argument("data", nargs=-1, required=True, type=click.Path(path_type=Path))
@cli_options.target_options
@click.option(
    "--references",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A table of reference values, for scans that came one to a file.",
)
@click.option("--method", default="pls", show_default=True, help="pls or a network's name.")
@click.option(
    "--authentic",
    metavar="COLUMN=VALUE",
    help="The authentic samples. Adds a screen to the model; with --method simca it stands alone.",
)
@click.option(
    "--adulterant",
    "adulterants",
    multiple=True,
    metavar="TARGET",
    help="A target that is an adulterant's level. Assumed if its name contains 'adulter'.",
)
@cli_options.steps_option
@click.option("--budget", type=click.FloatRange(0, min_open=True), help="Seconds for a search.")
@click.option(
    "--epochs", type=click.IntRange(1), help="For a network. Default: by the data's size."
)
@click.option("--augment", help="For a network: how to vary its training spectra.")
@click.option("--trials", type=click.IntRange(0), default=0, help="For a network: tuning trials.")
@click.option("--storage", help="Where Optuna keeps the trials, to resume or share a search.")
@click.option("--precision", help="For a network. Default: the smallest that keeps its accuracy.")
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, show_default=True)
@cli_options.model_output_option
@options.axis_unit_option
@options.signal_option
@options.format_option
def train(
    data: tuple[Path, ...],
    targets: tuple[str, ...],
    units: tuple[str, ...],
    references: Path | None,
    method: str,
    output: Path,
    axis_unit: str | None,
    signal: str | None,
    output_format: str,
    **settings: Any,
) -> None:
    """Train and validate a model on a table of spectra and reference values."""
    with needs_extra("train", "Training"), progress_bar() as progress:
        from edgenir_models import training

        spectra = read(data, axis_unit=axis_unit, signal=signal)
        trained = training.train_in_full(
            join_references(spectra, references) if references else spectra,
            targets,
            method=method.lower(),
            units=cli_options.units_by_target(units, targets),
            name=output.stem,
            notify=cli_options.notify,
            progress=progress,
            **settings,
        )
    cli_options.save_and_show(trained.model, output, output_format)
    for suffix, content in trained.attachments.items():
        beside = output.with_name(output.stem + suffix)
        write_atomically(beside, content)
        cli_options.notify(f"Saved {beside}")
