"""How a target did on held-out samples, for every report that shows it."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from edgenir.formatting import wording
from edgenir.formatting.report import Block, Plot, Table, shown
from edgenir.modelfile.facts import Metrics
from edgenir.modelfile.manifest import Target, target_columns
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.targets import HeldOut
from edgenir_devices.signals import Floats
from edgenir_models.reports import calibration_plots as plots

_LARGEST_ERRORS = 5


def over_folds(metrics: Metrics, name: str) -> str | None:
    spread = metrics.get("over_folds", {}).get(name)
    return f"{shown(spread['low'])} to {shown(spread['high'])}" if spread else None


def prediction_blocks(
    target: Target, held_out: HeldOut, position: int, largest: bool = True
) -> Iterator[Block]:
    """Lay out a number's plots and, with `largest`, a table of its largest errors."""
    if target.classes or not len(held_out.data):
        return
    predicted = held_out.outputs[:, target_columns(held_out.data.targets)[position].start]
    answered = np.flatnonzero(np.isfinite(predicted))
    data, predicted = held_out.data[answered], predicted[answered]
    reference = data.references[:, position]
    points: dict[str, Any] = {"target": target, "reference": reference, "predicted": predicted}
    names = [data.name_of(row) for row in range(len(data))]
    band = " The band is the 95 % interval." if target.interval else ""
    limit = " Dashes mark the limit." if target.limit else ""
    yield Plot(
        partial(plots.predictions, **points),
        "Predicted against reference",
        f"A dot is a held-out scan.{band}{limit}",
    )
    yield Plot(
        partial(plots.residuals, **points, names=names),
        "Residuals",
        "A curve or a fan means that the error depends on the level.",
    )
    if largest:
        yield _largest_errors(target, data, reference, predicted)


def _largest_errors(target: Target, data: Dataset, reference: Floats, predicted: Floats) -> Table:
    errors = predicted - reference
    by_size = np.argsort(-np.abs(errors))
    firsts = np.sort(np.unique(data.groups[by_size], return_index=True)[1])
    rows = [
        [data.name_of(row)]
        + [wording.number(each[row], target) for each in (reference, predicted, errors)]
        for row in by_size[firsts[:_LARGEST_ERRORS]]
    ]
    caption = "The samples with the largest errors. Check their reference values and scans first."
    return Table(["Sample", "Reference", "Predicted", "Error"], rows, caption=caption)
