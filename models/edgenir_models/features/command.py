"""The part of `edgenir train` that runs on a table of named features."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from edgenir.cli.progress import progress_bar
from edgenir.model import Model
from edgenir_converters.cli_options import notify
from edgenir_devices.errors import InputError, needs_extra
from edgenir_devices.features import Features, read_features
from edgenir_devices.readers import NotSpectraError, iter_spectra
from edgenir_models import methods
from edgenir_models.features import DEFAULT, METHODS

_PASSED_ON = ("limits", "group", "seed")
_UNDERSTOOD = (
    *("data", "features", "targets", "units", "method", "classes"),
    *("output", "output_format", "no_report", *_PASSED_ON),
)

features_option = click.option(
    "--features",
    multiple=True,
    metavar="COLUMN,...",
    help="For a table with no spectrum: grade from these columns. Default: all that hold "
    f"measurements. The methods are then {', '.join(METHODS)}; auto is {DEFAULT}.",
)


def takes_features(given: Mapping[str, Any]) -> bool:
    """Whether these arguments of `train` name features, or one table that holds no spectrum."""
    if given["features"]:
        return True
    method, (path, *others) = given["method"].lower(), given["data"]
    if method not in ("auto", *METHODS) or others or not path.is_file():
        return False
    try:
        next(iter_spectra(path, axis_unit=given["axis_unit"], signal=given["signal"]), None)
    except InputError as error:
        return isinstance(error, NotSpectraError) or method not in methods.METHODS
    return False


def train_on_features(context: click.Context) -> Model:
    given: dict[str, Any] = context.params
    for option in context.command.params:
        name = option.name or ""
        chosen = context.get_parameter_source(name) is ParameterSource.COMMANDLINE
        if chosen and name not in _UNDERSTOOD:
            raise click.UsageError(
                f"{option.opts[0]} is for spectra, and {given['data'][0].name} is read as named "
                "features. Leave it out, or head each spectral column with its wavelength."
            )
    if len(given["data"]) != 1 or len(given["targets"]) != 1:
        raise click.UsageError("For named features, give one table and one --target.")
    table = read_features(given["data"][0], given["units"])
    with needs_extra("train", "Training"), progress_bar() as progress:
        from edgenir_models.features.training import train_grader

        method = given["method"].lower()
        return train_grader(
            table,
            given["targets"][0],
            features=_names(given["features"], table),
            method=DEFAULT if method == "auto" else method,
            name=Path(given["output"]).stem,
            notify=notify,
            progress=progress,
            **{name: given[name] for name in _PASSED_ON},
        )


def _names(features: Sequence[str], table: Features) -> list[str]:
    """`a,b` is two features, unless a column has that very name."""
    lists = ([text] if text in table.columns else text.split(",") for text in features)
    return [name.strip() for names in lists for name in names]
