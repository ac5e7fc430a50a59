"""Decides which way a table lies, or says why it cannot be told."""

from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import SAMPLE_NAMES, find_column, is_number
from edgenir_devices.readers.source import NotSpectraError
from edgenir_devices.readers.tables.axis_detection import (
    LOWEST_END,
    MANY_POINTS,
    WIDE_ROW,
    is_counter,
    is_even_axis,
)
from edgenir_devices.readers.tables.column_layout import (
    PROBED_ROWS,
    SORT_BY_SAMPLE,
    Down,
    axis_down,
    probe,
)
from edgenir_devices.readers.tables.grid import HEAD_ROWS, Grid
from edgenir_devices.readers.tables.row_layout import Across, axis_across, heads_table, is_spectral
from edgenir_devices.readers.words import names_axis, unit_in


def find_layout(grid: Grid) -> Across | Down:
    named: set[int] = set()
    for index in range(len(grid.head)):
        cells = grid.cells(index)
        down = axis_down(grid, index, named)
        across = axis_across(cells, index)
        if across and not heads_table(grid, across):
            across = None
        if across is None or across.positions[0] > 0:
            labels = cells[: across.positions[0]] if across else cells
            named.update(at for at, cell in enumerate(labels) if names_axis(cell))
        if across:
            corner = cells[0]
            if not down and (not corner or named):
                down = axis_down(grid, index + 1, named)
            if down:
                return _choose(grid, across, down)
            if _numbers_samples(grid, across):
                raise _either_way(grid, across, 0)
            return across
        if down:
            return down
    raise _misplaced_axis(grid, named) or _no_axis(grid)


def _choose(grid: Grid, across: Across, down: Down) -> Across | Down:
    """Numbers run along the header and down a column: one of the two names the samples."""
    points = probe(grid, down.first, down.column)
    if not is_spectral(across.words) and not unit_in(across.words):
        return down  # names such as S101, S102
    if is_counter(points) != is_counter(across.axis):
        return across if is_counter(points) else down
    if down.first == across.header and len(across.axis) < MANY_POINTS <= len(points):
        return down
    if points.max() < LOWEST_END:
        return across
    raise _either_way(grid, across, down.column)


def _numbers_samples(grid: Grid, across: Across) -> bool:
    """Whether the header may name samples, beside an axis under a name that is not known."""
    if across.positions[0] == 0 or find_column(grid.cells(across.header)[:1], *SAMPLE_NAMES):
        return False
    if is_spectral(across.words) and not is_counter(across.axis):
        return False
    return is_even_axis(probe(grid, across.header + 1, 0))


def _either_way(grid: Grid, across: Across, column: int) -> InputError:
    return InputError(
        f"The axis could run across line {grid.line(across.header)} or down column "
        f"{column + 1}. If the spectra are in rows, head their names with sample_id. If they are "
        "in columns, head the axis with wavelength, and give the samples names with letters."
    )


def _misplaced_axis(grid: Grid, named: set[int]) -> InputError | None:
    """An axis that is plainly there, in a form that cannot be read."""
    first_column = [grid.cell(index, 0) for index in range(len(grid.head))]
    last_rows = max(len(grid.head) - PROBED_ROWS, 1)
    for column in named:
        points = probe(grid, last_rows, column)
        is_long = len(points) == PROBED_ROWS and len(grid.cells(last_rows)) > 2
        if is_long and points.min() >= LOWEST_END and len(set(points)) * 2 <= len(points):
            return InputError(SORT_BY_SAMPLE)
    worded = axis_across(first_column)
    words = worded.words if worded and is_even_axis(worded.axis) else ""
    if worded and words and (is_spectral(words) or unit_in(words)):
        return InputError(
            f"Column 1 has the axis with letters, as in {first_column[worded.positions[0]]!r}. "
            "Leave only the numbers, or put the spectra in rows."
        )
    for cell in first_column[:PROBED_ROWS]:
        if any(axis_across(cell.split(mark)) for mark in ",;" if cell.count(mark) > MANY_POINTS):
            return InputError(
                "Each row is all in one cell, as when Excel expects another separator. Use the "
                "original file, or split the cells with Data > Text to Columns."
            )
    return None


def _no_axis(grid: Grid) -> InputError:
    advice = (
        "Head each spectral column with its wavelength in nm or its wavenumber in cm-1, or put "
        f"the axis in a column headed 'wavelength', within the first {HEAD_ROWS} rows."
    )
    rows = [grid.cells(index) for index in range(len(grid.head))][-PROBED_ROWS:]
    if any(sum(map(is_number, cells)) > WIDE_ROW for cells in rows):
        return InputError(f"The table has no axis; column numbers such as X1 are not one. {advice}")
    if is_even_axis(probe(grid, max(len(grid.head) - PROBED_ROWS, 1), 0)):
        return InputError(
            f"Column 1 looks like an axis, but its name or an early cell is wrong. {advice}"
        )
    return NotSpectraError(f"No spectra were found. {advice}")
