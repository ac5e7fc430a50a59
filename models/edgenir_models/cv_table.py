"""The table of held-out predictions, which a user cleans a data set by."""

import csv
import io
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from edgenir.inference.prediction import SCREEN_LABELS
from edgenir_converters.building.samples import Indices
from edgenir_devices.errors import InputError
from edgenir_devices.spreadsheet import csv_cell
from edgenir_devices.storage import write_atomically
from edgenir_models.calibration import Calibration
from edgenir_models.report_files import is_replaceable_table


def held_out_columns(calibration: Calibration) -> dict[str, list[Any]]:
    """Return a row for each scan that has a reference value. An empty cell is None."""
    tested = calibration.tested
    names = {
        row: each.usable.name_of(at)
        for each in tested.values()
        for at, row in enumerate(each.usable.rows.tolist())
    }
    order = sorted(names)
    columns: dict[str, list[Any]] = {"row": [row + 1 for row in order]}
    columns["sample"] = [names[row] for row in order]

    def add(header: str, rows: Indices, values: Any) -> None:
        cells = dict(zip(rows.tolist(), np.asarray(values).tolist(), strict=True))
        columns[header] = [cells.get(row) for row in order]

    for target in (target for target in calibration.model.targets if target.name in tested):
        usable, (data, outputs, _) = tested[target.name].usable, tested[target.name].held_out
        answered = np.isfinite(outputs).all(axis=1)
        rows, outputs = data.rows[answered], outputs[answered]
        reference, predicted = usable.references[:, 0], outputs[:, 0]
        if target.screen:
            labels = np.array(SCREEN_LABELS)
            reference, predicted = labels[1 * (reference == 0)], labels[1 * (predicted > 1)]
        elif target.classes:
            labels = np.array(target.classes)
            reference, predicted = labels[reference.astype(int)], labels[outputs.argmax(axis=1)]
        add(f"{target.name}_reference", usable.rows, reference)
        add(f"{target.name}_predicted", rows, predicted)
        if target.width == 1:
            add(f"{target.name}_error", rows, predicted - data.references[answered, 0])
        if fit := calibration.robust_fits.get(target.name):
            add(f"{target.name}_suspicion", usable.rows, fit.scores.round(1))
    return columns


def save_held_out(calibration: Calibration, path: str | PathLike[str]) -> None:
    """Write `held_out_columns` as CSV. It replaces an earlier such table, and no other file."""
    if not is_replaceable_table(Path(path)):
        raise InputError(f"{path} exists and is not a table of predictions, so it is left alone.")
    columns, text = held_out_columns(calibration), io.StringIO()
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    write_atomically(Path(path), text.getvalue().encode(errors="replace"))


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.8g}"
    return csv_cell(value) if isinstance(value, str) else value
