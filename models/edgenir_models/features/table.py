"""Fruit with their features and grades, and the physical fruit that each row is of."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgenir_converters.building.dataset import MAX_CLASSES, Notify
from edgenir_converters.building.samples import Indices, count_samples
from edgenir_devices.errors import InputError
from edgenir_devices.features import Features, split_name
from edgenir_devices.readers import find_column
from edgenir_devices.readers.cells import (
    SAMPLE_NAMES,
    distinct_labels,
    is_number,
    is_unknown,
    label_key,
)
from edgenir_devices.signals import Floats

MIN_OF_A_GRADE = 8
MAX_FEATURES = 100
MAX_ROWS = 20_000

_NOT_OF_THE_FRUIT = (*SAMPLE_NAMES, "file", "frames", "record")
_GRADES_ONLY = "A table without spectra trains grades only: a quantity takes spectra."


@dataclass(frozen=True)
class GradedTable:
    """`labels` are positions in `grades`."""

    names: tuple[str, ...]
    grades: tuple[str, ...]
    values: Floats
    labels: Indices
    groups: Indices

    def __getitem__(self, rows: Indices) -> "GradedTable":
        return replace(
            self, values=self.values[rows], labels=self.labels[rows], groups=self.groups[rows]
        )


def read_graded(
    table: Features,
    target: str,
    features: Sequence[str] = (),
    group: str | None = None,
    notify: Notify = lambda _: None,
) -> GradedTable:
    """Rows that lack a feature or a grade are left out and counted."""
    if len(table) > MAX_ROWS:
        raise InputError(f"The table has {len(table):,} rows, and {MAX_ROWS:,} are allowed.")
    if not features:
        features = _measured_columns(table, _header(table, target), group)
        notify(f"Grading from {', '.join(features) or 'no column'}. --features chooses others.")
    names = tuple(_header(table, name) for name in features)
    if not 0 < len({*names} - {_header(table, target)}) == len(names) <= MAX_FEATURES:
        raise InputError(f"Name 1 to {MAX_FEATURES} features, each once, and not the target.")
    values = table.matrix(names)
    cells = [str(cell).strip() for cell in table.columns[_header(table, target)]]
    graded = np.array([not is_unknown(cell) for cell in cells], dtype=bool)
    complete = graded & np.isfinite(values).all(axis=1)
    if not complete.all():
        notify(
            f"Left out {(~complete).sum()} of {len(table)} rows that lack a feature or a grade "
            f"(first: row {complete.argmin() + 1})."
        )
    rows = np.flatnonzero(complete)
    spellings = distinct_labels([cells[row] for row in rows])
    grades = tuple(spellings.values())
    if not 2 <= len(grades) <= MAX_CLASSES:
        raise InputError(
            f"{target} has {len(grades)} grades in the complete rows, and 2 to {MAX_CLASSES} are "
            f"needed. {_GRADES_ONLY}"
        )
    labels = np.array([grades.index(spellings[label_key(cells[row])]) for row in rows])
    ids = table.columns[_header(table, group)] if group else table.samples
    data = GradedTable(names, grades, values[rows], labels, _fruit_numbers(ids, values)[rows])
    _require_enough(data)
    return data


def _measured_columns(table: Features, target: str, group: str | None) -> list[str]:
    """Those of mostly numbers, so that a slip in one is reported and does not hide it.

    A running number or a code for the grade would give the grade away, and is left out.
    """
    others, names = (target, group and _header(table, group)), []
    for header, column in table.columns.items():
        cells = [str(cell).strip() for cell in column]
        numeric = 2 * sum(map(is_number, cells)) > len(cells)
        if not numeric or header in others or find_column([header], *_NOT_OF_THE_FRUIT):
            continue
        values = table.matrix([header])[:, 0]
        steps = np.abs(np.diff(values))
        counts_rows = np.mean(steps == 1) > 0.8
        kinds = len(set(cells))
        pairs = set(zip(cells, table.columns[target], strict=True))
        codes_grade = kinds == len(pairs) == len(set(table.columns[target])) < len(cells) / 2
        if np.nanmin(values) < np.nanmax(values) and not (counts_rows or codes_grade):
            names.append(header)
    return names


def _header(table: Features, name: str) -> str:
    """`length` also finds `length_cm`, if that is the only length."""
    alike = [text for text in table.columns if (split_name(text)[0], None) == split_name(name)]
    alike = [text for text in table.columns if split_name(text) == split_name(name)] or alike
    header = find_column(table.columns, name) or (alike[0] if len(alike) == 1 else None)
    if header is None:
        known = ", ".join(list(table.columns)[:30])
        raise InputError(f"No single column is named {name!r}. There are: {known}.")
    return header


def _fruit_numbers(ids: Sequence[str] | None, values: Floats) -> Indices:
    """Rows are of one fruit if they share a name or, without one, three or more equal numbers."""
    numbers: dict[object, int] = {}
    keys = (
        (str(ids[row]).strip().casefold() if ids else "")
        or (measured.tobytes() if len(measured) >= 3 else row)
        for row, measured in enumerate(values)
    )
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _require_enough(data: GradedTable) -> None:
    for label, grade in enumerate(data.grades):
        if (count := count_samples(data.groups[data.labels == label])) < MIN_OF_A_GRADE:
            raise InputError(
                f"The grade {grade!r} has {count} fruit, and validating takes at least "
                f"{MIN_OF_A_GRADE} of each. Check its spelling, add fruit, or leave it out. "
                + _GRADES_ONLY
                * (len(data.grades) > len(data.labels) / MIN_OF_A_GRADE)
            )
    for name, values in zip(data.names, data.values.T, strict=True):
        if values.min() == values.max():
            raise InputError(f"Every fruit has the same {name}. Leave it out of the features.")
