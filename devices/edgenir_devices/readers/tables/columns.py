"""Tables with the axis down a column: one scan's export, spectra side by side, or stacked."""

import re
import sys

import numpy as np
from numpy.typing import NDArray

from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import (
    SAMPLE_NAMES,
    distinct_names,
    find_column,
    is_number,
    number,
    why_unclear,
)
from edgenir_devices.readers.cuts import looks_cut
from edgenir_devices.readers.notes import log
from edgenir_devices.readers.source import COPY_AGAIN, unreadable
from edgenir_devices.readers.tables.grid import HEAD_ROWS, PROBED_ROWS, Grid
from edgenir_devices.readers.tables.header import (
    LOWEST_POINT,
    axis_point,
    continues_spectra,
    far_point,
    is_counter,
    is_even_axis,
    is_garbled_point,
    restates,
    scan_length,
)
from edgenir_devices.readers.tables.layout import InColumns
from edgenir_devices.readers.tables.numbers import Block, RowParser, table_width
from edgenir_devices.readers.tables.preamble import Preamble
from edgenir_devices.readers.tables.roles import Roles, find_roles
from edgenir_devices.readers.words import names_axis, unit_in
from edgenir_devices.signals import UNKNOWN, Floats
from edgenir_devices.spectra import Reason, Spectra

MAX_CELLS = 20_000_000

_NO_LIGHT = Reason(
    "no-light", "The white reference in this file is all zero. Take a new reference and scan again."
)


@np.errstate(all="ignore")  # a cell may hold 1e308
def read_in_columns(grid: Grid, layout: InColumns) -> Spectra:
    """Read a table whose axis runs down a column. A column that is left out is named."""
    source, preamble = grid.source, Preamble(grid, layout.header)
    header = _header(grid, layout)
    roles = find_roles(grid, layout, header)
    _check_rows_above(grid, layout, header, roles)
    unit = unit_in(layout.words(grid, layout.column)) or preamble.axis_unit
    parser = RowParser(grid, header, layout.first, [layout.column, *roles.values, *roles.reference])
    rows = next(grid.batches(layout.first, sys.maxsize, MAX_CELLS // parser.width + 1))
    if len(rows.texts) * parser.width > MAX_CELLS:
        raise InputError(f"Spectra in columns may fill {MAX_CELLS:,} cells. Put them in rows.")
    block = parser.parse(rows)
    place = {position: at for at, position in enumerate(parser.positions)}
    axis, body, trailer = _axis(grid, block, layout.column, place[layout.column], unit)
    preamble.check_whole(len(axis), trailer)
    labels = {at: [cells[row] for row in body.tolist()] for at, cells in block.labels.items()}
    table = block.values[body].T
    positions = _without_axes(header, axis, {at: table[place[at]] for at in roles.values}, labels)
    signal = preamble.signal if roles.signal == UNKNOWN else roles.signal
    absorbance = None if any(header) else _absorbance_among(table[[place[at] for at in positions]])
    if absorbance is not None:
        positions, signal = [positions[absorbance]], "absorbance"

    points = len(axis) if preamble.is_nirscan else scan_length(axis)  # its sections may overlap
    scans = len(axis) // points
    if scans > 1 and len(positions) > 1 and roles.are_samples:
        raise InputError("The axis repeats. Head the column of values with 'value'.")
    values = np.ascontiguousarray(table[[place[at] for at in positions]]).reshape(-1, points)
    faults = {}
    for point, row in enumerate(body.tolist() if block.unclear else ()):
        for at, cell in block.unclear.get(row, {}).items():
            if parser.positions[at] in positions:
                cause = f"Line {rows.lines[row]} holds {cell[:40]!r}, {why_unclear(cell)}."
                spectrum = positions.index(parser.positions[at]) * scans + point // points
                faults[spectrum] = unreadable(cause)
    for at in roles.reference:
        is_dark = ~np.nan_to_num(table[place[at]]).reshape(-1, points).any(axis=1)
        faults |= dict.fromkeys(np.flatnonzero(is_dark).tolist(), _NO_LIGHT)

    columns = _described_columns(grid, layout, positions) if scans == 1 else {}
    if len(positions) == 1:
        columns |= _constant_columns(grid, header, labels, points)
    samples = columns.get(find_column(columns, *SAMPLE_NAMES) or "", [""])
    if roles.are_samples and scans == 1:
        samples = [header[at] or source.row_name(row) for row, at in enumerate(positions)]
    return source.spectra(
        axis[:points] if source.axis is None else source.stated_axis(points),
        values,
        unit if source.axis is None else None,
        signal,
        samples=samples if all(samples) else None,
        instrument=preamble.instrument,
        instruments=columns.get(find_column(columns, "instrument") or ""),
        columns=columns,
        meta=preamble.meta(),
        faults=faults,
    )


def _header(grid: Grid, layout: InColumns) -> list[str]:
    """Return a name, perhaps empty, for each column in use."""
    header = grid.cells(layout.header)
    width, _ = table_width(grid, header, layout.first)
    if width <= layout.column:
        line = grid.line(layout.header)
        raise InputError(f"Line {line} has fewer cells than the rows below it. {COPY_AGAIN}")
    if layout.header < layout.first:
        return (header + [""] * width)[:width]
    rows = [grid.cells(index) for index in grid.following(layout.first, PROBED_ROWS)]
    if grid.delimiter == "," and width in (3, 4) and not any("." in "".join(row) for row in rows):
        # Rows such as 901,5,0,031 are two numbers each.
        whole_parts = {tuple(row[-2:-1]) for row in rows}
        if len(whole_parts) <= 3 or any(re.match(r"0\d", row[-1]) for row in rows):
            raise InputError("Commas seem to mark both cells and decimals. Export with semicolons.")
    return [""] * width


def _check_rows_above(grid: Grid, layout: InColumns, header: list[str], roles: Roles) -> None:
    """Refuse a header's row that is really the first point, damaged."""
    for index in range(layout.header + 1, layout.first):
        if re.match(r"\d", label := grid.cell(index, layout.column)):
            raise _broken_axis(grid.line(index), label)
    label, rows = grid.cell(layout.first - 1, layout.column), grid.following(layout.first - 1, 6)
    runs = ([grid.cell(row, at) for row in rows] for at in roles.values[:PROBED_ROWS])
    is_header = not label and (
        grid.source.layout
        or is_counter(np.array([number(header[at]) or 0.5 for at in roles.values]))
    )
    if layout.first and not is_header and is_garbled_point(label) and continues_spectra(runs):
        raise _broken_axis(grid.line(layout.first - 1), label)
    if not header[layout.column] and re.fullmatch(r"-?\d+[.,]\d{4,}", header[-1]):
        raise _broken_axis(grid.line(layout.header), "")


def _axis(
    grid: Grid, block: Block, column: int, place: int, unit: str | None
) -> tuple[Floats, NDArray[np.intp], str]:
    """Return the axis, the rows that hold its points, and the first line of text below them."""
    axis = block.values[:, place].copy()
    parse = number if unit == "um" or grid.source.axis is not None else axis_point
    end, trailer = len(axis), ""
    for row in np.flatnonzero(~(axis >= LOWEST_POINT)).tolist():
        line, text = block.lines[row], block.texts[row]
        cells = grid.split(text)
        label = "".join(cells[column : column + 1])
        if (point := parse(label)) is not None and row in block.ragged:
            width = block.values.shape[1] + len(block.labels)
            raise InputError(f"Line {line} has {len(cells)} cells, not {width}. {COPY_AGAIN}")
        has_values = np.isfinite(block.values[row]).any()
        if point is not None and np.isfinite(point):
            axis[row] = point
        elif re.match(r"\d", label) or (has_values and is_garbled_point(label)):
            raise _broken_axis(line, label)
        elif not text.startswith(("#", ";")):
            end, trailer = min(end, row), trailer or text
            if has_values:
                log.warning("%s: left out line %d, below the data.", grid.source.name, line)
    body = np.flatnonzero(~np.isnan(axis))
    if body[-1] > end:
        raise InputError(
            f"The data stop at {trailer.strip()[:40]!r} and go on at line "
            f"{block.lines[body[body > end][0]]}. Keep one table in a file, "
            "with a number in every row of its axis."
        )
    _check_last_number(grid, block, body)
    if axis[body[0]] > axis[body[-1]] and f"{axis[body[0]]:.10g}" < f"{axis[body[1]]:.10g}":
        texts = [f"{point:.10g}" for point in axis[body]]
        if texts == sorted(set(texts)):  # as text, 1000 comes before 998
            body = body[np.argsort(axis[body])]
    if (far := far_point(axis[body])) is not None:
        raise _broken_axis(block.lines[body[far]], f"{axis[body[far]]:g}")
    return axis[body], body, trailer


def _check_last_number(grid: Grid, block: Block, body: NDArray[np.intp]) -> None:
    """Refuse a table that ends in the middle of a number."""
    if (line := block.lines[body[-1]]) != grid.unterminated_line:
        return
    last = [block.texts[row].rpartition(grid.delimiter)[2] for row in body[-HEAD_ROWS:]]
    if looks_cut(last):
        raise InputError(f"Line {line} seems cut in its last number, {last[-1]!r}. {COPY_AGAIN}")


def _broken_axis(line: int, cell: str) -> InputError:
    return InputError(f"Line {line} has {cell[:40]!r} where the axis needs a point. {COPY_AGAIN}")


def _without_axes(
    header: list[str], axis: Floats, values: dict[int, Floats], labels: dict[int, list[str]]
) -> list[int]:
    """Return the columns that do not repeat the axis, in any unit. Refuses a different axis."""
    named = {
        at: np.array([axis_point(cell) or 0 for cell in cells])
        for at, cells in labels.items()
        if names_axis(header[at]) and is_number(cells[0]) and len(set(cells)) > 1
    }
    kept = []
    for at, other in (values | named).items():
        if len(values) + len(named) == 1:
            return [at]
        is_near = 0.5 < other[0] / (axis[0] or 1) < 2
        is_shifted = is_near and np.abs(other - axis).max() > 1e-5 * axis.max()
        if restates(axis, other) and not is_shifted:
            continue
        is_straight = is_near and is_even_axis(other) and np.corrcoef(axis, other)[0, 1] > 0.9999
        if at in named or is_straight:
            raise InputError(
                f"Column {at + 1} is another axis. Give each axis its own file, or rename the "
                "column if it is a sample."
            )
        kept.append(at)
    if not kept:
        raise InputError("Every column repeats the axis, and none holds a spectrum.")
    return kept


def _absorbance_among(values: Floats) -> int | None:
    """Return which of some unnamed columns is absorbance, if the others only give its light."""
    if len(values) not in (2, 3):
        return None
    with np.errstate(all="ignore"):
        ratios = [(0, values[1]), (1, values[0])][: 4 - len(values)]
        ratios += [(0, values[-1] / values[1]), (0, values[1] / values[-1])] * (len(values) == 3)
        for at, ratio in ratios:
            if np.isclose(10 ** -values[at], ratio, rtol=1e-3, atol=1e-4).mean() > 0.9:
                return at
    return None


def _constant_columns(
    grid: Grid, header: list[str], labels: dict[int, list[str]], points: int
) -> dict[str, list[str]]:
    """Return what a long table repeats on every row of a scan, such as its name."""
    columns = {}
    for name, cells in zip(distinct_names(header, labels), labels.values(), strict=True):
        names_samples = find_column([name], *SAMPLE_NAMES)
        if all(len(set(cells[at : at + points])) == 1 for at in range(0, len(cells), points)):
            columns[name] = cells[::points] if names_samples else grid.tidy(cells[::points])
        elif names_samples and (
            not is_number(cells[0]) or len(set(cells)) * 8 <= len(cells) > points
        ):
            raise InputError(f"{name} changes within a spectrum. Sort by sample, then by axis.")
    return columns


def _described_columns(grid: Grid, layout: InColumns, positions: list[int]) -> dict[str, list[str]]:
    """Return the rows between the names and the data, such as a row of reference values."""
    rows = list(range(layout.header, layout.first))
    rows = [index for index in rows if not names_axis(grid.cell(index, layout.column) or "nm")]
    names = [grid.cell(index, layout.column) for index in rows]
    return {
        name: grid.tidy(grid.cell(index, at) for at in positions)
        for name, index in zip(distinct_names(names, range(len(names))), rows, strict=True)
    }
