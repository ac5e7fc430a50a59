"""The part of `edgenir train` that runs when it is given --features."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from edgenir.cli.progress import progress_bar
from edgenir.model import Model
from edgenir_converters.cli_options import notify
from edgenir_devices.errors import needs_extra
from edgenir_devices.features import Features
from edgenir_devices.readers import read_columns

_SHARED = ("limits", "group", "seed")
_UNDERSTOOD = ("data", "features", "targets", "units", "method", "classes", "output", *_SHARED)

features_option = click.option(
    "--features",
    multiple=True,
    metavar="COLUMN",
    help="Grade fruit from these columns, and not from a spectrum. Repeat it. The methods are "
    "then random-forest (default), knn, decision-tree, extra-trees, adaboost, gradient-boosting, "
    "xgboost, svm, bagging, boosting and stacking.",
)


def train_on_features(context: click.Context) -> Model:
    given: dict[str, Any] = context.params
    for option in context.command.params:
        name = option.name or ""
        chosen = context.get_parameter_source(name) is ParameterSource.COMMANDLINE
        if chosen and name not in (*_UNDERSTOOD, "no_report", "output_format"):
            raise click.UsageError(
                f"{option.opts[0]} is for spectra. Leave it out with --features."
            )
    if len(given["data"]) > 1 or len(given["targets"]) > 1:
        raise click.UsageError("With --features, give one table and one --target.")
    table = Features.from_table(read_columns(given["data"][0]), given["units"])
    with needs_extra("train", "Training"), progress_bar() as progress:
        from edgenir_models.features.training import DEFAULT, train_grader

        method = given["method"].lower()
        return train_grader(
            table,
            _names(given["features"], table),
            given["targets"][0],
            method=DEFAULT if method == "auto" else method,
            name=Path(given["output"]).stem,
            notify=notify,
            progress=progress,
            **{name: given[name] for name in _SHARED},
        )


def _names(features: Sequence[str], table: Features) -> list[str]:
    """`a,b` is two features, unless a column has that very name."""
    lists = ([text] if text in table.columns else text.split(",") for text in features)
    return [name.strip() for names in lists for name in names]
