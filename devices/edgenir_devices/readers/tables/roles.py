"""Which columns beside an axis are spectra, and which are the same scan in another form."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import find_column, is_number, measurement, number, plain_name
from edgenir_devices.readers.tables.column_layout import PROBED_ROWS, Down
from edgenir_devices.readers.tables.grid import Grid
from edgenir_devices.readers.words import names_axis, signal_in
from edgenir_devices.signals import UNKNOWN, Floats

# Headers that name a quantity and not a sample, without their units. The first kind found is read.
_QUANTITIES = (
    r"absorbance|absorption|abs|log1r|log",
    r"(percent)?(reflectance|reflection|transmittance|transmission)(percent)?|kubelkamunk",
    r"yaxis.*|y|values?|spectrum|data|processed",
    r"(raw|sample)?(intensity|counts|signal)|raw",
)
_UNIT_OR_COUNT = r"[(\[].*|\.+\d+$"  # pandas and R number a repeated header: Abs, Abs.1
_REFERENCE = r"(reference|ref|white)(signal|intensity|counts)?"
_NO_SPECTRUM = (
    r"index|pixels?|unnamed\d+|(system|detector)?temp(erature)?[cf]?|humidity|time(stamp)?"
)
_KNOWN = "|".join([*_QUANTITIES, _REFERENCE, "sample|dark.*|"])


class Roles(NamedTuple):
    values: list[int]
    signal: str
    are_samples: bool  # whether the headers over `values` name samples
    reference: int | None = None
    left_out: Sequence[int] = ()  # columns of numbers that someone may have meant as samples


def find_roles(grid: Grid, layout: Down, header: list[str]) -> Roles:
    rows = grid.following(layout.first, PROBED_ROWS)
    names = {
        position: plain_name(re.sub(_UNIT_OR_COUNT, "", name))
        for position, name in enumerate(header)
        if position != layout.column and not names_axis(name)
    }

    def words(position: int) -> str:
        return " ".join(grid.cell(index, position) for index in range(layout.header, layout.first))

    def cells(position: int) -> Iterator[str]:
        return (grid.cell(index, position) for index in rows)

    def is_reading(position: int) -> bool:
        """A sample too may be called Time, but its values neither stand still nor count."""
        if not re.fullmatch(_NO_SPECTRUM, names[position]):
            return False
        numbers = [number(cell) or 0 for cell in cells(position) if is_number(cell)]
        steps = np.diff(numbers)
        return len(set(numbers)) <= len(rows) / 2 or np.allclose(steps, steps[0])

    def may_be_sample(position: int) -> bool:
        if position < layout.column or re.fullmatch(_KNOWN, names[position]):
            return False
        varies = len(set(filter(is_number, cells(position)))) > len(rows) / 2
        return varies and not is_reading(position)

    references = [at for at, name in names.items() if re.fullmatch(_REFERENCE, name)]
    for quantity in (*_QUANTITIES, "sample") if references else _QUANTITIES:
        if values := [at for at, name in names.items() if re.fullmatch(quantity, name)]:
            signal = signal_in(words(values[0]))
            others = list(filter(may_be_sample, names))
            if signal == UNKNOWN and others:
                break  # a sample's name, such as raw beside cooked
            values = [at for at in values if names[at] == names[values[0]]]
            values = [at for at in values if signal_in(words(at)) == signal]
            reference = references[0] if references and len(values) == 1 else None
            return Roles(values, signal, len({header[at] for at in values}) > 1, reference, others)

    numeric = [
        at
        for at, name in names.items()
        if at > layout.column
        and (any(map(is_number, cells(at))) or (name and all(map(_is_missing, cells(at)))))
    ]
    readings = list(filter(is_reading, numeric))
    values = [at for at in numeric if at not in readings]
    if not values:
        raise InputError("There is an axis, but no column of numbers to the right of it.")
    signals = {signal_in(words(at)) for at in values}
    if len(signals - {UNKNOWN}) > 1:
        raise InputError(
            f"The columns mix {' and '.join(sorted(signals))}. Keep one kind in a file."
        )
    signal = signals.pop() if len(signals) == 1 else UNKNOWN
    if signal == UNKNOWN:
        signal = signal_in(words(layout.column))
    is_symbol = len(names[values[0]]) == 1  # such as A or R
    one_quantity = len(values) == 1 and (
        signal != UNKNOWN or is_symbol or find_column(header, "sample_id")
    )
    are_samples = any(header[at] for at in values) and not one_quantity
    return Roles(values, signal, are_samples, left_out=readings if are_samples else ())


def _is_missing(cell: str) -> bool:
    return cell.startswith("#") or measurement(cell, ".") is not None


def one_scan_twice(values: Floats) -> int | None:
    """The absorbance among unnamed columns, if the others are only the light it came from."""
    if len(values) not in (2, 3):
        return None
    with np.errstate(all="ignore"):
        if len(values) == 2:
            ratios = [(0, values[1]), (1, values[0])]
        else:
            ratios = [(0, values[2] / values[1]), (0, values[1] / values[2]), (0, values[1])]
        for absorbance, ratio in ratios:
            if np.isclose(10 ** -values[absorbance], ratio, rtol=1e-3, atol=1e-4).mean() > 0.9:
                return absorbance
    return None
