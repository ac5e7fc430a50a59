"""Named measurements, such as a fruit's length and weight, with the unit in the name."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import SAMPLE_NAMES, find_column, plain_name, to_floats
from edgenir_devices.readers.files import AnyPath, read_columns
from edgenir_devices.signals import Floats

# Each unit's kind and size.
UNITS = {
    "mm": ("length", 1.0),
    "cm": ("length", 10.0),
    "in": ("length", 25.4),
    "g": ("mass", 1.0),
    "kg": ("mass", 1000.0),
    "oz": ("mass", 28.349523125),
    "lb": ("mass", 453.59237),
    "ml": ("volume", 1.0),
    "cm3": ("volume", 1.0),
    "l": ("volume", 1000.0),
    "mm2": ("area", 0.01),
    "cm2": ("area", 1.0),
    "share": ("share", 1.0),
    "%": ("share", 0.01),
}

_WITH_UNIT = re.compile(rf"(.+?)[\s_(\[/]+({'|'.join(UNITS)})[)\]]?")


@lru_cache(maxsize=1024)
def split_name(header: str) -> tuple[str, str | None]:
    """`length_cm` and `Length (cm)` are both length, in cm."""
    text = header.strip().casefold().replace("²", "2").replace("³", "3")
    parts = _WITH_UNIT.fullmatch(text)
    return (plain_name(parts[1]), parts[2]) if parts else (plain_name(text), None)


@lru_cache(maxsize=1024)
def find_feature(headers: tuple[str, ...], wanted: str) -> tuple[str, float] | None:
    """The header that holds `wanted`, and the factor to its unit. No unit is ever guessed."""
    quantity, unit = split_name(wanted)
    named = {header: split_name(header)[1] for header in headers if _is(header, quantity)}
    same = [(header, 1.0) for header, its in named.items() if its == unit]
    found = same or [
        (header, UNITS[its][1] / UNITS[unit][1])
        for header, its in named.items()
        if its and unit and UNITS[its][0] == UNITS[unit][0]
    ]
    if len(found) > 1:
        raise InputError(f"Both {found[0][0]!r} and {found[1][0]!r} give {wanted}. Keep one.")
    if named and not found and (unit is None or None in named.values()):
        bare = wanted if unit is None else next(name for name in named if not named[name])
        other = next(iter(named)) if unit is None else wanted
        raise InputError(
            f"{bare!r} has no unit, so it cannot stand for {other!r}. Put the unit in its "
            f"column's name, or give it like --unit '{bare}={split_name(other)[1]}'."
        )
    return found[0] if found else None


def _is(header: str, quantity: str) -> bool:
    return split_name(header)[0] == quantity


class Features:
    """A column for each feature, of numbers or of a table's text. None or NaN is not measured."""

    def __init__(
        self,
        columns: Mapping[str, Sequence[Any]],
        samples: Sequence[str] | None = None,
        meta: Mapping[str, str] = {},
    ) -> None:
        try:
            lengths = {len(cells) for cells in (*columns.values(), samples) if cells is not None}
        except TypeError as error:
            raise InputError("Give each feature as a list, with a value for each row.") from error
        if len(lengths) != 1:
            raise InputError("Give at least one feature, and the same number of values for each.")
        self.columns, self.samples, self._count = columns, samples, lengths.pop()
        self.meta = meta

    def __len__(self) -> int:
        return self._count

    def get(self, name: str) -> Floats | None:
        """In the unit that `name` states. None if there is no such column."""
        found = find_feature(tuple(self.columns), name)
        if found is None:
            return None
        header, factor = found
        cells = self.columns[header]
        if any(isinstance(cell, str) for cell in cells):
            values = to_floats([str(cell) for cell in cells], header)
        else:
            values = np.array(cells, dtype=float)
        # Rounded, so that 14.1 cm and 141 mm lie on the same side of a bound.
        return values if factor == 1 else np.round(values * factor, 9)

    def matrix(self, names: Sequence[str]) -> Floats:
        """A row for each sample. Every name must have a column."""
        values = np.empty((len(self), len(names)))
        for position, name in enumerate(names):
            column = self.get(name)
            if column is None:
                known = ", ".join(list(self.columns)[:30])
                raise InputError(f"{name} is needed, and is not among: {known}.")
            values[:, position] = column
        return values


def read_features(path: AnyPath, units: Iterable[str] = ()) -> Features:
    """A CSV or Excel table. `units` are for columns that name none, like `length=cm`."""
    table, renamed = read_columns(path), {}
    for text in units:
        name, _, unit = (part.strip() for part in text.rpartition("="))
        header = find_column(table, name)
        if header is None or split_name(header)[1] or unit.lower() not in UNITS:
            raise InputError(
                f"Cannot use the unit {text!r}. Write it like length=cm, for a column that "
                f"has no unit. The units are {', '.join(UNITS)}."
            )
        renamed[header] = f"{header}_{unit.lower()}"
    columns = {renamed.get(header, header): cells for header, cells in table.items()}
    if len(columns) < len(table):
        raise InputError(f"With those units, two columns of {path} have one name. Keep one.")
    key = find_column(table, *SAMPLE_NAMES, "file")
    return Features(columns, table[key] if key else None, {"file": Path(path).name})
