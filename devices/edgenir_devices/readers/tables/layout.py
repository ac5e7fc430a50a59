"""Decides which way a table's spectra lie, or says why that cannot be told.

There are two layouts: the axis runs along a header row, or down a column. Each row near the top
is tried for both. If both fit, the table is refused, unless one run of numbers only counts samples.
"""

import re
from typing import Literal, NamedTuple

import numpy as np

from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import (
    SAMPLE_NAMES,
    find_column,
    is_doubtful,
    is_number,
    number,
    numbers,
)
from edgenir_devices.readers.options import stated_points
from edgenir_devices.readers.source import COPY_AGAIN, NotSpectraError
from edgenir_devices.readers.tables.grid import HEAD_ROWS, PROBED_ROWS, Grid
from edgenir_devices.readers.tables.header import (
    LOWEST_END,
    LOWEST_POINT,
    MANY_POINTS,
    MIN_POINTS,
    RowAxis,
    axis_in_row,
    channels_in_row,
    is_axis,
    is_counter,
    is_even_axis,
    is_spectral,
    leading_points,
    restates,
)
from edgenir_devices.readers.tables.numbers import used_width
from edgenir_devices.readers.tables.preamble import Preamble
from edgenir_devices.readers.words import names_axis, unit_in
from edgenir_devices.signals import Floats

_MAX_HEADER_ROWS = 30
_WIDE_ROW = 50
_MIN_STEPS_OF_ONE = 100  # a shorter run such as 1001, 1002 more likely numbers the samples
_SMOOTHER = 2  # times, by the second differences
_COUNTS = ("no", "nr", "number", "#", "index")
_CHANNEL = r"(pixel|channel)s?( ?(no|number|index))?\W*$"


class InRows(NamedTuple):
    """A spectrum in each row below the row `header`, which is -1 if there is none."""

    header: int
    points: RowAxis


class InColumns(NamedTuple):
    """An axis down `column`, from the row `first`. The rows from `header` to there describe it."""

    header: int
    first: int
    column: int

    def words(self, grid: Grid, position: int) -> str:
        """Return all that stands above a column's numbers."""
        return " ".join(grid.cell(index, position) for index in range(self.header, self.first))


@np.errstate(all="ignore")  # a cell may hold 1e308
def find_layout(grid: Grid) -> InRows | InColumns:
    """Return a table's layout. Raises NotSpectraError if it shows no sign of spectra."""
    named: set[int] = set()  # the columns with a name such as wavelength, so far
    may_be_rows = grid.source.layout in (None, "rows")
    numbered: InRows | None = None
    for index in range(len(grid.head)):
        cells = grid.cells(index)
        down = _axis_down(grid, index, named)
        across = _axis_across(grid, index, numbered) if may_be_rows else None
        if across or not _holds_data(grid, index):
            labels = cells[: min(across.positions)] if across else cells
            named.update(at for at, cell in enumerate(labels) if names_axis(cell))
        if across:
            below = grid.following(index + 1, _MAX_HEADER_ROWS if named or not cells[0] else 0)
            downs = (down, *(_axis_down(grid, row, named) for row in below))
            return _choose(grid, InRows(index, across), next(filter(None, downs), None))
        if down:
            return down
        if may_be_rows and not numbered:
            numbered = _numbered_channels(grid, index)
    if numbered:
        axis = grid.source.stated_axis(len(numbered.points.positions))
        return numbered._replace(points=numbered.points._replace(axis=axis))
    raise _no_axis(grid)


def _choose(grid: Grid, across: InRows, down: InColumns | None) -> InRows | InColumns:
    """Choose the layout, where numbers run along the header and may also run down a column."""
    points, corner = across.points, grid.cell(across.header, 0)
    if grid.source.layout:
        return across
    if down is None:
        # An even first column under an unknown name may be the axis, beside numbered samples.
        may_be_names = is_counter(points.axis) or not is_spectral(points.words)
        is_unknown = min(points.positions) and not find_column([corner], *SAMPLE_NAMES, *_COUNTS)
        column = leading_points(grid.column(across.header + 1, 0))
        may_be_axis = is_even_axis(column) and column[0] >= LOWEST_END and min(points.positions)
        beside_names = may_be_names and is_unknown
        if not (may_be_axis and (beside_names or _smoother(grid, across) == "down")):
            return across
    else:
        column = leading_points(grid.column(down.first, down.column))
        if not is_spectral(points.words) and not unit_in(points.words):
            return down  # beside names such as S101, S105
        # Steps of one may count samples, or nanometres.
        if is_counter(points.axis) and not is_counter(column):
            if points.axis.min() < LOWEST_END or _smoother(grid, across) != "across":
                return down
        elif is_counter(column) and not is_counter(points.axis):
            if column.min() < LOWEST_END or _smoother(grid, across) != "down":
                return across
        elif column.max() < LOWEST_END:
            return across
    raise InputError(
        f"The axis could run across line {grid.line(across.header)} or down column "
        f"{down.column + 1 if down else 1}. Say where the spectra are, with --layout rows or "
        "--layout columns."
    )


def _smoother(grid: Grid, across: InRows) -> Literal["across", "down"] | None:
    """Return the way in which the values below a header are plainly smoother, as spectra are."""
    positions = across.points.positions[:PROBED_ROWS]
    rows = grid.following(across.header + 1, PROBED_ROWS)
    values = np.array([_numbers(grid, row, positions) for row in rows])
    values = values[np.isfinite(values).all(axis=1)]
    if len(values) < MIN_POINTS:
        return None
    down, along = (np.median(np.abs(np.diff(values, 2, axis=way))) for way in (0, 1))
    return "down" if down * _SMOOTHER < along else "across" if along * _SMOOTHER < down else None


def _numbers(grid: Grid, index: int, positions: list[int]) -> Floats:
    return numbers(grid.cells_at(index, positions))


def _holds_data(grid: Grid, index: int) -> bool:
    """Return whether a row is mostly numbers, other than channel numbers."""
    cells = list(filter(None, grid.cells(index)))[-PROBED_ROWS:]
    if len(cells) < MIN_POINTS or cells[0].endswith(":"):
        return False
    values = numbers(cells)
    values = values[np.isfinite(values)]
    return len(values) >= max(MIN_POINTS, 0.6 * len(cells)) and not is_counter(values)


def _axis_across(grid: Grid, index: int, numbered: InRows | None) -> RowAxis | None:
    """Return the axis in a row, unless the row is a setting or one of the data."""
    cells = grid.cells(index)
    follows_data = len(grid.cells(index - 1)) == len(cells) and _holds_data(grid, index - 1)
    if follows_data or (numbered and numbered.header != index - 1):
        return None
    if not (found := axis_in_row(cells)):
        return None
    axis, below = found.axis, _numbers(grid, index + 1, found.positions)
    if restates(axis, below):
        below = _numbers(grid, index + 2, found.positions)
    # Raw counts can rise or fall throughout, but then the next row is much like them.
    is_alike = not found.words and ((below > axis / 2) & (below < axis * 2)).mean() > 0.6
    if numbered:  # the axis may stand below the channels' numbers
        is_whole = sum(map(is_number, cells)) == len(axis) == len(numbered.points.axis)
        has_rows = index + 1 < len(grid.head)
        return found if is_whole and is_even_axis(axis) and has_rows and not is_alike else None
    if grid.source.layout:
        return found
    if len(axis) < MANY_POINTS:
        rows = grid.following(index + 1, MIN_POINTS)
        fits = all(used_width(grid.cells(row)) <= len(cells) for row in rows)
        has_values = any(is_number(grid.cell(row, found.positions[-1])) for row in rows)
        first, second = number(cells[0]) or 0, number(grid.cell(index + 1, 0)) or 0
        starts_column = first >= LOWEST_POINT and 0.8 < second / first < 1.25
        if cells[0].endswith(":") or starts_column or not (fits and has_values):
            return None
    if is_alike and (is_axis(below) or not is_even_axis(axis)):
        return found if find_column(cells, *SAMPLE_NAMES) else None
    return found


def _axis_down(grid: Grid, first: int, named: set[int]) -> InColumns | None:
    """Return the axis that starts in the row `first`: in a named column, or in the leftmost."""
    filled = [at for at, cell in enumerate(grid.cells(first)) if cell]
    if len(filled) < 2 or grid.source.layout == "rows":
        return None
    is_leftmost = not any(grid.cells(first + 1)[: filled[0]])
    for column in sorted(named) + filled[:is_leftmost]:
        start = grid.cell(first, column)
        if not is_number(start) or is_number(grid.cell(first - 1, column)):
            continue
        found = InColumns(_header_above(grid, first, column), first, column)
        points = leading_points(grid.column(first, column))
        # What looks like a header may be a damaged row, with data above it.
        is_interrupted = any(
            (number(grid.cell(row, column)) or 0) >= LOWEST_POINT
            and is_number(grid.cell(row, column + 1))
            for row in range(found.header - MIN_POINTS, found.header)
        )
        if len(points) >= MIN_POINTS and not is_interrupted and _is_axis(grid, found, points):
            return found
    return None


def _is_axis(grid: Grid, down: InColumns, points: Floats) -> bool:
    """Return whether a column is an axis. Without a name, only an even run shows that it is."""
    source, start = grid.source, grid.cell(down.first, down.column)
    label = grid.cell(down.header, down.column) if down.header < down.first else ""
    runs_one_way = is_axis(points[:MANY_POINTS])
    if source.axis is not None and runs_one_way and is_counter(points):
        return bool(source.layout or re.match(_CHANNEL, label.lower()) or names_axis(label))
    if names_axis(label):
        is_melted = points.min() >= LOWEST_END and (np.diff(points) == 0).mean() > 0.4
        is_melted &= grid.cell(len(grid.head) - 1, down.column) != start
        in_range = points.min() >= LOWEST_POINT or unit_in(label) or is_doubtful(start)
        return bool((runs_one_way or is_melted) and in_range)
    if (number(start) or 0) < LOWEST_POINT:
        return runs_one_way and Preamble(grid, down.first).axis_unit == "um"
    if source.layout or not is_even_axis(points):
        return bool(source.layout) and runs_one_way
    if find_column([label], *SAMPLE_NAMES) and (points == points.round()).all():
        # These may be the samples' numbers, unless the values beside them form a curve.
        cells = [grid.cell(row, down.column + 1) for row in range(down.first, len(grid.head))]
        values = [number(cell) or 0 for cell in cells if is_number(cell)]
        if len(values) > 2 and np.abs(np.diff(values)).mean() > 0.7 * np.std(values):
            return False
    if down.header < down.first:
        channels = channels_in_row(grid.cells(down.header))
        is_long = len(grid.head) > _MIN_STEPS_OF_ONE and points[0] >= LOWEST_END
        heads_channels = channels and channels.words and is_spectral(channels.words)
        return not is_counter(points) or (is_long and not label and not heads_channels)
    above, width = grid.cells(down.first - 1), used_width(grid.cells(down.first))
    if sum(map(bool, above)) > 1 and used_width(above) == width and not above[0].endswith(":"):
        return False  # the column has some other name
    return not is_counter(points) or width - down.column <= 4


def _header_above(grid: Grid, first: int, column: int) -> int:
    """Return the row that names the columns, or `first` if there is none."""

    def heads_axis(label: str) -> bool:
        is_known = names_axis(label) or re.match(_CHANNEL, label.lower())
        return not label.endswith(":") and bool(
            is_known or not label or find_column([label], *SAMPLE_NAMES)
        )

    width = used_width(grid.cells(first - 1))
    for index in range(first - 1, max(first - _MAX_HEADER_ROWS, -1), -1):
        label, upper = grid.cell(index, column), grid.cell(index - 1, column)
        if label.endswith(":") or (label and sum(map(bool, grid.cells(index))) == 1):
            break  # a title
        if heads_axis(label):
            same_width = used_width(grid.cells(index - 1)) == used_width(grid.cells(index))
            has_two_rows = same_width and heads_axis(upper) and (upper or unit_in(label))
            return index - 1 if has_two_rows else index
    return first - 1 if grid.source.layout and width == used_width(grid.cells(first)) else first


def _numbered_channels(grid: Grid, index: int) -> InRows | None:
    """Return the spectral columns of a table with no axis: by their numbers, or by --axis alone."""
    given, cells = grid.source.axis, grid.cells(index)
    if not _holds_data(grid, index):
        found = channels_in_row(cells) if given is None else channels_in_row(cells, MANY_POINTS)
        has_values = found and np.isfinite(_numbers(grid, index + 1, found.positions)).mean() > 0.5
        return InRows(index, found) if found and has_values else None
    positions = [at for at, cell in enumerate(cells) if is_number(cell)]
    is_first = index == 0 or used_width(grid.cells(index - 1)) == used_width(cells)
    if given is None or not is_first or _holds_data(grid, index - 1):
        return None
    fits = len(stated_points(given)) == len(positions)
    return InRows(index - 1, RowAxis(positions, np.array([]), "")) if fits else None


def _no_axis(grid: Grid) -> InputError:
    """Say what is wrong with a table in which no axis was found."""
    column = [grid.cell(index, 0) for index in range(len(grid.head))]
    points = leading_points(column[1:][-PROBED_ROWS:])
    is_wide = sum(map(is_number, grid.cells(len(grid.head) - 1))) > _WIDE_ROW
    if is_even_axis(points) and (is_wide or not is_counter(points)):
        kind = NotSpectraError if find_column(column, *SAMPLE_NAMES) else InputError
        return kind(
            "Column 1 looks like an axis, but its name or an early cell is wrong. Head it with "
            "'wavelength' or 'wavenumber', or give --layout columns."
        )
    worded = axis_in_row(column)
    is_worded = worded and worded.words and (is_spectral(worded.words) or unit_in(worded.words))
    if worded and is_worded and is_even_axis(worded.axis) and not is_counter(worded.axis):
        return InputError(
            f"Column 1 has the axis with letters, as in {column[worded.positions[0]]!r}. "
            "Leave only the numbers, or put the spectra in rows."
        )
    if any(
        axis_in_row(cell.split(mark))
        for cell in column[:PROBED_ROWS]
        for mark in ",;"
        if cell.count(mark) > MANY_POINTS
    ):
        return InputError(
            "Each row is all in one cell, as when Excel expects another delimiter. Use the "
            "original file, or split the cells with Data > Text to Columns."
        )
    if (preamble := Preamble(grid, len(grid.head))).is_nirscan or preamble.instrument:
        return InputError(f"It has a scan's header, and no spectrum. {COPY_AGAIN}")
    if grid.source.axis is not None:
        return InputError(
            "No header says which columns --axis is for. Head them X1, X2 and so on, or give a "
            "point for each number in a row, like --axis 950:1650:20. Spectra in columns need "
            "a first column headed 'channel'."
        )
    advice = (
        "Head each spectral column with its wavelength in nm or its wavenumber in cm-1, put the "
        f"axis in a column headed 'wavelength' within the first {HEAD_ROWS} rows, or give --axis."
    )
    has_numbers_for_names = sum(map(is_number, grid.cells(0))) >= PROBED_ROWS
    if is_wide or has_numbers_for_names or any(re.match(_CHANNEL, c.lower()) for c in column):
        return InputError(f"No spectra were found, as the table has no axis. {advice}")
    return NotSpectraError(f"No spectra were found. {advice}")
