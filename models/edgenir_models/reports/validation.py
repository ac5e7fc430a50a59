"""How a target did on held-out samples, for the reports of `train` and `compare`."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from edgenir.formatting import wording
from edgenir.modelfile.manifest import Target, target_columns
from edgenir_converters.building.dataset import Dataset, sample_names
from edgenir_converters.building.targets import HeldOut
from edgenir_devices.signals import Floats
from edgenir_models.cli.metrics import LABELS
from edgenir_models.reports import calibration_plots as plots
from edgenir_models.reports.canvas import plot
from edgenir_models.reports.page import Block, Table, shown

_MEANINGS = {
    "r2": "The share of the variance that is explained. Under 0.5 is useless.",
    "rmse": "The typical error.",
    "mae": "The mean size of the error.",
    "mape": "The same, as a share of each reference. It swells near zero.",
    "bias": "The mean error.",
    "sep": "The error that remains without the bias.",
    "slope": "Of reference on predicted. 1 is ideal.",
    "rpd": "The references' standard deviation over SEP.",
    "rer": "The references' range over SEP.",
    "accuracy": "The share of scans that are called right.",
    "balanced_accuracy": "The same, with every class counted equally.",
}
_LARGEST_ERRORS = 5


def metric_label(name: str) -> str:
    label = LABELS.get(name, name)
    return label[0].upper() + label[1:]


def over_folds(metrics: Mapping[str, Any], name: str) -> str | None:
    spread = metrics.get("over_folds", {}).get(name)
    return f"{shown(spread['low'])} to {shown(spread['high'])}" if spread else None


def metrics_table(metrics: Mapping[str, Any]) -> Table:
    rows = []
    for name in (name for name in LABELS if name in metrics):
        meaning = _MEANINGS.get(name, "")
        if name == "rpd" and metrics.get("rpd_class"):
            meaning += f" Its class: {metrics['rpd_class']}."
        mean = metrics.get("over_folds", {}).get(name, {}).get("mean")
        rows.append([metric_label(name), metrics[name], mean, over_folds(metrics, name), meaning])
    header = ["Figure", "All scans", "Mean of folds", "95 % interval", "Meaning"]
    caption = (
        f"The interval is Student's, for the mean of {metrics.get('folds')} folds, or of parts of "
        "a single test set, widened if need be to reach the figure for all scans. Folds"
        " share training samples, so it is somewhat too narrow."
    )
    return Table(header, rows, metrics=(1, 2, 3), caption=caption)


def outcomes(target: Target, held_out: HeldOut, position: int) -> Iterator[Block]:
    """The confusion matrix, or the plots and the worst samples."""
    if target.classes:
        yield _confusion(target)
        return
    predicted = held_out.outputs[:, target_columns(held_out.data.targets)[position].start]
    answered = np.flatnonzero(np.isfinite(predicted))
    data, predicted = held_out.data[answered], predicted[answered]
    reference = data.references[:, position]
    points: dict[str, Any] = {"target": target, "reference": reference, "predicted": predicted}
    band = " The band is the 95 % interval." if target.interval else ""
    limit = " Dashes mark the limit." if target.limit else ""
    yield plot(
        partial(plots.predictions, **points),
        "Predicted against reference",
        f"A dot is a held-out scan.{band}{limit}",
    )
    yield plot(
        partial(plots.residuals, **points),
        "Residuals",
        "A curve or a fan means that the error depends on the level.",
    )
    yield _largest_errors(target, data, reference, predicted)


def _confusion(target: Target) -> Table:
    columns = (target.metrics[name] for name in ("confusion", "precision", "recall", "f1"))
    rows = [
        [name, *counts, *rates]
        for name, counts, *rates in zip(target.classes, *columns, strict=True)
    ]
    header = [
        "True class",
        *(f"Called {name}" for name in target.classes),
        "Precision",
        "Recall",
        "F1",
    ]
    caption = "The confusion matrix, in held-out scans."
    return Table(header, rows, metrics=range(1, len(header)), caption=caption, diagonal=True)


def _largest_errors(target: Target, data: Dataset, reference: Floats, predicted: Floats) -> Table:
    errors = predicted - reference
    by_size = np.argsort(-np.abs(errors))
    firsts = np.sort(np.unique(data.groups[by_size], return_index=True)[1])
    names = data.spectra.samples or sample_names(data.spectra, None)
    rows = [
        [names[row] if names else None]
        + [wording.number(each[row], target) for each in (reference, predicted, errors)]
        for row in by_size[firsts[:_LARGEST_ERRORS]]
    ]
    caption = "The samples with the largest errors. Check their reference values and scans first."
    return Table(["Sample", "Reference", "Predicted", "Error"], rows, (1, 2, 3), caption=caption)
