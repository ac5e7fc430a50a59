"""An axis down a column."""

from typing import NamedTuple

import numpy as np

from edgenir_devices.readers.cells import SAMPLE_NAMES, find_column, is_doubtful, is_number, number
from edgenir_devices.readers.tables.axis_detection import (
    FEWEST_POINTS,
    LOWEST_END,
    LOWEST_POINT,
    MANY_POINTS,
    axis_point,
    is_axis,
    is_counter,
)
from edgenir_devices.readers.tables.grid import Grid
from edgenir_devices.readers.tables.numbers import used_width
from edgenir_devices.readers.words import names_axis, unit_in
from edgenir_devices.signals import Floats

PROBED_ROWS = 24
SORT_BY_SAMPLE = "Each point of the axis fills several rows. Sort by sample, then by axis."
_MAX_HEADER_ROWS = 30


class Down(NamedTuple):
    """Spectra in columns, from row `first`. Rows from `header` up to there describe them."""

    header: int
    first: int
    column: int


def probe(grid: Grid, first: int, column: int) -> Floats:
    """The numbers with which a column starts."""
    points = []
    for index in grid.following(first, PROBED_ROWS):
        point = axis_point(grid.cell(index, column))
        if point is None:
            break
        points.append(point)
    return np.array(points)


def axis_down(grid: Grid, first: int, named: set[int]) -> Down | None:
    if first == len(grid.head) or sum(map(bool, grid.cells(first))) < 2:
        return None
    leftmost = next(at for at, cell in enumerate(grid.cells(first)) if cell)
    for column in (*sorted(named), leftmost):
        if not is_number(grid.cell(first, column)):
            continue
        points = probe(grid, first, column)
        # The column's start was tried with an earlier row.
        if not is_axis(points[:MANY_POINTS]) or (first and is_number(grid.cell(first - 1, column))):
            continue
        header = _header_above(grid, first, column)
        if _data_above(grid, header, column):
            continue
        label = grid.cell(header, column) if header < first else ""
        if names_axis(label):
            if (
                points.min() >= LOWEST_POINT
                or unit_in(label)
                or is_doubtful(grid.cell(first, column))
            ):
                return Down(header, first, column)
        elif _passes_unnamed(grid, Down(header, first, column), points):
            return Down(header, first, column)
    return None


def _data_above(grid: Grid, header: int, column: int) -> bool:
    """Whether what looks like a header or a title is a damaged row, with data above it."""
    above = range(max(header - FEWEST_POINTS, 0), header)
    return any(
        (number(grid.cell(index, column)) or 0) >= LOWEST_POINT
        and is_number(grid.cell(index, column + 1))
        for index in above
    )


def _passes_unnamed(grid: Grid, down: Down, points: Floats) -> bool:
    """Without a name, only an even run tells an axis from a column of sample numbers."""
    start = number(grid.cell(down.first, down.column)) or 0
    if len(points) < MANY_POINTS or max(start, points.min()) < LOWEST_POINT:
        return False
    steps = np.abs(np.diff(points))
    if start < LOWEST_POINT or steps.max() > 3 * steps.min() or not is_axis(points):
        return False
    if down.header < down.first:
        return not is_counter(points) or (
            not grid.cell(down.header, down.column) and start >= LOWEST_END
        )
    above = grid.cells(down.first - 1) if down.first else []
    width = used_width(grid.cells(down.first))
    if sum(map(bool, above)) > 1 and used_width(above) == width and not above[0].endswith(":"):
        return False  # the column has some other name
    return not is_counter(points) or width - down.column <= 4


def _header_above(grid: Grid, first: int, column: int) -> int:
    """The row that names the columns, or `first` if there is none."""
    for index in range(first - 1, max(first - _MAX_HEADER_ROWS, -1), -1):
        label = grid.cell(index, column)
        is_title = label and sum(map(bool, grid.cells(index))) == 1
        if is_title or label.endswith(":"):
            break
        if names_axis(label) or not label or find_column([label], *SAMPLE_NAMES):
            upper = grid.cell(index - 1, column) if index else ":"
            two_rows = names_axis(upper) or find_column([upper], *SAMPLE_NAMES) or not upper
            same_width = used_width(grid.cells(index - 1)) == used_width(grid.cells(index))
            if two_rows and same_width and not upper.endswith(":") and (upper or unit_in(label)):
                return index - 1
            return index
    return first
