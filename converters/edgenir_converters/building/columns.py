"""Reads reference values, classes and sample names from a table's columns."""

import re
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from edgenir.modelfile.manifest import Target
from edgenir_devices.errors import InputError
from edgenir_devices.features import Features
from edgenir_devices.readers.cells import (
    distinct_labels,
    find_column,
    is_missing_label,
    label_key,
    reference_values,
    unit_of_cells,
)
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra
from edgenir_devices.units import UNITS, split_unit, unit_key

Table: TypeAlias = Spectra | Features

MAX_CLASSES = 100
_NUMBER_LIKE = re.compile(r"[-+<>≤≥\s]*[\d.,][\d.,eE+\-\s]*(%|ppm|\w+/\w+)?")


def column_header(table: Table, name: str) -> str:
    """Return the header that `name` means, in any letter case and with or without its unit."""
    if header := find_column(table.columns, name):
        return header
    matches = [text for text in table.columns if find_column([split_unit(text)[0]], name)]
    if len(matches) != 1:
        problem = "More than one column is" if matches else "No column is"
        known = ", ".join(list(table.columns)[:30]) or "none"
        besides = "Besides the spectrum, there" if isinstance(table, Spectra) else "There"
        raise InputError(f"{problem} named {name!r}. {besides} are: {known}.")
    return matches[0]


def cells_of(table: Table, name: str) -> list[str]:
    """Return a column's cells as text, without the spaces around them."""
    return [str(cell).strip() for cell in table.columns[column_header(table, name)]]


def sample_names(table: Table, group: str | None = None) -> Sequence[str]:
    """Return each row's physical sample, or nothing if the rows have no names."""
    group = group or find_column(table.columns, "sample_id")
    return cells_of(table, group) if group else table.samples or ()


def row_name(table: Table, row: int) -> str:
    return f"row {row + 1}" if table.samples is None else table.samples[row]


def target_name(name: str) -> str:
    """Drop a unit in brackets. One after an underscore is part of the name."""
    return split_unit(name)[0] if name.rstrip().endswith((")", "]")) else name.strip()


def read_target(table: Table, name: str, classes: bool) -> tuple[Target, Floats]:
    """Read a column as numbers, or as positions among its class labels. NaN is a missing value."""
    header, cells = column_header(table, name), cells_of(table, name)
    given = [cell for cell in cells if not is_missing_label(cell)]
    # One typing slip in a column of numbers must be an error, never a set of classes.
    numbers = sum(bool(_NUMBER_LIKE.fullmatch(cell)) for cell in given)
    if not classes and 2 * numbers >= len(given):
        values = reference_values(
            table.columns[header] if isinstance(table, Spectra) else cells, header
        )
        return Target(target_name(name), split_unit(header)[1] or unit_of_cells(cells)), values
    spellings = distinct_labels(given)
    if len(spellings) > MAX_CLASSES:
        raise InputError(f"{header} has {len(spellings)} classes, and the limit is {MAX_CLASSES}.")
    positions = {key: position for position, key in enumerate(spellings)}
    values = np.array([positions.get(label_key(cell), np.nan) for cell in cells], dtype=float)
    return Target(target_name(name), classes=tuple(spellings.values())), values


def with_unit(target: Target, unit: str) -> Target:
    """Give a target its unit. Brackets may hold a remark, so only two known units can disagree."""
    known = [UNITS[key] for text in (target.unit or "", unit) if (key := unit_key(text)) in UNITS]
    # A litre of food weighs about a kilogram, so g/100 ml may stand for %.
    sizes = {round(size / (1000 if kind == "mass per volume" else 1), 12) for kind, size in known}
    if len(sizes) > 1:
        raise InputError(
            f"The table has {target.name} in {target.unit}, where {unit} is wanted. "
            "Convert the column, or correct its header."
        )
    return target._replace(unit=unit)
