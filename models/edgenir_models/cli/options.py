"""Options that the desk's commands share."""

import os
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

import click

from edgenir.cli import options
from edgenir.cli.options import Decorator, together
from edgenir.model import Model
from edgenir.modelfile.manifest import FeatureInput
from edgenir_devices.features import Features, read_features
from edgenir_devices.readers import join_references, read
from edgenir_devices.spectra import Spectra
from edgenir_models.report_files import is_replaceable

PATH = click.Path(path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)


class Reader(NamedTuple):
    """Reads a command's files as its options say."""

    axis_unit: str | None
    signal: str | None
    table: dict[str, Any]
    references: Path | None

    def spectra(self, files: Sequence[Path]) -> Spectra:
        found = read(files, axis_unit=self.axis_unit, signal=self.signal, **self.table)
        return join_references(found, self.references) if self.references else found

    def features(self, files: Sequence[Path], units: Sequence[str] = ()) -> Features:
        if len(files) != 1 or self.references:
            raise click.UsageError("For named features, give one table that holds the target too.")
        return read_features(files[0], units, **self.table)

    def for_model(self, model: Model, files: Sequence[Path]) -> Spectra | Features:
        named = isinstance(model.manifest.input, FeatureInput)
        return self.features(files) if named else self.spectra(files)


def reader_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the argument `reader`, from the options that say how to read its files."""

    @wraps(command)
    def with_reader(**given: Any) -> Any:
        return command(reader=Reader(*(given.pop(name, None) for name in Reader._fields)), **given)

    return together(options.axis_unit_option, options.signal_option, options.table_options)(
        with_reader
    )


def _in_writable_folder(path: Path) -> None:
    """Checked first, so that a slip loses neither a long run nor the data that it names."""
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise click.BadParameter(f"{path.parent} is not a folder that can be written to.")


def _model_file(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    if path:
        _in_writable_folder(path)
        if path.exists() and path.stat().st_size and path.suffix.lower() != ".enir":
            raise click.BadParameter(
                f"{path} exists and is not an .enir file, so it is left alone."
            )
    return path


def _report_file(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    if path:
        _in_writable_folder(path)
        if not is_replaceable(path):
            raise click.BadParameter(
                f"{path} exists and is not an edgenir report, so it is left alone."
            )
    return path


def output_option(text: str = "The .enir file to write.", required: bool = True) -> Decorator:
    return click.option(
        "-o", "--output", required=required, type=FILE, callback=_model_file, help=text
    )


def report_options(default: str) -> Decorator:
    """Give a command the arguments `report` and `no_report`."""
    text = f"The HTML report to write. Default: {default}."
    return together(
        click.option("--report", type=FILE, callback=_report_file, help=text),
        click.option("--no-report", is_flag=True, help="Write no report."),
    )


model_argument = click.argument("model_path", metavar="MODEL")
data_argument = click.argument("data", nargs=-1, required=True, type=PATH)
group_option = click.option(
    "--group", help="The column that names physical samples. Default: sample_id."
)
references_option = click.option(
    "--references",
    type=FILE,
    help="A table of reference values, for scans that came one to a file.",
)
name_option = click.option("--name", help="The model's name. Default: that of its file.")
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**31 - 1), default=0, show_default=True
)
steps_option = click.option(
    "--steps", help="Preprocessing, such as 'snv,savgol:window=11:order=2:deriv=1', or 'raw'."
)
target_options = together(
    click.option(
        "--target", "targets", multiple=True, help="The column to predict. Repeat it for several."
    ),
    group_option,
    click.option("--limit", "limits", multiple=True, help="What passes, such as 'fat<=20'."),
    click.option("--unit", "units", multiple=True, help="'%' for every target, or 'fat=%'."),
)
fitting_options = together(
    click.option("--classes", is_flag=True, help="Read numbers as class labels."),
    click.option(
        "--features",
        multiple=True,
        metavar="COLUMN,...",
        help="For a table with no spectrum: learn from these columns. Default: all measurements.",
    ),
    click.option(
        "--split",
        help="How to hold samples out: kfold[:K], kennard-stone[:SHARE], "
        "within-level[:SHARE], column:NAME or batch:NAME.",
    ),
    click.option(
        "--components",
        "n_components",
        type=click.IntRange(1),
        help="For PLS: the number of latent variables. Default: chosen by cross-validation.",
    ),
    click.option(
        "--budget",
        type=click.FloatRange(0, min_open=True),
        help="Search for this many seconds, so that the model depends on the machine's speed. "
        "Default: the data's size decides the work.",
    ),
    click.option(
        "--candidates",
        type=click.IntRange(1),
        help="Try this many, however long it takes. The model's own count reproduces it.",
    ),
    click.option(
        "--epochs", type=click.IntRange(1), help="For a network. Default: by the data's size."
    ),
    click.option("--augment", help="For a network: how to vary its training spectra."),
    seed_option,
)
