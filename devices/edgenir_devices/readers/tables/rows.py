"""Tables with a spectrum in each row, read a block at a time."""

import re
from collections.abc import Iterator, Sequence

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
    number,
    plain_name,
    with_decimal_point,
)
from edgenir_devices.readers.source import Source, notify, unreadable
from edgenir_devices.readers.tables.axis_detection import LOWEST_POINT
from edgenir_devices.readers.tables.grid import Grid
from edgenir_devices.readers.tables.numbers import RowParser, as_array, looks_cut
from edgenir_devices.readers.tables.preamble import Preamble
from edgenir_devices.readers.tables.ragged_rows import check_in_line
from edgenir_devices.readers.tables.row_layout import Across, axis_across, lost_point
from edgenir_devices.readers.words import names_axis, signal_in, unit_in
from edgenir_devices.signals import UNKNOWN
from edgenir_devices.spectra import Reason, Spectra

_BLOCK_VALUES = 2**17  # few enough to stay in the processor's cache
_BLOCK_LENGTH = 8_000_000  # characters, for tables whose other cells are long
_INSTRUMENT_NAMES = ("instrument", "instrument_serial_number", "serial_number", "device_id")
_UNHEADED = r"|Unnamed: 0|\.\.\.1"  # as pandas and readr save it again
_TYPE_NAMES = {"float", "double", "numeric", "real", "au", "a.u.", "%", "nm", "cm-1"}


class RowTable:
    def __init__(self, source: Source, grid: Grid, layout: Across, description: str = "") -> None:
        self._source, self._grid, self._layout = source, grid, layout
        self._header = grid.cells(layout.header)
        self._check_axis()
        self._first = layout.header + 1
        while self._first < len(grid.head) and self._continues_header(self._first):
            self._first += 1
        check_in_line(grid, self._header, self._first, layout.positions)
        self._parser = RowParser(grid, self._full_header(), self._first, layout.positions)
        if not layout.positions[0] and not self._parser.header[-1]:
            raise InputError(
                "The header seems to lie one cell to the left of its values. Name every column."
            )
        if (lost := lost_point(grid, layout, self._first)) is not None:
            raise InputError(
                f"Column {lost + 1} goes on with the spectra, but its header "
                f"{self._header[lost][:40]!r} is no point of their axis. Correct the header, or "
                "give the column a name in words."
            )
        self._header_labels = self._parser.labels(self._header)
        self._names = distinct_names(self._parser.header, self._parser.label_positions)
        self._repeats = set(layout.repeats)
        self._preamble = Preamble(grid, layout.header)
        corner = self._header[0] if layout.positions[0] else ""
        self._id_column = self._find_id_column(corner)
        about_axis = corner if names_axis(corner) or "wave" in corner.lower() else ""
        units = [grid.cell(row, layout.positions[0]) for row in range(layout.header, self._first)]
        words = " ".join([layout.words, about_axis, *units[1:], description])
        self._unit = unit_in(layout.words) or unit_in(about_axis)
        self._signal = signal_in(words)
        if self._signal == UNKNOWN:
            self._signal = self._preamble.signal
        self._count = 0

    def __iter__(self) -> Iterator[Spectra]:
        labels: list[list[str]] = []
        values: list[bytes] = []
        faults: dict[int, Reason] = {}
        length = 0
        most_rows = _BLOCK_VALUES // max(len(self._layout.axis), 64)
        quick, packed_axis = self._parser.quick, self._layout.axis.tobytes()
        for line, text in self._grid.rows(self._first):
            parsed = quick(text) if text[-1] == "\n" else None
            if parsed is None or parsed[1] == packed_axis or self._may_be_no_scan(parsed[0], text):
                checked = self._careful(line, text)
                if checked is None:
                    continue
                parsed = checked[:2]
                if checked[2]:
                    faults[len(values)] = unreadable(f"Line {line} {checked[2]}.")
            labels.append(parsed[0])
            values.append(parsed[1])
            length += len(text)
            if length >= _BLOCK_LENGTH or len(values) == most_rows:
                yield self._block(labels, values, faults)
                labels, values, faults, length = [], [], {}, 0
        if values:
            yield self._block(labels, values, faults)
        if not self._count:
            raise InputError("The table has a header and no spectra below it.")

    def _may_be_no_scan(self, labels: list[str], text: str) -> bool:
        if not labels:
            return (number(text.partition(self._grid.separator)[0]) or 0) >= LOWEST_POINT
        first = labels[0].strip("\ufeff \n")
        if first == self._header_labels[0]:
            return [cell.strip() for cell in labels[1:]] == self._header_labels[1:]
        return first.lower() in TOTALS

    def _careful(self, line: int, text: str) -> tuple[list[str], bytes, str] | None:
        """A row's labels, its values and what is wrong with it; None if it is not a scan."""
        parser = self._parser
        cells = self._grid.split(text.lstrip("\ufeff"))
        labels = parser.labels(cells)
        if self._repeats_header(cells):  # files joined end to end
            return None
        if is_remark(cells):
            notify(f"{self._source.name}: left out line {line}, a remark or a total.")
            return None
        may_be_header = labels == self._header_labels or find_column(labels, *SAMPLE_NAMES)
        other = axis_across(cells) if may_be_header or self._has_axis(cells) else None
        if other and 0.8 < other.axis.mean() / self._layout.axis.mean() < 1.25:
            raise InputError(f"Line {line} starts another table. Give it a file of its own.")
        if not parser.fits(cells):
            return (
                labels,
                parser.blank,
                f"has {len(cells)} cells, and the header has {parser.width}",
            )
        values, bad = parser.careful(cells)
        for point, cell in bad.items():
            place = self._header[self._layout.positions[point]]
            return labels, values, f"holds {cell[:40]!r} at {place}, which is not a clear number"
        last = text[-1] != "\n" and self._layout.positions[-1] == len(cells) - 1
        if last and looks_cut([cells[at] for at in self._layout.positions]):
            return labels, parser.blank, f"seems cut in its last number, {cells[-1]!r}"
        return labels, values, ""

    def _has_axis(self, cells: list[str]) -> bool:
        points = self._layout.positions
        return len(cells) > points[-1] and all(cells[at] == self._header[at] for at in points)

    def _repeats_header(self, cells: list[str]) -> bool:
        if not self._has_axis(cells):
            return False
        names = map(plain_name, self._parser.labels(cells))
        return list(names) == list(map(plain_name, self._header_labels))

    def _full_header(self) -> list[str]:
        """In a header of two rows, the names before the axis may stand above it or below it."""
        start, line = self._layout.positions[0], self._layout.header
        header = list(self._header)
        above = self._grid.cells(line - 1)[:start] if line and not any(header[:start]) else []
        if len(above) == start > 1 and all(above) and not above[0].endswith(":"):
            header[:start] = above
        if self._first > line + 1 and find_column([self._grid.cell(line + 1, 0)], *SAMPLE_NAMES):
            header[0] = header[0] or self._grid.cell(line + 1, 0)
        return header

    def _block(
        self, labels: list[list[str]], values: list[bytes], faults: dict[int, Reason]
    ) -> Spectra:
        columns = {
            name: self._tidy(name, cells)
            for name, position, cells in zip(
                self._names, self._parser.label_positions, zip(*labels, strict=True), strict=True
            )
            if position not in self._repeats
        }
        ids = columns.get(self._id_column or "", [""] * len(values))
        spectra = self._source.spectra(
            self._layout.axis,
            as_array(values),
            self._unit,
            self._signal,
            samples=[
                name or self._source.row_name(row) for row, name in enumerate(ids, self._count)
            ],
            instrument=self._preamble.instrument,
            instruments=columns.get(find_column(columns, *_INSTRUMENT_NAMES) or ""),
            columns=columns,
            meta=self._preamble.meta(),
            faults=faults,
        )
        self._source = self._source._replace(signal=spectra.signal)  # one scale for all blocks
        self._count += len(values)
        return spectra

    def _tidy(self, name: str, cells: Sequence[str]) -> list[str]:
        stripped = map(str.strip, cells)
        if self._grid.decimal_mark == "," and name != self._id_column:
            return list(map(with_decimal_point, stripped))
        return list(stripped)

    def _find_id_column(self, corner: str) -> str | None:
        if named := find_column(self._names, *SAMPLE_NAMES):
            return named
        names_rows = re.fullmatch(_UNHEADED, corner) or names_axis(corner)
        names_rows = names_rows or plain_name(corner).startswith("sampleid")
        if not self._layout.positions[0] or not names_rows:
            return None
        rows = self._grid.following(self._first, 9)
        return self._names[0] if any(self._grid.cell(row, 0) for row in rows) else None

    def _continues_header(self, index: int) -> bool:
        """Whether a row gives units, type names, or the axis again in the other unit."""
        cells = [self._grid.cell(index, at) for at in self._layout.positions]
        if not any(cells):  # the unit of a reference value, or the name of a pandas index
            first, *others = self._grid.cells(index)
            is_nameless = not first or find_column([first], *SAMPLE_NAMES)
            return bool(is_nameless) and not re.search(r"(?<![/\d])\d", "".join(others))
        if len(set(cells)) == 1 and not is_number(cells[0]):
            return cells[0].lower() in _TYPE_NAMES or signal_in(cells[0]) != UNKNOWN
        if (number(cells[0]) or 0) < LOWEST_POINT:
            return False
        values = np.array([number(cell) or 0 for cell in cells])
        axis = self._layout.axis
        return any(np.allclose(values, same, rtol=0.01) for same in (axis, 1e7 / axis))

    def _check_axis(self) -> None:
        axis = self._layout.axis
        if len(axis) > MAX_POINTS:
            raise InputError(f"A spectrum has up to {MAX_POINTS} points, and this has {len(axis)}.")
        steps = np.diff(axis)
        turns = (steps > 0).any() and (steps < 0).any()
        if turns and len(set(axis.tolist())) < len(axis):
            raise InputError(
                "The header runs through the same wavelengths more than once. Keep one spectrum "
                "in each row."
            )
