"""Turns a table's rows into numbers, quickly where they are plain and carefully where not."""

import math
import struct
from collections import Counter
from collections.abc import Sequence

import numpy as np
import orjson

from edgenir_devices.readers.cells import measurement
from edgenir_devices.readers.tables.grid import Grid, Row
from edgenir_devices.signals import Floats

_ROWS_FOR_WIDTH = 9
_CELLS_FOR_PRECISION = 20


class RowParser:
    """Splits a row into its values, as packed doubles, and the text of its other cells.

    `header` is padded or cut to the columns in use.
    """

    def __init__(self, grid: Grid, header: list[str], first: int, positions: Sequence[int]) -> None:
        self._grid = grid
        self._positions = positions
        self.width, self._written_width = table_width(grid, header, first)
        self.width = max(self.width, positions[-1] + 1)
        self._written_width = max(self._written_width, self.width)
        self.header = (header + [""] * self.width)[: self.width]
        self.label_positions = sorted(set(range(self.width)) - set(positions))
        self._before = positions[0]
        self._after = self._written_width - positions[-1] - 1
        self._pack = struct.Struct(f"{len(positions)}d").pack
        self.blank = self._pack(*[math.nan] * len(positions))
        self._adjacent = positions[-1] - positions[0] + 1 == len(positions)

    def quick(self, text: str) -> tuple[list[str], bytes] | None:
        """Values with commas between them are a JSON array, and orjson reads one of those five
        times faster than NumPy reads the row. None leaves the row to `careful`.
        """
        separator = self._grid.separator
        if not self._adjacent or separator == " ":
            return None
        if '"' in text:
            labels, text = self._unquoted(text)
        else:
            labels = text.split(separator, self._before)
            text = labels.pop()
            if self._after:
                text, *trailing = text.rsplit(separator, self._after)
                labels += trailing
        if len(labels) != self._before + self._after:
            return None
        try:
            values = self._pack(*orjson.loads(f"[{self._as_json(text)}]"))
        except (orjson.JSONDecodeError, struct.error):
            return None
        if self._written_width > self.width:
            kept = len(self.label_positions)
            return None if "".join(labels[kept:]).strip() else (labels[:kept], values)
        return labels, values

    def quick_table(self, rows: Sequence[Row]) -> Floats | None:
        """Whole rows at once, their labels too, if they hold nothing but numbers."""
        text = self._as_json("".join([text for _, text in rows]))
        if not text.endswith("\n") or any(mark in text for mark in '"[{'):
            return None
        try:  # one flat array is far quicker than one for each row; a null marks where each ends
            cells = orjson.loads("[" + text.replace("\n", ",null,")[:-1] + "]")
            del cells[self.width :: self.width + 1]
            packed = struct.pack(f"{len(rows) * self.width}d", *cells)  # which refuses a stray null
        except (orjson.JSONDecodeError, struct.error):
            return None
        return np.frombuffer(bytearray(packed)).reshape(len(rows), self.width)

    def _as_json(self, text: str) -> str:
        """With commas between the cells, and decimal points. Empty if that would mislead."""
        if "u" in text or "l" in text:  # true and false would pass for 1 and 0
            return ""
        grid = self._grid
        if grid.separator == ",":
            return text
        if ("." if grid.decimal_mark == "," else ",") in text:
            return ""
        return text.replace(",", ".").replace(grid.separator, ",")

    def _unquoted(self, text: str) -> tuple[list[str], str]:
        cells = self._grid.split(text)
        end = self._positions[-1] + 1
        values = self._grid.separator.join(cells[self._before : end])
        intact = values.count(self._grid.separator) == len(self._positions) - 1
        if len(cells) != self._written_width or not intact:
            return [], ""
        return cells[: self._before] + cells[end:], values

    def fits(self, cells: list[str]) -> bool:
        """A cell too few or too many would put values under the wrong wavelengths."""
        if any(cells[self.width :]):
            return False
        if len(cells) == self._written_width:
            return True
        return self._positions[-1] == self.width - 1 and used_width(cells) == self.width

    def labels(self, cells: list[str]) -> list[str]:
        return [cells[at] if at < len(cells) else "" for at in self.label_positions]

    def careful(self, cells: list[str]) -> tuple[bytes, dict[int, str]]:
        """The values of a row that fits, and each cell that is no number, by its place in them."""
        mark = self._grid.decimal_mark
        values = [measurement(cells[at], mark) for at in self._positions]
        bad = {at: cells[self._positions[at]] for at, value in enumerate(values) if value is None}
        return self._pack(*[math.nan if value is None else value for value in values]), bad


def as_array(rows: list[bytes]) -> Floats:
    return np.frombuffer(bytearray().join(rows)).reshape(len(rows), -1)


def used_width(cells: list[str]) -> int:
    width = len(cells)
    while width and not cells[width - 1]:
        width -= 1
    return width


def table_width(grid: Grid, header: list[str], first: int) -> tuple[int, int]:
    """The columns in use, and the cells in a usual row, which may end in spare separators."""
    rows = [grid.cells(index) for index in grid.following(first, _ROWS_FOR_WIDTH)]
    shapes = Counter((used_width(cells), len(cells)) for cells in rows)
    named = used_width(header)
    for (used, written), count in shapes.most_common():
        unnamed_in_use = used <= len(header) and count * 2 > len(rows)
        if written >= named and (used <= named or unnamed_in_use):
            return max(named, used), written
    return named, named


def looks_cut(cells: Sequence[str]) -> bool:
    """Whether the last number of a file with no final line end has lost some of its digits."""
    *others, last = [len(cell.replace(",", ".").partition(".")[2]) for cell in cells]
    if len(others) < _CELLS_FOR_PRECISION:
        return False
    dropped_zeros = 0 if min(others) == max(others) else 1
    return last < min(others) - dropped_zeros
