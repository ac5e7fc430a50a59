"""Options shared by the commands that make a model."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from edgenir.cli.info import print_model_card
from edgenir.formatting.text import printable
from edgenir.model import Model

_Command = TypeVar("_Command", bound=Callable[..., Any])


def _required_unless_screening(
    context: click.Context, parameter: click.Parameter, targets: tuple[str, ...]
) -> tuple[str, ...]:
    if not targets and context.params.get("method", "").lower() != "simca":
        raise click.MissingParameter(ctx=context, param=parameter)
    return targets


def target_options(command: _Command) -> _Command:
    for option in [
        click.option("--unit", "units", multiple=True, help="'%' for every target, or 'fat=%'."),
        click.option("--limit", "limits", multiple=True, help="What passes, such as 'fat<=20'."),
        click.option("--group", help="The column that names physical samples. Default: sample_id."),
        click.option(
            "--target",
            "targets",
            multiple=True,
            callback=_required_unless_screening,
            help="The column to predict. Repeat it for several.",
        ),
    ]:
        command = option(command)
    return command


def _safe_to_write(context: click.Context, parameter: click.Parameter, path: Path) -> Path:
    """Checked first, so that a slip loses neither a long run nor the data that it names."""
    if not os.access(path.parent, os.W_OK) or not path.parent.is_dir():
        raise click.BadParameter(f"{path.parent} is not a folder that can be written to.")
    if path.exists() and path.stat().st_size and path.suffix.lower() != ".enir":
        raise click.BadParameter(f"{path} exists and is not an .enir file, so it is left alone.")
    return path


steps_option = click.option(
    "--steps", help="Preprocessing, such as 'snv,savgol:window=11:order=2:deriv=1', or 'raw'."
)
model_output_option = click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_safe_to_write,
    help="The .enir file to write.",
)


def require_new_file(model_path: str, output: Path) -> None:
    if output.exists() and Path(model_path).exists() and output.samefile(model_path):
        raise click.UsageError("Give -o a new name: the old model cannot be made again from it.")


def units_by_target(units: Sequence[str], targets: Sequence[str]) -> dict[str, str]:
    by_target = {}
    for text in units:
        name, _, unit = text.rpartition("=")
        by_target.update(dict.fromkeys([name] if name else targets, unit))
    return by_target


def notify(message: str) -> None:
    click.echo(printable(message), err=True)


def save_and_show(model: Model, output: Path, output_format: str) -> None:
    model.save(output)
    print_model_card(model, output_format)
    notify(f"Saved {output}")
