"""Headers that R, pandas and NumPy write out of line with their columns."""

import re

from edgenir_devices.readers.cells import SAMPLE_NAMES, find_column, is_number, number
from edgenir_devices.readers.tables.axis_detection import LOWEST_POINT, is_even_axis
from edgenir_devices.readers.tables.column_layout import probe
from edgenir_devices.readers.tables.grid import Grid
from edgenir_devices.readers.tables.ragged_rows import has_pandas_index, longer_rows
from edgenir_devices.readers.tables.row_layout import axis_across
from edgenir_devices.readers.words import names_axis


def align_first_line(grid: Grid) -> None:
    if len(grid.head) < 2:
        return
    text = grid.text(0)
    if text.startswith("#") and _heads_rows(grid, grid.split(text.lstrip("# "))):
        grid.rewrite(0, text.lstrip("# "))
    elif _lacks_corner(grid):
        grid.rewrite(0, f'""{grid.separator}{text}')


def _heads_rows(grid: Grid, cells: list[str]) -> bool:
    """NumPy's savetxt writes the header as a comment."""
    if len(cells) != len(grid.cells(1)) or not is_number(grid.cell(1, 0)):
        return False
    return names_axis(cells[0]) or (len(cells) > 2 and all(map(is_number, cells)))


def _lacks_corner(grid: Grid) -> bool:
    header = grid.cells(0)
    if not (rows := longer_rows(grid, header, 1)):
        return False
    may_be_decimal_commas = grid.separator == "," and not any("." in "".join(row) for row in rows)
    if may_be_decimal_commas and not (axis_across(header) or names_axis(header[0])):
        return False
    return _is_from_r(grid, rows) or _is_from_pandas(grid, rows)


def _is_from_r(grid: Grid, rows: list[list[str]]) -> bool:
    """R's write.table quotes every name, and heads no column for the names of the rows."""
    header = grid.cells(0)
    if grid.text(0).count('"') != 2 * len(header) or len(header) < 2:
        return False
    if find_column(header[:1], *SAMPLE_NAMES) and not grid.cell(1, 0).isdigit():
        return False  # the names have their header, so it is the last column that has none
    return all(
        grid.text(index).startswith('"')
        and grid.text(index).count('"') <= 2 * len(header)
        and cells[-1]
        for index, cells in enumerate(rows, 1)
    )


def _is_from_pandas(grid: Grid, rows: list[list[str]]) -> bool:
    """Nor does index_label=False. With no quotes to go by, only the axis can show it."""
    header = grid.cells(0)
    if across := axis_across(header):
        are_named = all(cells[0] and number(cells[0]) is None for cells in rows)
        return across.positions[0] == 0 and (are_named or has_pandas_index(rows))
    if names_axis(header[0]):
        return is_even_axis(probe(grid, 1, 1)) and not is_even_axis(probe(grid, 1, 0))
    may_be_title = len(header) < 2 or grid.separator == " " or re.search("[:#]", header[0])
    may_head_axis = not header[0] or find_column(header[:1], *SAMPLE_NAMES)
    may_be_point = (number(header[0]) or 0) >= LOWEST_POINT
    return not (may_be_title or may_head_axis or may_be_point) and is_even_axis(probe(grid, 1, 0))
