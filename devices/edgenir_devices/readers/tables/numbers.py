"""Turns a table's rows into numbers: a block at a time where they are plain, else cell by cell."""

import struct
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import orjson

from edgenir_devices.readers.tables.grid import Grid
from edgenir_devices.readers.tables.lines import Rows
from edgenir_devices.signals import Floats

_BATCH_LENGTH = 2**17  # characters, whose numbers stay in the processor's cache
_MIN_SIMDJSON_LENGTH = 2**15  # a shorter table is read in less time than the import takes
_ROW_END = 1e308


class Block(NamedTuple):
    """Parsed rows. `values` is NaN throughout a row of `ragged`, and at each of `unclear`."""

    lines: list[int]
    texts: list[str]
    values: Floats
    labels: dict[int, list[str]]  # the other columns, by position
    ragged: dict[int, int]  # the number of cells, by row
    unclear: dict[int, dict[int, str]]  # cells that are no number, by row and column of `values`


class RowParser:
    """Splits rows into the numbers at `positions` and the text of the other cells."""

    def __init__(self, grid: Grid, header: list[str], first: int, positions: Iterable[int]) -> None:
        self._grid = grid
        self.positions = sorted(positions)
        start, self._end = self.positions[0], self.positions[-1] + 1
        self.width, self._written = (max(n, self._end) for n in table_width(grid, header, first))
        self.header = (header + [""] * self.width)[: self.width]
        self.label_positions = sorted(set(range(self.width)) - set(self.positions))
        self._unclear_marks = (
            b"ul[." if grid.decimal == "," else b"ul[" + b"," * (grid.delimiter != ",")
        )
        self._adjacent = self._end - start == len(self.positions)

    def parse(self, rows: Rows) -> Block:
        texts, shape = rows.texts, (len(rows.texts), len(self.positions))
        block = Block(*rows, np.empty(shape), {at: [] for at in self.label_positions}, {}, {})
        step = len(texts) * _BATCH_LENGTH // sum(map(len, texts)) + 1
        for start in range(0, len(texts), step):
            self._fill(block, start, texts[start : start + step])
        return block

    def _fill(self, block: Block, start: int, texts: list[str]) -> None:
        """Fill in some rows of `block`. If one is not plain, the others are tried in parts."""
        labels: Iterable[Sequence[str]]
        try:
            labels, block.values[start : start + len(texts)] = self._parse_plain(texts)
        except ValueError:
            if len(texts) > 1:
                for at in range(0, len(texts), step := len(texts) // 8 + 1):
                    self._fill(block, start + at, texts[at : at + step])
                return
            labels = zip(self._parse_row(block, start, texts[0]))
        for column, more in zip(block.labels.values(), labels, strict=False):
            column += more

    def _parse_plain(self, texts: list[str]) -> tuple[list[Sequence[str]], Floats]:
        """Parse rows of plain numbers at once, or raise ValueError.

        Numbers with commas between them are a JSON array, whose parsers are faster than those of
        CSV. `_ROW_END` after each row shows that it had the right number of cells.
        """
        delimiter, before = self._grid.delimiter, self.positions[0]
        if delimiter == " ":
            texts = [text.strip() for text in texts]
        is_padded = delimiter == " " and any("  " in text for text in texts)
        if is_padded or not (self._adjacent and delimiter.isascii()):
            raise ValueError
        leading: Sequence[Sequence[str]] = []
        trailing: Sequence[Sequence[str]] = []
        numbers: Sequence[str] = texts
        if before == 1:
            names, _, numbers = zip(*map(str.partition, texts, repeat(delimiter)), strict=True)
            leading = [names]
        elif before:
            *leading, numbers = zip(*[text.split(delimiter, before) for text in texts], strict=True)
        if after := self._written - self._end:
            split = [text.rsplit(delimiter, after) for text in numbers]
            numbers, *trailing = zip(*split, strict=True)
        labels = [_unquoted(cells) for cells in (*leading, *trailing)]
        if len(labels) != before + after or any(map(any, labels[len(self.label_positions) :])):
            raise ValueError
        row_end = f"{delimiter}{_ROW_END}"
        content = f"[{(row_end + delimiter).join(numbers)}{row_end}]".encode()
        # JSON's true and false would pass for numbers, and so would 1.250 among decimal commas.
        if any(content.find(mark, 1) > 0 for mark in self._unclear_marks):
            raise ValueError
        if delimiter != ",":
            content = _with_json_marks(content, delimiter)
        values = self._json_numbers(content).reshape(len(texts), len(self.positions) + 1)
        if (values[:, -1] != _ROW_END).any():
            raise ValueError
        return labels, values[:, :-1]

    def _json_numbers(self, content: bytes) -> Floats:
        try:
            if len(content) > _MIN_SIMDJSON_LENGTH and self._simdjson:
                return np.frombuffer(self._simdjson.parse(content).as_buffer(of_type="d"))
            numbers = orjson.loads(content)
            return np.frombuffer(struct.Struct(f"{len(numbers)}d").pack(*numbers))
        except (TypeError, RuntimeError, struct.error) as error:
            raise ValueError from error

    @cached_property
    def _simdjson(self) -> Any:
        """A parser that takes half of orjson's time. At 27 MB, a device goes without it."""
        return import_module("simdjson").Parser() if find_spec("simdjson") else None

    def _parse_row(self, block: Block, row: int, text: str) -> list[str]:
        """Fill in one row of `block`, and return its labels."""
        cells = self._grid.split(text)
        # A cell too few or too many would put values under the wrong wavelengths.
        ends_in_value = self._end == self.width == used_width(cells)
        if any(cells[self.width :]) or not (len(cells) == self._written or ends_in_value):
            block.ragged[row], block.values[row] = len(cells), np.nan
            cells += [""] * self.width
        else:
            numbers = [cells[at] for at in self.positions]
            values = list(map(self._grid.value, numbers))
            block.values[row] = values  # NumPy stores None as NaN
            if None in values:
                block.unclear[row] = {at: numbers[at] for at, v in enumerate(values) if v is None}
        return [cells[at] for at in self.label_positions]


def _with_json_marks(content: bytes, delimiter: str) -> bytes:
    """Turn commas into points and delimiters into commas, in half of `bytes.translate`'s time."""
    codes = changed = np.frombuffer(content, np.uint8)
    for old, new in ((",", "."), (delimiter, ",")):
        changed = changed ^ (codes == ord(old)).view(np.uint8) * (ord(old) ^ ord(new))
    return changed.tobytes()


def _unquoted(cells: Sequence[str]) -> Sequence[str]:
    """Strip a column's spaces and quotes. Raises ValueError if a delimiter stood in quotes."""
    cells = list(map(str.strip, cells))
    if '"' not in "".join(cells):
        return cells
    bare = [cell[1:-1] if cell[:1] == '"' == cell[1:][-1:] else cell for cell in cells]
    if '"' in "".join(bare):
        raise ValueError
    return list(map(str.strip, bare))


def used_width(cells: list[str]) -> int:
    """Return the number of cells up to the last that is not empty."""
    width = len(cells)
    while width and not cells[width - 1]:
        width -= 1
    return width


def table_width(grid: Grid, header: list[str], first: int) -> tuple[int, int]:
    """Return the columns in use, and the cells in a usual row, which may end in empty ones."""
    rows = [grid.cells(index) for index in grid.following(first, 9)]
    shapes = Counter((used_width(cells), len(cells)) for cells in rows)
    named = used_width(header)
    for (used, written), count in shapes.most_common():
        unnamed_in_use = used <= len(header) and count * 2 > len(rows)
        if written >= named and (used <= named or unnamed_in_use):
            return max(named, used), written
    return named, named
