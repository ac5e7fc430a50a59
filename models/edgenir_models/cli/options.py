"""Options shared by the commands that read spectra with their reference values."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from edgenir_devices.readers import join_references, read
from edgenir_devices.spectra import Spectra

_Command = TypeVar("_Command", bound=Callable[..., Any])

references_option = click.option(
    "--references",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A table of reference values, for scans that came one to a file.",
)


def fitting_options(command: _Command) -> _Command:
    for option in [
        click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, show_default=True),
        click.option("--augment", help="For a network: how to vary its training spectra."),
        click.option(
            "--epochs", type=click.IntRange(1), help="For a network. Default: by the data's size."
        ),
        click.option(
            "--candidates",
            type=click.IntRange(1),
            help="Try this many, however long it takes. The model's own count reproduces it.",
        ),
        click.option(
            "--budget",
            type=click.FloatRange(0, min_open=True),
            help="Seconds for a search. Default: 60 for auto and ann.",
        ),
        click.option(
            "--split",
            help="How to hold samples out: kfold[:K], kennard-stone[:SHARE], "
            "within-level[:SHARE], column:NAME or batch:NAME.",
        ),
        click.option("--classes", is_flag=True, help="Read numbers as class labels."),
    ]:
        command = option(command)
    return command


def read_labelled(
    data: Sequence[Path], references: Path | None, axis_unit: str | None, signal: str | None
) -> Spectra:
    spectra = read(data, axis_unit=axis_unit, signal=signal)
    return join_references(spectra, references) if references else spectra
