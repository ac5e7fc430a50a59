"""Named measurements, such as a fruit's length and weight, with the unit in the name."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import SAMPLE_NAMES, find_column, plain_name, to_floats
from edgenir_devices.readers.files import read_columns
from edgenir_devices.readers.options import AnyPath, ReadOptions
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import select_rows
from edgenir_devices.units import UNITS, parse_units, split_unit, unit_key


@lru_cache(maxsize=1024)
def split_name(header: str) -> tuple[str, str | None]:
    """Return a header's quantity and known unit, in a form that can be compared.

    >>> split_name("length_cm") == split_name("Length (CM)") == ("length", "cm")
    True
    """
    name, unit = split_unit(header)
    if unit and unit_key(unit) in UNITS:
        return plain_name(name), unit_key(unit)
    return plain_name(header), None


@lru_cache(maxsize=1024)
def find_feature(headers: tuple[str, ...], wanted: str) -> tuple[str, float] | None:
    """Return the header that holds `wanted`, and the factor to its unit. No unit is guessed."""
    quantity, unit = split_name(wanted)
    parts = zip(headers, map(split_name, headers), strict=True)
    named = {header: its_unit for header, (name, its_unit) in parts if name == quantity}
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


class Features:
    """Named measurements, with a row for each sample.

    Parameters
    ----------
    columns : mapping of str to sequence
        Numbers, or a table's text, for each feature. The name carries the unit, as in `length_cm`
        or `Length (cm)`. None, NaN or an empty cell means not measured.
    samples : sequence of str, optional
        Each row's sample.
    meta : mapping, optional
        Facts about the whole table, such as its file.

    Examples
    --------
    >>> fruit = Features({"Length (cm)": [14.1, 12.5], "weight_g": [452, None]}, ["A", "B"])
    >>> fruit.get("length_mm")
    array([141., 125.])
    >>> fruit[1].matrix(["length_cm", "weight_kg"])
    array([[12.5,  nan]])
    """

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

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return len(self), len(self.columns)

    def __getitem__(self, rows: Any) -> "Features":
        """Return the rows at an index, a slice, a list of indices or a mask."""
        kept = select_rows(rows, len(self))

        def pick(cells: Sequence[Any]) -> list[Any]:
            return list(map(list(cells).__getitem__, kept))  # a pandas index is not a position

        return self.replace(
            columns={name: pick(cells) for name, cells in self.columns.items()},
            samples=None if self.samples is None else pick(self.samples),
        )

    def replace(self, **changes: Any) -> "Features":
        """Return a copy with some of the constructor's arguments changed."""
        arguments: dict[str, Any] = {"columns": self.columns, "samples": self.samples}
        return Features(**{**arguments, "meta": self.meta, **changes})

    def get(self, name: str) -> Floats | None:
        """Return a feature in the unit that `name` states, or None if there is no such column."""
        found = find_feature(tuple(self.columns), name)
        if found is None:
            return None
        header, factor = found
        cells = self.columns[header]
        if any(isinstance(cell, str) for cell in cells):
            values = to_floats(["" if cell is None else str(cell) for cell in cells], header)
        else:
            values = np.array(cells, dtype=float)
        # Rounded, so that 14.1 cm and 141 mm lie on the same side of a bound.
        return values if factor == 1 else np.round(values * factor, 9)

    def matrix(self, names: Sequence[str]) -> Floats:
        """Return a row for each sample, and a column for each name. Every name must be there."""
        values = np.empty((len(self), len(names)))
        for position, name in enumerate(names):
            column = self.get(name)
            if column is None:
                known = ", ".join(list(self.columns)[:30])
                raise InputError(f"{name} is needed, and is not among: {known}.")
            values[:, position] = column
        return values


def read_features(
    path: AnyPath, units: Iterable[str] = (), **options: Unpack[ReadOptions]
) -> Features:
    """Read a CSV or Excel table. `units` are for columns that name none, like `length=cm`.

    The options are those of `read_columns`.
    """
    table, renamed = read_columns(path, **options), {}
    for name, unit in parse_units(units).items():
        header = find_column(table, name)
        if header is None or split_name(header)[1] or unit_key(unit) not in UNITS:
            raise InputError(
                f"Cannot use the unit '{name}={unit}'. Write it like length=cm, for a column that "
                f"has no unit. The units are {', '.join(UNITS)}."
            )
        renamed[header] = f"{header}_{unit_key(unit)}"
    columns = {renamed.get(header, header): cells for header, cells in table.items()}
    if len(columns) < len(table):
        raise InputError(f"With those units, two columns of {path} have one name. Keep one.")
    key = find_column(table, *SAMPLE_NAMES, "file")
    return Features(columns, table[key] if key else None, {"file": Path(path).name})
