"""Which columns beside an axis are spectra, and which are the same scan in another form."""

import re
from typing import NamedTuple

import numpy as np

from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import find_column, is_number, plain_name
from edgenir_devices.readers.tables.down import PROBED_ROWS, Down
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
_REFERENCE = r"(reference|ref|white)(signal|intensity|counts)?"
_NO_SPECTRUM = (
    r"index|pixels?|unnamed\d+|(system|detector)?temp(erature)?[cf]?|humidity|time(stamp)?"
)


class Roles(NamedTuple):
    values: list[int]
    signal: str
    are_samples: bool  # whether the headers over `values` name samples
    reference: int | None = None


def find_roles(grid: Grid, layout: Down, header: list[str]) -> Roles:
    rows = grid.following(layout.first, PROBED_ROWS)
    names = {
        position: plain_name(re.sub(r"[(\[].*", "", name))
        for position, name in enumerate(header)
        if position != layout.column and not names_axis(name)
    }

    def words(position: int) -> str:
        return " ".join(grid.cell(index, position) for index in range(layout.header, layout.first))

    def has_numbers(position: int) -> bool:
        return any(is_number(grid.cell(index, position)) for index in rows)

    references = [at for at, name in names.items() if re.fullmatch(_REFERENCE, name)]
    for quantity in (*_QUANTITIES, "sample") if references else _QUANTITIES:
        if values := [at for at, name in names.items() if re.fullmatch(quantity, name)]:
            values = [at for at in values if names[at] == names[values[0]]]
            values = [at for at in values if words(at) == words(values[0])]
            reference = references[0] if references and len(values) == 1 else None
            return Roles(values, signal_in(words(values[0])), False, reference)

    values = [
        at
        for at, name in names.items()
        if at > layout.column
        and not re.fullmatch(_NO_SPECTRUM, name)
        and (has_numbers(at) or (name and not any(grid.cell(index, at) for index in rows)))
    ]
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
    return Roles(values, signal, any(header[at] for at in values) and not one_quantity)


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
