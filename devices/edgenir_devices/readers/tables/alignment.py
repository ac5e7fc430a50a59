"""Headers that are out of line with their columns, as NumPy, R and pandas may write them."""

import re

from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import SAMPLE_NAMES, find_column, is_number, number
from edgenir_devices.readers.tables.grid import Grid
from edgenir_devices.readers.tables.header import (
    LOWEST_POINT,
    axis_in_row,
    is_counter,
    is_even_axis,
    leading_points,
)
from edgenir_devices.readers.words import names_axis

QUOTE_DELIMITERS = "Put quotes around a cell that holds the delimiter, such as a decimal comma."


def align_header(grid: Grid) -> None:
    """Put the first row in line, where the table shows how. `check_alignment` refuses the rest."""
    if len(grid.head) > 1 and (text := grid.text(0)).startswith("#"):  # from NumPy's savetxt
        cells = grid.split(text.lstrip("# "))
        fits = len(cells) == len(grid.cells(1)) and is_number(grid.cell(1, 0))
        if fits and (names_axis(cells[0]) or (len(cells) > 2 and all(map(is_number, cells)))):
            grid.rewrite(0, text.lstrip("# "))
    elif (rows := _longer_rows(grid, 0, 1)) and _lacks_first_name(grid, grid.cells(0), rows):
        grid.rewrite(0, f'""{grid.delimiter}{grid.text(0)}')


def _lacks_first_name(grid: Grid, header: list[str], rows: list[list[str]]) -> bool:
    """Return whether a header that is one cell short leaves out the column of row names."""
    across, names_samples = axis_in_row(header), find_column(header[:1], *SAMPLE_NAMES)
    may_be_decimal_commas = grid.delimiter == "," and not any("." in "".join(row) for row in rows)
    if may_be_decimal_commas and not (across or names_axis(header[0])):
        return False
    quotes = 2 * len(header)  # R's write.table quotes every name
    texts = [grid.text(index) for index in range(1, len(rows) + 1)]
    is_quoted = all(text[0] == '"' and text.count('"') <= quotes for text in texts)
    is_from_r = is_quoted and grid.text(0).count('"') == quotes > 2 and all(r[-1] for r in rows)
    if is_from_r and (not names_samples or rows[0][0].isdigit()):
        return True
    if across:
        are_named = all(cells[0] and number(cells[0]) is None for cells in rows)
        return min(across.positions) == 0 and (are_named or _has_pandas_index(rows))
    columns = leading_points(grid.column(1, 0)), leading_points(grid.column(1, 1))
    first, second = (is_even_axis(points) and not is_counter(points) for points in columns)
    if names_axis(header[0]):
        return second and not first
    may_be_title = len(header) < 2 or grid.delimiter == " " or re.search("[:#]", header[0])
    may_head_axis = not header[0] or names_samples or (number(header[0]) or 0) >= LOWEST_POINT
    return first and not (may_be_title or may_head_axis)


def _longer_rows(grid: Grid, header: int, first: int) -> list[list[str]]:
    """Return the first rows of data, if each has one cell more than the header."""
    width, rows = len(grid.cells(header)) + 1, grid.following(first, 9)
    if any(len(grid.cells(index)) != width for index in rows):
        return []
    return [grid.cells(index) for index in rows]


def _has_pandas_index(rows: list[list[str]]) -> bool:
    return len(rows) > 1 and all(cells[0] == str(at) for at, cells in enumerate(rows))


def check_alignment(grid: Grid, header: int, first: int, spills: bool = False) -> None:
    """Refuse rows of one cell more than the header, unless that is a spare delimiter."""
    rows = _longer_rows(grid, header, first)
    if rows and (spills or _has_pandas_index(rows) or any(cells[-1] for cells in rows)):
        raise InputError(
            f"From line {grid.line(first)}, the rows have one cell more than the header. Name "
            f"every column: pandas' index_label=False leaves out the first. {QUOTE_DELIMITERS}"
        )
