"""A table as a stream of rows, with the delimiter and the decimal mark that it uses."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TypeAlias

from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import (
    decimal_mark,
    is_doubtful,
    is_missing_number,
    is_number,
    number,
    with_decimal_point,
)
from edgenir_devices.readers.source import Source

MAX_LINE_LENGTH = 4_000_000
HEAD_ROWS = 300
PROBED_ROWS = 24
_HEAD_LENGTH = 2_000_000
_MAX_LINES_IN_CELL = 100
_MAX_MARKS_IN_PROSE = 10
_SAMPLED_ROWS = 8
_SAMPLED_LENGTH = 1500
_DELIMITERS = ("\t", ";", "|", " ", ",")  # a comma may be a decimal mark, so it loses a tie
_PADDING = ",;"

#: A line's number and its text. A named tuple would nearly double the cost of reading a line.
Row: TypeAlias = tuple[int, str]


class Grid:
    """A table's rows, without the blank ones.

    The layout is found from the first rows, `head`. `rows` goes on to the end of the file.
    """

    def __init__(self, source: Source, text: Iterable[str]) -> None:
        self.source = source
        #: The last line's number, if it has no line end and so may have been cut.
        self.open_line = 0
        self._rest = _join_quoted_lines(self._lines(text))
        self._cells: dict[int, list[str]] = {}
        self.head: list[Row] = []
        length = 0
        for row in islice(self._rest, HEAD_ROWS):
            self.head.append(row)
            length += len(row[1])
            if length > _HEAD_LENGTH and len(self.head) > 50:
                break
        step = len(self.head) // _SAMPLED_ROWS + 1
        sample = [text for _, text in self.head[::-step]]
        self.delimiter = source.delimiter or _find_delimiter(sample)
        if not source.delimiter:
            self._remove_padding(sample)
        # The first row is left out where it can be: a header's numbers may have the other mark.
        body = [text[:_SAMPLED_LENGTH] for _, text in self.head[:0:-step] or self.head]
        cells = chain.from_iterable(map(self.split, body))
        self.decimal = source.decimal or decimal_mark(cells, self.delimiter)

    def split(self, text: str) -> list[str]:
        """Return a row's cells, without quotes or the spaces around them."""
        if '"' not in text:
            if self.delimiter == " ":
                return text.split()
            return [cell.strip() for cell in text.split(self.delimiter)]
        text = text.strip() if self.delimiter == " " else text
        reader = csv.reader([text], delimiter=self.delimiter, skipinitialspace=True)
        try:
            cells = [cell.strip() for cell in next(reader)]
        except csv.Error as error:
            raise InputError(f"The row that begins {text[:30]!r} is damaged: {error}.") from error
        # Excel quotes the whole of a row that it could not split, if there are quotes in it.
        is_wrapped = len(cells) == 1 and '"' in cells[0] and self.delimiter in cells[0]
        return self.split(cells[0]) if is_wrapped and cells[0] != text else cells

    def value(self, cell: str) -> float | None:
        """Return a cell's number, NaN if it says that there is none, or None if it is unclear."""
        if "_" not in cell and (self.decimal == "." or "." not in cell):  # float() skips a "_"
            try:
                return float(cell.replace(self.decimal, "."))
            except ValueError:
                pass
        if is_missing_number(cell):
            return math.nan
        return number(self._ungrouped(cell.removesuffix("%").rstrip()), self.decimal)

    def tidy(self, cells: Iterable[str]) -> list[str]:
        """Return a column of text in the form that `to_floats` reads."""
        cells = map(self._ungrouped, cells) if self.source.decimal else cells
        return list(map(with_decimal_point, cells) if self.decimal == "," else cells)

    def _ungrouped(self, cell: str) -> str:
        """Once the user has named the decimal mark, the other one in 1.250 groups thousands."""
        is_grouped = self.source.decimal and self.decimal not in cell and is_doubtful(cell)
        return cell.replace(",", "").replace(".", "") if is_grouped else cell

    def line(self, index: int) -> int:
        return self.head[index][0]

    def text(self, index: int) -> str:
        return self.head[index][1]

    def cells(self, index: int) -> list[str]:
        """Return the cells of a row of the head; none for an index outside it."""
        if index not in self._cells:
            inside = 0 <= index < len(self.head)
            self._cells[index] = self.split(self.text(index)) if inside else []
        return self._cells[index]

    def cell(self, index: int, column: int) -> str:
        cells = self.cells(index)
        return cells[column] if 0 <= column < len(cells) else ""

    def rewrite(self, index: int, text: str) -> None:
        self.head[index] = self.line(index), text
        self._cells.pop(index, None)

    def following(self, index: int, count: int) -> range:
        return range(index, min(index + count, len(self.head)))

    def column(self, first: int, position: int) -> list[str]:
        """Return the cells with which a column starts."""
        return [self.cell(index, position) for index in self.following(first, PROBED_ROWS)]

    def rows(self, start: int) -> Iterator[Row]:
        return chain(self.head[start:], self._rest)

    def batches(self, start: int, max_length: int, max_rows: int) -> Iterator[list[Row]]:
        """Yield the rows from `start` in lists of about `max_length` characters."""
        batch, length = [], 0
        for row in self.rows(start):
            batch.append(row)
            length += len(row[1])
            if length >= max_length or len(batch) == max_rows:
                yield batch
                batch, length = [], 0
        if batch:
            yield batch

    def _lines(self, pieces: Iterable[str]) -> Iterator[Row]:
        line_ends = io.IncrementalNewlineDecoder(None, translate=True)
        count, rest = 0, ""
        for piece in pieces:
            text = rest + line_ends.decode(piece.lstrip("\ufeff")).replace("\xa0", " ")
            start = 0
            while (end := text.find("\n", start)) >= 0:  # for long lines, faster than split
                count += 1
                yield count, text[start:end]
                start = end + 1
            rest = text[start:]
            if len(rest) >= MAX_LINE_LENGTH:
                raise InputError(
                    f"Line {count + 1} is over the limit of {MAX_LINE_LENGTH:,} characters."
                )
        self.open_line = 0 if line_ends.decode("", final=True) else count + 1
        yield count + 1, rest

    def _remove_padding(self, sample: list[str]) -> None:
        """Excel pads a table with its own delimiter, even one that it could not split."""
        marks = _PADDING.replace(self.delimiter, "")
        has_both = self.delimiter == "," and all(";" in text for _, text in self.head)
        if has_both and any(re.search(r",-?[\d.]+;+[^;]", text) for text in sample):
            raise InputError("Both commas and semicolons separate its cells. Use only one.")
        if any(text.endswith(tuple(marks)) for text in sample):
            self.head = [(line, text.rstrip(marks)) for line, text in self.head]
            self._rest = ((line, text.rstrip(marks)) for line, text in self._rest)


def _find_delimiter(sample: list[str]) -> str:
    """Return the delimiter that sets most numbers free; of equals, the one in most lines."""
    starts = []
    for text in sample:
        start = text[:_SAMPLED_LENGTH]
        bare = start.rstrip(_PADDING)
        starts.append(start if is_number(bare) else bare)  # `1,5;` is one number

    def fit(delimiter: str) -> tuple[int, int]:
        lines = [text.split(delimiter) for text in starts if delimiter in text]
        numbers = [sum(is_number(cell.strip('" ')) for cell in cells) for cells in lines]
        if delimiter == " ":  # which also stands between words
            return sum(count for count in numbers if count > 1), 0
        return sum(numbers), len(lines)

    return max(_DELIMITERS, key=fit)


def _join_quoted_lines(lines: Iterator[Row]) -> Iterator[Row]:
    """Yield the rows that are not blank. A quoted cell may run over several lines."""
    for first, text in lines:
        while '"' in text and _ends_inside_quotes(text):
            line, more = next(lines, (0, ""))
            if not line and "\n" not in text:
                break
            is_endless = line - first > _MAX_LINES_IN_CELL or len(text) >= MAX_LINE_LENGTH
            # Two stray quotes, such as ditto marks, would make one row of all that lies between.
            is_row = any(text.count(m) == more.count(m) > _MAX_MARKS_IN_PROSE for m in ",;\t|")
            if not line or is_endless or is_row:
                raise InputError(f"A quote opens on line {first} and never closes. Remove it.")
            text += "\n" + more
        if text.lstrip(' \t,;|"\x1a'):
            yield first, text


def _ends_inside_quotes(text: str) -> bool:
    """An inch mark in the middle of a cell opens nothing."""
    if text.count('"') % 2 == 0:
        return False
    before = re.sub(r'(?<=[^,;\t| ])""', "", text).rpartition('"')[0].rstrip(" ")
    return not before or before[-1] in ',;\t|"'
