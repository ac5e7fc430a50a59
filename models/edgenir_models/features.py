"""The data set of a model of named features, such as a fruit's length, weight and defect area."""

from collections.abc import Mapping, Sequence

import numpy as np

from edgenir_converters.building.columns import cells_of, column_header
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.notices import log
from edgenir_devices.errors import InputError
from edgenir_devices.features import Features
from edgenir_devices.readers.cells import SAMPLE_NAMES, find_column, is_number

MAX_FEATURES = 100
MAX_ROWS = 20_000

_NOT_MEASUREMENTS = (*SAMPLE_NAMES, "file", "frames", "record")


def feature_dataset(
    table: Features,
    targets: Sequence[str],
    features: Sequence[str],
    group: str | None,
    units: Mapping[str, str],
    classes: bool,
    keep_partial: bool = False,
) -> Dataset:
    """Build a data set of named features. By default, every column of measurements is one."""
    if len(table) > MAX_ROWS:
        raise InputError(f"The table has {len(table):,} rows, and {MAX_ROWS:,} are allowed.")
    answers = [column_header(table, name) for name in targets]
    if not features and answers:
        features = _measured_columns(table, answers, group)
        log.warning(
            f"Learning from {', '.join(features) or 'no column'}. --features chooses others."
        )
    names = [column_header(table, name) for name in features]
    if not 0 < len({*names} - {*answers}) == len(names) <= MAX_FEATURES:
        raise InputError(f"Name 1 to {MAX_FEATURES} features, each once, and not the target.")
    data = Dataset.from_table(
        table,
        targets,
        group=group,
        units=units,
        classes=classes,
        features=names,
        keep_partial=keep_partial,
    )
    for name, values in zip(data.features, data.X.T, strict=True):
        if values.min() == values.max():
            raise InputError(f"Every fruit has the same {name}. Leave it out of the features.")
    return data


def _measured_columns(table: Features, answers: list[str], group: str | None) -> list[str]:
    """Return those of mostly numbers, so that a slip in one is reported and does not hide it.

    A running number or a code for the grade would give the grade away, and is left out.
    """
    others, names = [*answers, group and column_header(table, group)], []
    grades = cells_of(table, answers[0])
    for header in table.columns:
        cells = cells_of(table, header)
        numeric = 2 * sum(map(is_number, cells)) > len(cells)
        if not numeric or header in others or find_column([header], *_NOT_MEASUREMENTS):
            continue
        values = table.matrix([header])[:, 0]
        counts_rows = np.mean(np.abs(np.diff(values)) == 1) > 0.8
        pairs = set(zip(cells, grades, strict=True))
        codes_grade = len(set(cells)) == len(pairs) == len(set(grades)) < len(cells) / 2
        if np.nanmin(values) < np.nanmax(values) and not (counts_rows or codes_grade):
            names.append(header)
    return names
