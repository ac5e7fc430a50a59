"""Tables with a spectrum in each row, read a block at a time."""

import re
from collections.abc import Iterator
from itertools import compress

import numpy as np

from edgenir_devices.axes import MAX_POINTS
from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import (
    SAMPLE_NAMES,
    TOTALS,
    distinct_names,
    find_column,
    is_number,
    is_remark,
    numbers,
    plain_name,
    why_unclear,
)
from edgenir_devices.readers.cuts import looks_cut
from edgenir_devices.readers.notes import log
from edgenir_devices.readers.source import unreadable
from edgenir_devices.readers.tables.alignment import check_alignment
from edgenir_devices.readers.tables.grid import Grid
from edgenir_devices.readers.tables.header import (
    axis_in_row,
    continues_spectra,
    far_point,
    is_garbled_point,
    restates,
    scan_length,
)
from edgenir_devices.readers.tables.layout import InRows
from edgenir_devices.readers.tables.numbers import Block, RowParser
from edgenir_devices.readers.tables.preamble import Preamble
from edgenir_devices.readers.words import names_axis, signal_in, unit_in
from edgenir_devices.signals import UNKNOWN
from edgenir_devices.spectra import Spectra

_BLOCK_LENGTH = 1_000_000  # characters
_MAX_BLOCK_VALUES = 2**20
_INSTRUMENT_NAMES = ("instrument", "instrument_serial_number", "serial_number", "device_id")
_UNHEADED = r"|Unnamed: 0|\.\.\.1"  # as pandas and readr save an empty header
_TYPE_NAMES = {"float", "double", "numeric", "real", "au", "a.u.", "%", "nm", "cm-1"}


class RowTable:
    """Yields a table's spectra. Every column is a point of the axis or is kept as text.

    `description` is any text outside the table that may say what the signal is.
    """

    def __init__(self, grid: Grid, layout: InRows, description: str = "") -> None:
        self._grid, self._source, self._points = grid, grid.source, layout.points
        positions, axis = layout.points.positions, layout.points.axis
        self._start = min(positions)
        self._first = layout.header + 1
        while self._first < len(grid.head) and self._continues_header(self._first):
            self._first += 1
        self._parser = RowParser(grid, self._full_header(layout.header), self._first, positions)
        self._header = self._parser.header
        if len(axis) > MAX_POINTS:
            raise InputError(f"A spectrum has up to {MAX_POINTS} points, and this has {len(axis)}.")
        if layout.header >= 0:
            self._check_header(layout.header)
        self._header_labels = [grid.cell(layout.header, at) for at in self._parser.label_positions]
        self._names = distinct_names(self._header, self._parser.label_positions)
        self._preamble = Preamble(grid, layout.header)
        corner = grid.cell(layout.header, 0) if self._start else ""
        self._id_column = self._find_id_column(corner)
        about_axis = corner if names_axis(corner) or "wave" in corner.lower() else ""
        units = [grid.cell(row, self._start) for row in range(layout.header + 1, self._first)]
        self._unit = unit_in(layout.points.words) or unit_in(about_axis)
        self._signal = signal_in(" ".join([layout.points.words, about_axis, *units, description]))
        if self._signal == UNKNOWN:
            self._signal = self._preamble.signal
        self._axis = axis if grid.source.axis is None else grid.source.stated_axis(len(axis))
        self._count = 0

    def __iter__(self) -> Iterator[Spectra]:
        max_rows = _MAX_BLOCK_VALUES // len(self._axis)  # for rows that are far too short
        for rows in self._grid.batches(self._first, _BLOCK_LENGTH, max_rows):
            if len(spectra := self._spectra(self._parser.parse(rows))):
                yield spectra
        if not self._count:
            raise InputError("The table has a header and no spectra below it.")

    def _spectra(self, block: Block) -> Spectra:
        labels = list(block.labels.values())
        # Only these rows can be headers, remarks or totals, so only they are split a second time.
        doubtful = {*block.ragged, *block.unclear}
        near_axis = np.abs(block.values[:, 0] - self._points.axis[0]) <= 0.25 * self._points.axis[0]
        doubtful.update(np.flatnonzero(near_axis | np.isnan(block.values[:, 0])).tolist())
        if labels and not TOTALS.isdisjoint(map(str.lower, labels[0])):
            doubtful.update(row for row, cell in enumerate(labels[0]) if cell.lower() in TOTALS)
        kept = np.ones(len(block.texts), dtype=bool)
        for row in sorted(doubtful):
            kept[row] = self._is_scan(block.lines[row], block.texts[row])
        faults = {
            int(kept[:row].sum()): unreadable(f"Line {block.lines[row]} {cause}.")
            for row, cause in self._faults(block).items()
            if kept[row]
        }
        values = block.values
        if not kept.all():
            values, labels = values[kept], [list(compress(cells, kept)) for cells in labels]
        if self._points.positions != self._parser.positions:
            values = values[:, np.searchsorted(self._parser.positions, self._points.positions)]
        repeats = set(self._points.repeats)
        columns = {
            name: cells if name == self._id_column else self._grid.tidy(cells)
            for name, position, cells in zip(self._names, block.labels, labels, strict=True)
            if position not in repeats
        }
        ids = columns.get(self._id_column or "", [""] * len(values))
        if not all(ids):
            ids = [name or self._source.row_name(row) for row, name in enumerate(ids, self._count)]
        spectra = self._source.spectra(
            self._axis,
            values,
            self._unit if self._source.axis is None else None,
            self._signal,
            samples=ids,
            instrument=self._preamble.instrument,
            instruments=columns.get(find_column(columns, *_INSTRUMENT_NAMES) or ""),
            columns=columns,
            meta=self._preamble.meta(),
            faults=faults,
        )
        if len(values):
            self._source = self._source._replace(signal=spectra.signal)  # one scale for all blocks
        self._count += len(values)
        return spectra

    def _faults(self, block: Block) -> dict[int, str]:
        """Return what is wrong with each row that could not be read whole."""
        positions, faults = self._parser.positions, {}
        may_be_cut = block.lines[-1] == self._grid.unterminated_line
        if may_be_cut and (cut := self._cut_number(block)) is not None:
            faults[len(block.lines) - 1] = f"seems cut in its last number, {cut!r}"
            block.values[-1] = np.nan
        for row, count in block.ragged.items():
            faults[row] = f"has {count} cells, and the header has {self._parser.width}"
        for row, unclear in block.unclear.items():
            point, cell = next(iter(unclear.items()))
            place = self._header[positions[point]] or f"column {positions[point] + 1}"
            faults[row] = f"holds {cell[:40]!r} at {place}, {why_unclear(cell)}"
        return faults

    def _cut_number(self, block: Block) -> str | None:
        """Return the last cell if it seems cut: beside its row's spectrum, or below its column."""
        cells = self._grid.split(block.texts[-1])
        if len(cells) == self._parser.positions[-1] + 1:
            run = [cells[at] for at in self._parser.positions]
        else:
            run = block.labels.get(len(cells) - 1, []) if cells[-1] else []
        return run[-1] if run and looks_cut(run) else None

    def _is_scan(self, line: int, text: str) -> bool:
        """Return False for a remark, or the header again. Raises InputError for another header."""
        cells = self._grid.split(text.lstrip("\ufeff"))
        if is_remark(cells):
            log.warning("%s: left out line %d, a remark or a total.", self._source.name, line)
            return False
        cells += [""] * len(self._header)
        labels = [cells[at] for at in self._parser.label_positions]
        same_labels = list(map(plain_name, labels)) == list(map(plain_name, self._header_labels))
        same_points = all(cells[at] == self._header[at] != "" for at in self._points.positions)
        if same_points and same_labels:
            return False  # files joined end to end
        if same_points or same_labels or find_column(labels, *SAMPLE_NAMES):
            other, axis = axis_in_row(cells), self._points.axis
            if same_points or (other and 0.8 < other.axis.mean() / axis.mean() < 1.25):
                raise InputError(f"Line {line} starts another table. Give it a file of its own.")
        return True

    def _continues_header(self, index: int) -> bool:
        """Return whether a row gives units, type names, or the axis again."""
        cells = self._grid.cells_at(index, self._points.positions)
        if not any(cells):  # the unit of a reference value, or the name of a pandas index
            first, *others = self._grid.cells(index)
            is_nameless = not first or find_column([first], *SAMPLE_NAMES)
            return bool(is_nameless) and not re.search(r"(?<![/\d])\d", "".join(others))
        if len(set(cells)) == 1 and not is_number(cells[0]):
            return cells[0].lower() in _TYPE_NAMES or signal_in(cells[0]) != UNKNOWN
        return restates(self._points.axis, numbers(cells))

    def _full_header(self, index: int) -> list[str]:
        """Return the header, with any names that stand in the row above or below the axis."""
        header, start = list(self._grid.cells(index)), self._start
        if not header:
            return [""] * len(self._grid.cells(self._first))
        above = [] if any(header[:start]) else self._grid.cells(index - 1)[:start]
        if len(above) == start > 1 and all(above) and not above[0].endswith(":"):
            header[:start] = above
        if self._first > index + 1 and find_column([self._grid.cell(index + 1, 0)], *SAMPLE_NAMES):
            header[0] = header[0] or self._grid.cell(index + 1, 0)
        return header

    def _find_id_column(self, corner: str) -> str | None:
        if named := find_column(self._names, *SAMPLE_NAMES):
            return named
        names_rows = re.fullmatch(_UNHEADED, corner) or names_axis(corner)
        if not self._start or not (names_rows or plain_name(corner).startswith("sampleid")):
            return None
        rows = self._grid.following(self._first, 9)
        return self._names[0] if any(self._grid.cell(row, 0) for row in rows) else None

    def _check_header(self, index: int) -> None:
        """Refuse a header that is out of line with its values, or that has a damaged point."""
        grid, header, points = self._grid, self._header, self._points
        on_axis, end = set(points.positions), max(points.positions)

        def continues(position: int, side: int) -> bool:
            near = [at for at in range(position + side, position + 6 * side, side) if at in on_axis]
            return position + side in on_axis and continues_spectra(
                [grid.cell(row, at) for at in (position, *near)]
                for row in grid.following(self._first, 12)
            )

        check_alignment(grid, index, self._first, spills=continues(end + 1, -1))
        if not self._start and not header[-1]:
            raise InputError(
                "The header seems to lie one cell to the left of its values. Name every column."
            )
        others = sorted(set(self._parser.label_positions) - set(points.repeats))
        lost = [
            at
            for at in others
            if is_garbled_point(header[at], points.words)
            and (continues(at, 1) or continues(at, -1) or (self._start < at < end and header[at]))
        ]
        if (far := far_point(points.axis)) is not None:
            lost.append(points.positions[far])
        if lost:
            raise InputError(
                f"Column {lost[0] + 1} goes on with the spectra, but its header "
                f"{header[lost[0]][:40]!r} is no point of their axis. Correct the header, or give "
                "the column a name in words."
            )
        if scan_length(points.axis) < len(points.axis):
            raise InputError(
                "The header runs through the same wavelengths more than once. Keep one spectrum "
                "in each row."
            )
