"""Reads a grid as spectra, or as plain named columns."""

from collections.abc import Iterator

from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import (
    SAMPLE_NAMES,
    distinct_names,
    find_column,
    is_number,
    is_remark,
    with_decimal_point,
)
from edgenir_devices.readers.source import COPY_AGAIN, NotSpectraError, Source
from edgenir_devices.readers.tables.column_layout import Down
from edgenir_devices.readers.tables.grid import Grid
from edgenir_devices.readers.tables.layout import find_layout
from edgenir_devices.readers.tables.numbers import table_width, used_width
from edgenir_devices.readers.tables.preamble import Preamble
from edgenir_devices.readers.tables.ragged_rows import (
    QUOTE_SEPARATORS,
    check_decimal_commas,
    check_in_line,
)
from edgenir_devices.readers.tables.row_layout import Across
from edgenir_devices.readers.tables.rows import RowTable
from edgenir_devices.spectra import Spectra

_PROBED_ROWS = 40


def read_text(source: Source, grid: Grid) -> Iterator[Spectra]:
    try:
        layout = find_layout(grid)
    except NotSpectraError:
        preamble = Preamble(grid, len(grid.head))
        if preamble.is_nirscan or preamble.instrument:
            raise InputError(f"It has a scan's header, and no spectrum. {COPY_AGAIN}") from None
        raise
    return read_table(source, grid, layout)


def read_table(
    source: Source, grid: Grid, layout: Across | Down, description: str = ""
) -> Iterator[Spectra]:
    if isinstance(layout, Across):
        yield from RowTable(source, grid, layout, description)
    else:
        from edgenir_devices.readers.tables.columns import read_down

        yield read_down(source, grid, layout)


def _find_header(grid: Grid) -> int:
    """The first row that fills most of the table's width; titles are narrower."""
    probed = [grid.cells(index) for index in grid.following(0, _PROBED_ROWS)]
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


def named_columns(grid: Grid) -> dict[str, list[str]]:
    start = _find_header(grid)
    check_in_line(grid, grid.cells(start), start + 1)
    width, _ = table_width(grid, grid.cells(start), start + 1)
    header = (grid.cells(start) + [""] * width)[:width]
    by_line = {}
    for line, text in grid.rows(start + 1):
        cells = grid.split(text)
        if used_width(cells) > width:
            raise InputError(
                f"Line {line} has {used_width(cells)} cells, and the header has {width}. "
                + QUOTE_SEPARATORS
            )
        if cells[:width] != header and not is_remark(cells):
            by_line[line] = cells
    if grid.separator == ",":
        check_decimal_commas(grid.cells(start), by_line)
    rows = [(cells + [""] * width)[:width] for cells in by_line.values()]
    names = distinct_names(header, range(width))
    id_column = find_column(names, *SAMPLE_NAMES)
    columns = {}
    for position, name in enumerate(names):
        cells = [row[position] for row in rows]
        if grid.decimal_mark == "," and name != id_column:
            cells = list(map(with_decimal_point, cells))
        if header[position] or any(cells):
            columns[name] = cells
    return columns
