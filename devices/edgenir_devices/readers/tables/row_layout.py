"""An axis along a header row."""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from edgenir_devices.readers.cells import is_number, number
from edgenir_devices.readers.tables.axis_detection import (
    FEWEST_POINTS,
    LOWEST_END,
    LOWEST_POINT,
    MANY_POINTS,
    WIDE_ROW,
    axis_point,
    continue_spectra,
    is_axis,
    is_counter,
    is_garbled_point,
)
from edgenir_devices.readers.tables.grid import Grid
from edgenir_devices.readers.tables.numbers import used_width
from edgenir_devices.readers.words import signal_in, unit_in
from edgenir_devices.signals import UNKNOWN, Floats

_SHORTEST_NM = 170
_STRAY_STEP = 20
_ROWS_FOR_LOST_POINT = 12
_SPECTRAL_WORDS = r"^[xarw][\W_]*$|band|wave|wl|wn|wvl|spec|spc|nir|raw|lambda|λ"
_LABEL = re.compile(r"(\D{0,40}?)(\d[\d.,' \xa0]{0,30}(?:[eE][+-]?\d+)?)(\D{0,20}|\W{0,2}cm.{1,5})")


class Across(NamedTuple):
    """A spectrum in each row below `header`."""

    header: int
    positions: list[int]
    axis: Floats
    words: str  # around each number, as in "abs_908.1 nm"
    repeats: list[int]  # further columns on the same axis, such as raw counts


def axis_across(cells: list[str], index: int = 0) -> Across | None:
    """The axis in a header row: numbers with the same words around them, that run one way."""
    groups: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for position, cell in enumerate(cells):
        if "_" in cell:  # R's janitor writes 908.1 as x908_1
            cell = re.sub(r"^(x\d+)_(?=\d+$)", r"\1.", cell)
        if label := _LABEL.fullmatch(cell):
            groups[label[1].lower(), label[3].lower()][position] = label[2].strip(" .")
    found = []
    for (before, after), labels in groups.items():
        if len(labels) < FEWEST_POINTS:
            continue
        words = f"{before} {after}".strip()
        points = _points(labels, unit_in(words) == "um")
        axis = np.array(list(points.values()))
        if points and before not in ("-", ".") and _suits(words, axis):
            found.append(Across(index, list(points), axis, words, []))
    if not found:
        return None
    most = max(len(across.axis) for across in found)
    best = min(
        (across for across in found if len(across.axis) * 2 > most),
        key=lambda across: bool(re.search("raw|ref(?!l)|dark|white|std", across.words)),
    )
    others = [across for across in found if across is not best and len(across.axis) * 2 > most]
    return best._replace(repeats=[position for across in others for position in across.positions])


def _suits(words: str, axis: Floats) -> bool:
    """Whether headers are an axis, and not names such as apple 101, apple 102."""
    if unit_in(words):
        return True
    if is_counter(axis) and axis.min() < _SHORTEST_NM:  # a detector's pixels, less the first
        return False
    return bool(axis.max() >= LOWEST_END and (is_spectral(words) or not is_counter(axis)))


def is_spectral(words: str) -> bool:
    return not words or signal_in(words) != UNKNOWN or bool(re.search(_SPECTRAL_WORDS, words))


def _points(labels: dict[int, str], micrometres: bool) -> dict[int, float]:
    # 1.102 is an absorbance, unless its row has plainly large numbers or is long and even.
    plain = any((number(cell) or 0) >= LOWEST_POINT for cell in labels.values())
    parse = axis_point if not micrometres and (plain or _long_and_even(labels)) else number
    lowest = 0 if micrometres else LOWEST_POINT
    points = {
        at: value for at, cell in labels.items() if (value := parse(cell)) and value >= lowest
    }
    if len(labels) - len(points) > min(2, len(labels) // 4):
        return {}
    for end in (0, -1):
        while _is_stray(list(points.values())[:: end or 1][:4]) and len(labels) - len(points) < 4:
            del points[list(points)[end]]
    return points if is_axis(np.array(list(points.values()))) else {}


def _long_and_even(labels: dict[int, str]) -> bool:
    if len(labels) < WIDE_ROW:
        return False
    steps = np.diff([axis_point(cell) or 0 for cell in labels.values()])
    return bool(np.abs(np.diff(steps)).max() < np.abs(steps).min())


def _is_stray(points: list[float]) -> bool:
    """Whether the first is a column named, say, 2023 that only stands beside the spectrum."""
    if len(points) < 4:
        return False
    step, *others = np.abs(np.diff(points))
    return bool(step > _STRAY_STEP * max(others) > 0)


def lost_point(grid: Grid, across: Across, first: int) -> int | None:
    """A column whose values go on with the spectra, under a header that is no name and no point."""
    header, on_axis = grid.cells(across.header), set(across.positions)
    steps = np.diff(across.axis)
    leaps = np.abs(steps) > _STRAY_STEP * np.sort(np.abs(steps))[len(steps) // 2]
    for point in np.flatnonzero(leaps[:-1] & leaps[1:] & (steps[:-1] * steps[1:] < 0)):
        return across.positions[point + 1]  # far away and straight back
    others = sorted(set(range(len(header))) - on_axis - set(across.repeats))
    within = [at for at in others if across.positions[0] < at < across.positions[-1]]
    within = [at for at in within if re.search(r"\d{3}", header[at])]
    if len(within) > len(on_axis):  # most points are written in some way that is not understood
        return within[0]
    rows = grid.following(first, _ROWS_FOR_LOST_POINT)
    for position in others:
        side = 1 if position + 1 in on_axis else -1
        if position + side not in on_axis or not is_garbled_point(header[position], across.words):
            continue
        near = [at for at in range(position + side, position + 6 * side, side) if at in on_axis]
        if continue_spectra([[grid.cell(row, at) for at in (position, *near)] for row in rows]):
            return position
    return None


def heads_table(grid: Grid, across: Across) -> bool:
    """A few numbers in a row may be a setting, such as the starts of a scan's sections."""
    if len(across.axis) >= MANY_POINTS:
        return True
    cells = grid.cells(across.header)
    if cells[0].endswith(":"):
        return False
    below = grid.following(across.header + 1, FEWEST_POINTS)
    return all(used_width(grid.cells(index)) <= len(cells) for index in below) and any(
        is_number(grid.cell(index, across.positions[-1])) for index in below
    )
