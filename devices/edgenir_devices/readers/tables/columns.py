"""Tables with the axis down a column: one scan's export, spectra side by side, or stacked."""

import re
from itertools import islice
from typing import NamedTuple

import numpy as np

from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import (
    SAMPLE_NAMES,
    distinct_names,
    find_column,
    is_number,
    number,
    with_decimal_point,
)
from edgenir_devices.readers.source import COPY_AGAIN, Source, notify, unreadable
from edgenir_devices.readers.tables.axis_detection import (
    LOWEST_POINT,
    axis_point,
    continue_spectra,
    is_garbled_point,
)
from edgenir_devices.readers.tables.column_layout import PROBED_ROWS, SORT_BY_SAMPLE, Down
from edgenir_devices.readers.tables.grid import Grid, Row
from edgenir_devices.readers.tables.numbers import RowParser, as_array, looks_cut, table_width
from edgenir_devices.readers.tables.preamble import Preamble
from edgenir_devices.readers.tables.roles import Roles, find_roles, one_scan_twice
from edgenir_devices.readers.words import names_axis, unit_in
from edgenir_devices.signals import UNKNOWN, Floats
from edgenir_devices.spectra import Reason, Spectra

MAX_CELLS = 20_000_000
_FEW_COLUMNS = 16  # a wider table is quicker a row at a time
_NO_LIGHT = Reason(
    "no-light", "The white reference in this file is all zero. Take a new reference and scan again."
)


class _Body(NamedTuple):
    axis: Floats
    values: Floats  # a row for each column of values
    labels: dict[int, list[str]]  # the other columns, by position
    faults: dict[int, Reason]
    trailer: str


def read_down(source: Source, grid: Grid, layout: Down) -> Spectra:
    described = range(layout.header, layout.first)
    for index in described[1:]:
        if re.match(r"\d", grid.cell(index, layout.column)):
            raise _broken_axis(grid.line(index), grid.cell(index, layout.column))
    if not described and _commas_do_both(grid, layout):
        raise InputError("Commas seem to mark both cells and decimals. Export it with semicolons.")
    header = _header(grid, layout)
    if not header[layout.column] and re.fullmatch(r"-?\d+[.,]\d{4,}", header[-1]):
        raise _broken_axis(grid.line(layout.header), "")  # values, where names should be
    roles = find_roles(grid, layout, header)
    if left_out := ", ".join(repr(header[at]) for at in roles.left_out):
        notify(
            f"{source.name}: left out {left_out}. If each column is a sample, name none of them "
            "like a quantity, such as Time or Absorbance."
        )
    if layout.first:
        _check_row_above(grid, layout, roles)
    unit = unit_in(" ".join(grid.cell(index, layout.column) for index in described))
    parser = RowParser(grid, header, layout.first, roles.values)
    rows = list(islice(grid.rows(layout.first), MAX_CELLS // parser.width + 1))
    if len(rows) * parser.width > MAX_CELLS:
        raise InputError(
            f"Spectra in columns may fill {MAX_CELLS:,} cells at most. Put them in rows."
        )
    body = _plain_body(rows, parser) or _read_body(grid, rows, layout, parser, unit)
    preamble = Preamble(grid, layout.header)
    preamble.check_whole(len(body.axis), body.trailer)
    _check_other_axes(header, body)

    axis, values, faults = body.axis, body.values, body.faults
    signal = preamble.signal if roles.signal == UNKNOWN else roles.signal
    points = _points_in_scan(axis, may_overlap=preamble.is_nirscan)
    samples = None
    if roles.are_samples:
        if points < len(axis):
            raise InputError("The axis repeats. Head the column of values with 'value'.")
        samples = [header[at] or source.row_name(row) for row, at in enumerate(roles.values)]
        columns = _described_columns(grid, layout, roles)
    else:
        if not described and (absorbance := one_scan_twice(values)) is not None:
            values, signal, faults = values[absorbance : absorbance + 1], "absorbance", {}
        columns = _constant_columns(grid, header, body, points) if len(values) == 1 else {}
        if points < len(axis):
            faults = dict.fromkeys(range(values.size // points), *faults.values()) if faults else {}
            axis, values = axis[:points], values.reshape(-1, points)
        if len(values) == 1:
            columns |= _described_columns(grid, layout, roles)
        if (name := find_column(columns, *SAMPLE_NAMES)) and all(columns[name]):
            samples = columns[name]
    if roles.reference is not None:
        reference = np.array([number(cell) or 0 for cell in body.labels[roles.reference]])
        dark = np.flatnonzero(~reference.reshape(-1, points).any(axis=1))
        faults = faults | dict.fromkeys(dark.tolist(), _NO_LIGHT)
    return source.spectra(
        axis,
        values,
        unit,
        signal,
        samples=samples,
        instrument=preamble.instrument,
        instruments=columns.get(find_column(columns, "instrument") or ""),
        columns=columns,
        meta=preamble.meta(),
        faults=faults,
    )


def _commas_do_both(grid: Grid, layout: Down) -> bool:
    """Whether rows such as 901,5,0,031 are two numbers each."""
    rows = [grid.cells(index) for index in grid.following(layout.first, PROBED_ROWS)]
    rows = [cells for cells in rows if len(cells) in (3, 4)]
    if grid.separator != "," or not rows or any("." in "".join(cells) for cells in rows):
        return False
    whole_parts = {cells[-2] for cells in rows}
    return len(whole_parts) <= 3 or any(re.match(r"0\d", cells[-1]) for cells in rows)


def _check_row_above(grid: Grid, layout: Down, roles: Roles) -> None:
    """What seems to be the header's last row may be the first point, damaged."""
    above = layout.first - 1
    label, rows = grid.cell(above, layout.column), grid.following(above, 6)
    if is_garbled_point(label) and continue_spectra(
        [[grid.cell(row, at) for row in rows] for at in roles.values[:PROBED_ROWS]]
    ):
        raise _broken_axis(grid.line(above), label)


def _header(grid: Grid, layout: Down) -> list[str]:
    """A name, perhaps empty, for each column in use."""
    named = layout.header < layout.first
    header = grid.cells(layout.header)
    width, _ = table_width(grid, header, layout.first)
    if width <= layout.column:
        line = grid.line(layout.header)
        raise InputError(f"Line {line} has fewer cells than the rows below it. {COPY_AGAIN}")
    return (header + [""] * width)[:width] if named else [""] * width


def _plain_body(rows: list[Row], parser: RowParser) -> _Body | None:
    """The common case, in one go: an axis and then a few spectra, with no odd cell."""
    if parser.label_positions != [0] or parser.width > _FEW_COLUMNS:
        return None
    table = parser.quick_table(rows)
    if table is None or table[:, 0].min() < LOWEST_POINT:
        return None
    return _Body(table[:, 0], np.ascontiguousarray(table[:, 1:].T), {}, {}, "")


def _read_body(
    grid: Grid, rows: list[Row], layout: Down, parser: RowParser, unit: str | None
) -> _Body:
    parse_point = number if unit == "um" else axis_point
    place = parser.label_positions.index(layout.column)
    axis, labels, values, last_cells = [], [], [], []
    faults: dict[int, Reason] = {}
    trailer = ""
    for line, text in rows:
        parsed = parser.quick(text)
        cells = [] if parsed else grid.split(text)
        row_labels = [cell.strip() for cell in parsed[0]] if parsed else parser.labels(cells)
        point = parse_point(row_labels[place])
        if point is None:
            if re.match(r"\d", row_labels[place]) or (
                parsed and is_garbled_point(row_labels[place])
            ):
                raise _broken_axis(line, row_labels[place])
            if not text.startswith(("#", ";")):
                trailer = trailer or text
            continue
        if trailer:
            raise InputError(
                f"The data stop at {trailer.strip()[:40]!r} and go on at line {line}. Keep one "
                "table in a file, with a number in every row of its axis."
            )
        if parsed:
            values.append(parsed[1])
        elif parser.fits(cells):
            packed, bad = parser.careful(cells)
            values.append(packed)
            for spectrum, cell in bad.items():
                cause = f"Line {line} holds {cell[:40]!r}, which is not a clear number."
                faults.setdefault(spectrum, unreadable(cause))
        else:
            raise InputError(
                f"Line {line} has {len(cells)} cells, not {parser.width}. {COPY_AGAIN}"
            )
        axis.append(point)
        labels.append(row_labels)
        last_cells.append(text.rpartition(grid.separator)[2].strip('" \n'))
    if point is not None and not text.endswith("\n") and looks_cut(last_cells):
        raise InputError(
            f"Line {line} seems cut in its last number, {last_cells[-1]!r}. {COPY_AGAIN}"
        )
    by_position = dict(
        zip(parser.label_positions, map(list, zip(*labels, strict=True)), strict=True)
    )
    del by_position[layout.column]
    return _Body(
        np.array(axis), np.ascontiguousarray(as_array(values).T), by_position, faults, trailer
    )


def _broken_axis(line: int, cell: str) -> InputError:
    return InputError(f"Line {line} has {cell[:40]!r} where the axis needs a number. {COPY_AGAIN}")


def _check_other_axes(header: list[str], body: _Body) -> None:
    """Some programs write the axis before each spectrum, or once in each unit."""
    for position, cells in body.labels.items():
        if names_axis(header[position]) and len(set(cells)) > 1 and is_number(cells[0]):
            other = np.array([axis_point(cell) or 0 for cell in cells])
            same = np.allclose(other, body.axis, rtol=1e-5)
            if not same and not np.allclose(other * body.axis, 1e7, rtol=0.01):
                raise InputError(
                    f"Column {position + 1} is another axis, by its name {header[position]!r}. "
                    "Give each axis its own file, or rename the column if it is a sample."
                )


def _points_in_scan(axis: Floats, may_overlap: bool) -> int:
    """The length of one spectrum, where several are stacked. A NIRscan's sections may overlap."""
    steps = np.diff(axis) * np.sign(np.diff(axis[:8]).sum())
    if np.count_nonzero(steps) < 0.7 * len(steps):
        raise InputError(SORT_BY_SAMPLE)
    turns = np.flatnonzero(steps < 0)
    if not len(turns) or may_overlap:
        return len(axis)
    points = int(turns[0]) + 1
    if len(axis) % points or (axis.reshape(-1, points) != axis[:points]).any():
        raise InputError(
            f"The axis turns back from {axis[points - 1]:g} to {axis[points]:g}. Stacked spectra "
            "must all have the same axis; otherwise give each its own file."
        )
    return points


def _constant_columns(
    grid: Grid, header: list[str], body: _Body, points: int
) -> dict[str, list[str]]:
    """What a long table repeats on every row of a scan, such as its name or its temperature."""
    columns = {}
    for name, cells in zip(distinct_names(header, body.labels), body.labels.values(), strict=True):
        starts = range(0, len(cells), points)
        if all(len(set(cells[start : start + points])) == 1 for start in starts):
            columns[name] = _tidy(grid, cells[::points])
        elif find_column([name], *SAMPLE_NAMES) and not is_number(cells[0]):
            raise InputError(f"{name} changes within a spectrum. Sort by sample, then by axis.")
    return columns


def _described_columns(grid: Grid, layout: Down, roles: Roles) -> dict[str, list[str]]:
    """Rows between the names and the data, such as a row of reference values."""
    rows = list(range(layout.header, layout.first))
    rows = [index for index in rows if not names_axis(grid.cell(index, layout.column) or "nm")]
    names = [grid.cell(index, layout.column) for index in rows]
    return {
        name: _tidy(grid, [grid.cell(index, at) for at in roles.values])
        for name, index in zip(distinct_names(names, range(len(names))), rows, strict=True)
    }


def _tidy(grid: Grid, cells: list[str]) -> list[str]:
    return list(map(with_decimal_point, cells)) if grid.decimal_mark == "," else cells
