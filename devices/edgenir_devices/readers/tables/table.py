"""Reads a table as spectra, or as plain named columns."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import TypeAlias

from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import (
    SAMPLE_NAMES,
    decimal_mark,
    distinct_names,
    find_column,
    is_number,
    is_remark,
    split_quantity,
    unit_of_cells,
)
from edgenir_devices.readers.cuts import looks_cut
from edgenir_devices.readers.source import COPY_AGAIN
from edgenir_devices.readers.tables.alignment import QUOTE_DELIMITERS, check_alignment
from edgenir_devices.readers.tables.grid import Grid
from edgenir_devices.readers.tables.layout import InColumns, InRows
from edgenir_devices.readers.tables.numbers import table_width, used_width
from edgenir_devices.spectra import Spectra
from edgenir_devices.units import is_unit, split_unit, unit_key

Columns: TypeAlias = dict[str, list[str]]

MAX_CELLS = 20_000_000
_ROWS_FOR_HEADER = 40


def read_spectra(
    grid: Grid, layout: InRows | InColumns, description: str = ""
) -> Iterator[Spectra]:
    """Yield a table's spectra. `description` is text elsewhere that may name the signal."""
    if isinstance(layout, InRows):
        from edgenir_devices.readers.tables.rows import RowTable

        yield from RowTable(grid, layout, description)
    else:
        from edgenir_devices.readers.tables.columns import read_in_columns

        yield read_in_columns(grid, layout)


def named_columns(grid: Grid) -> Columns:
    """Return a plain table's text by column. A unit in a row or in the cells joins the name."""
    start = _find_header(grid)
    check_alignment(grid, start, start + 1)
    width, _ = table_width(grid, grid.cells(start), start + 1)
    header = (grid.cells(start) + [""] * width)[:width]
    by_line: dict[int, list[str]] = {}
    for line, text in grid.rows(start + 1):
        cells = grid.split(text)
        if used_width(cells) > width:
            raise InputError(
                f"Line {line} has {used_width(cells)} cells, and the header has {width}. "
                + QUOTE_DELIMITERS
            )
        if len(by_line) * width > MAX_CELLS:
            raise InputError(f"A table of named columns may fill {MAX_CELLS:,} cells at most.")
        if cells[:width] != header and not is_remark(cells):
            by_line[line] = cells
    if grid.delimiter == "," and grid.source.decimal != ".":
        _check_decimal_commas(grid.cells(start), by_line)
    if grid.unterminated_line in by_line:
        _check_last_row(grid.unterminated_line, list(by_line.values()))
    rows = [(cells + [""] * width)[:width] for cells in by_line.values()]
    units = rows.pop(0) if len(rows) > 1 and _gives_units(rows[0]) else [""] * width
    grid.decimal = grid.source.decimal or decimal_mark(chain(*rows), grid.delimiter)
    id_column = find_column(header, *SAMPLE_NAMES)
    columns = {}
    for position, name in enumerate(header):
        cells = [row[position] for row in rows]
        if name != id_column:
            header[position], cells = _with_unit(name, units[position].strip("()[] -"), cells)
            cells = grid.tidy(cells)
        if name or any(cells):
            columns[position] = cells
    return dict(zip(distinct_names(header, columns), columns.values(), strict=True))


def _find_header(grid: Grid) -> int:
    """Return the first row that fills most of the table's width; titles are narrower."""
    probed = [grid.cells(index) for index in grid.following(0, _ROWS_FOR_HEADER)]
    if len(probed) < 2:
        raise InputError("A table needs a header, and rows below it.")
    filled = [sum(map(bool, cells)) for cells in probed]
    usual = sorted(filled)[len(filled) // 2]
    starts = [
        index
        for index, cells in enumerate(probed)
        if filled[index] + (not cells[0]) >= usual and not cells[0].endswith(":")
    ]
    with_id = [index for index in starts if find_column(probed[index], *SAMPLE_NAMES[:3])]
    if with_id:
        return with_id[0]
    start = (starts or [0])[0]
    # Rows with surplus cells make their header look like a title.
    while start and any(map(is_number, probed[start])) and filled[start - 1] * 2 >= usual:
        start -= 1
    return start


def _check_last_row(line: int, rows: list[list[str]]) -> None:
    """Refuse a last row, with no line end, that is shorter than the others show it should be."""
    *others, last = rows
    is_short = len(others) > 1 and len(last) < min(map(len, others))
    if is_short or (last[-1] and looks_cut(["".join(row[len(last) - 1 :][:1]) for row in rows])):
        raise InputError(
            f"Line {line} seems cut, at {last[-1][:40]!r}. {COPY_AGAIN} If the line is whole, end "
            "it with Enter."
        )


def _gives_units(cells: list[str]) -> bool:
    """Return whether the row below the header holds units, and so is no sample."""
    first, *others = (cell.strip("()[] -") for cell in cells)
    is_nameless = not first or is_unit(first) or re.fullmatch(r"units?:?|einheit", first.lower())
    is_bracketed = any(cell.startswith(("(", "[")) for cell in cells[1:])
    has_units = is_bracketed or any(map(is_unit, others))
    return bool(is_nameless) and has_units and not any(map(is_number, others))


def _with_unit(name: str, unit: str, cells: list[str]) -> tuple[str, list[str]]:
    """Move a column's unit into its name. Cells in another unit stay, for `to_floats` to refuse."""
    stated = split_unit(name)[1]
    if unit and stated and is_unit(stated) and unit_key(stated) != unit_key(unit):
        raise InputError(f"The column {name!r} has the unit {unit!r} below it. Keep one unit.")
    name = f"{name} ({unit})" if unit and not (stated and is_unit(stated)) else name
    if shared := unit_of_cells(cells, name):
        name = name if is_unit(split_unit(name)[1] or "") else f"{name} ({shared})"
        cells = [split_quantity(cell)[0] for cell in cells]
    return name, cells


def _check_decimal_commas(header: list[str], rows: dict[int, list[str]]) -> None:
    """Refuse a row whose shape shows that a decimal comma, as in 1,5, split a number."""
    with_decimals = [
        len(cells)
        for cells in rows.values()
        if any(("." in cell or "," in cell) and is_number(cell) for cell in cells)
    ]
    is_ragged = any(len(cells) != len(header) for cells in rows.values())
    longest, id_column = max(with_decimals, default=0), find_column(header, *SAMPLE_NAMES)
    for line, cells in rows.items():
        is_misshapen = len(cells) > longest if longest else is_ragged
        headed = zip([*header, ""], cells, strict=False)
        for (name, whole), (next_name, fraction) in pairwise(headed):
            may_be_split = name and name != id_column and (is_misshapen or not next_name)
            if may_be_split and re.fullmatch(r"[+-]?\d+,\d+", f"{whole},{fraction}"):
                raise InputError(
                    f"Line {line} has {whole},{fraction} under {name}, which may be one number or "
                    "two cells. Write decimal points, and give each row one cell for each name."
                )
