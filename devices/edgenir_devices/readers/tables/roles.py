"""Tells the spectra beside an axis from readings, and from the raw channels of one scan."""

import re
from typing import NamedTuple

import numpy as np

from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import (
    SAMPLE_NAMES,
    find_column,
    is_missing_number,
    is_number,
    number,
    numbers,
    plain_name,
)
from edgenir_devices.readers.notes import log
from edgenir_devices.readers.tables.grid import Grid
from edgenir_devices.readers.tables.layout import InColumns
from edgenir_devices.readers.words import names_axis, signal_in
from edgenir_devices.signals import UNKNOWN
from edgenir_devices.units import split_unit

# Headers that name a quantity and not a sample, without their units. The first kind found is read.
_QUANTITIES = (
    r"absorbance|absorption|abs|log1r|log",
    r"(percent)?(refl(ect(ance|ion)?)?|transmi(ttance|ssion))(percent)?|kubelkamunk",
    r"yaxis.*|y|values?|spectrum|data|processed",
    r"(raw|sample)?(intensity|counts|signal)|raw",
)
_REFERENCE = r"(reference|ref|white)(signal|intensity|counts)?"
_RAW_CHANNEL = r"(?<![a-z])(dark|ref|reference|white|background|target|dn)(?![a-z])"
_READING = r"index|pixels?|unnamed\d+|(system|detector)?temp(erature)?[cf]?|humidity|time(stamp)?"
_SYMBOLS = {"a": "absorbance", "r": "reflectance", "t": "transmittance"}


class Roles(NamedTuple):
    """What the columns beside an axis hold, by their positions."""

    values: list[int]  # the columns of spectra
    signal: str
    are_samples: bool  # whether the headers over `values` name samples
    reference: tuple[int, ...] = ()


def find_roles(grid: Grid, layout: InColumns, header: list[str]) -> Roles:
    """Return the columns headed by a quantity, such as Absorbance; or else all, as samples."""
    names = {  # programs number a repeated header: Abs.1, Abs #2
        at: plain_name(split_unit(re.sub(r"(\.{1,3}|#)\d+$", "", name))[0])
        for at, name in enumerate(header)
        if at != layout.column and not names_axis(name)
    }
    signals = {at: signal_in(layout.words(grid, at)) for at in names}

    def forms_curve(at: int) -> bool:
        values = numbers(grid.column(layout.first, at))
        is_name = find_column([header[at]], *SAMPLE_NAMES) or (values == values.round()).all()
        return not is_name and len(set(values[np.isfinite(values)])) * 2 > len(values)

    # Most columns to the left of the axis describe the samples, or count the rows.
    beside = [at for at in names if at > layout.column or len(names) == 1 or forms_curve(at)]
    numeric = [at for at in beside if _holds_values(grid, layout.first, at, names[at])]

    def varies(at: int) -> bool:
        """Return whether a column varies as a spectrum does, even if it is called Time."""
        values = [number(cell) or 0 for cell in grid.column(layout.first, at) if is_number(cell)]
        counts = re.fullmatch(_READING, names[at]) and np.allclose(np.diff(values, 2), 0)
        return len(set(values)) * 2 > len(grid.column(layout.first, at)) and not counts

    is_known = re.compile("|".join([*_QUANTITIES, _REFERENCE, "sample|dark.*|"])).fullmatch
    known = {at: name for at, name in names.items() if is_known(name)}
    references = tuple(at for at, name in known.items() if re.fullmatch(_REFERENCE, name))
    for quantity in (*_QUANTITIES, "sample") if references else _QUANTITIES:
        if values := [at for at, name in known.items() if re.fullmatch(quantity, name)]:
            name, signal = names[values[0]], signals[values[0]]
            others = [at for at in numeric if at not in known and varies(at)]
            if signal == UNKNOWN and others:
                break  # a sample's name, such as raw beside cooked
            _mention(grid, [header[at] for at in others])
            values = [at for at in values if (names[at], signals[at]) == (name, signal)]
            are_samples = len({header[at] for at in values}) > 1
            return Roles(values, signal, are_samples, references[:1] if len(values) == 1 else ())

    readings = [at for at in numeric if re.fullmatch(_READING, names[at]) and not varies(at)]
    values = [at for at in numeric if at not in readings]
    _check_samples(grid, [header[at] for at in values])
    stated = {signals[at] for at in values}
    if len(stated - {UNKNOWN}) > 1:
        raise InputError(f"The columns mix {' and '.join(sorted(stated))}. Keep one kind.")
    signal = stated.pop() if len(stated) == 1 else UNKNOWN
    if signal == UNKNOWN:
        signal = signal_in(layout.words(grid, layout.column))
    if len(values) == 1:
        name = names[values[0]]
        if signal != UNKNOWN or len(name) == 1 or find_column(header, "sample_id"):
            return Roles(values, _SYMBOLS.get(name, signal) if signal == UNKNOWN else signal, False)
    _mention(grid, [header[at] for at in readings])
    return Roles(values, signal, any(header[at] for at in values))


def _holds_values(grid: Grid, first: int, column: int, name: str) -> bool:
    if is_number(grid.cell(first, column)):
        return True
    cells = grid.column(first, column)
    if any(is_number(cell.removesuffix("%")) for cell in cells):
        return True
    return bool(name) and all(cell.startswith("#") or is_missing_number(cell) for cell in cells)


def _check_samples(grid: Grid, names: list[str]) -> None:
    if not names:
        raise InputError("There is an axis, but no column of numbers to the right of it.")
    raw = [name for name in names if re.search(_RAW_CHANNEL, name.lower())]
    is_coded = {"D", "R", "S"} <= set(names) and len(names) <= 4  # dark, reference and sample
    if (is_coded or len(raw) * 3 >= len(names) > 1) and not grid.source.layout:
        raise InputError(
            f"The columns {', '.join(map(repr, names[:6]))} could be samples, or the raw channels "
            "of one scan. Head the scan's result with absorbance or reflectance, or give "
            "--layout columns if each is a sample."
        )


def _mention(grid: Grid, left_out: list[str]) -> None:
    if left_out:
        log.warning(
            "%s: left out %s. If each column is a sample, name none of them like a quantity, such "
            "as Time or Absorbance.",
            *(grid.source.name, ", ".join(map(repr, left_out))),
        )
