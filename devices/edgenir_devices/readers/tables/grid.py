"""A table as a stream of rows, with the separator and decimal mark that it uses."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TextIO, TypeAlias

from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import is_doubtful, is_number

MAX_LINE_LENGTH = 4_000_000
HEAD_ROWS = 300
_HEAD_LENGTH = 2_000_000
_MAX_LINES_IN_CELL = 100
_MOST_MARKS_IN_PROSE = 10
_SAMPLED_ROWS = 8
_SAMPLED_LENGTH = 1500
# A comma may be a decimal mark, so it loses a tie.
_SEPARATORS = ("\t", ";", "|", " ", ",")
_PADDING = ",;"

#: A line's number and its text. A named tuple would nearly double the cost of reading a line.
Row: TypeAlias = tuple[int, str]


class Grid:
    """Rows that are not blank. The layout is found from `head`; `rows` goes on to the end."""

    def __init__(self, rows: Iterable[Row], separator: str | None = None) -> None:
        self._rest = iter(rows)
        self.head: list[Row] = []
        length = 0
        for line, text in self._rest:
            self.head.append((line, text))
            length += len(text)
            if len(self.head) == HEAD_ROWS or (length > _HEAD_LENGTH and len(self.head) > 50):
                break
        step = len(self.head) // _SAMPLED_ROWS + 1
        sample = [_sampled(text) for _, text in self.head[::-step]]
        self.separator = separator or max(_SEPARATORS, key=lambda mark: _fit(sample, mark))
        if not separator:
            self._remove_padding(step)
        self._cells: dict[int, list[str]] = {}
        # The first row is left out where it can be: a header's numbers may have the other mark.
        body = [text[:_SAMPLED_LENGTH] for _, text in self.head[:0:-step]] or sample
        self.decimal_mark = self._find_decimal_mark(body)

    def split(self, text: str) -> list[str]:
        if self.separator == " " and '"' not in text:
            return text.split()
        if '"' not in text:
            return [cell.strip() for cell in text.split(self.separator)]
        text = text.strip() if self.separator == " " else text
        reader = csv.reader([text], delimiter=self.separator, skipinitialspace=True)
        try:
            cells = [cell.strip() for cell in next(reader)]
        except csv.Error as error:
            raise InputError(f"The row that begins {text[:30]!r} is damaged: {error}.") from error
        # Excel quotes the whole of a row that it could not split, if there are quotes in it.
        is_wrapped = len(cells) == 1 and '"' in cells[0] and self.separator in cells[0]
        return self.split(cells[0]) if is_wrapped and cells[0] != text else cells

    def line(self, index: int) -> int:
        return self.head[index][0]

    def text(self, index: int) -> str:
        return self.head[index][1]

    def cells(self, index: int) -> list[str]:
        """The cells of a row of the head."""
        if index not in self._cells:
            self._cells[index] = self.split(self.text(index))
        return self._cells[index]

    def cell(self, index: int, column: int) -> str:
        cells = self.cells(index)
        return cells[column] if column < len(cells) else ""

    def rewrite(self, index: int, text: str) -> None:
        self.head[index] = self.line(index), text
        self._cells.pop(index, None)

    def following(self, index: int, count: int) -> range:
        return range(index, min(index + count, len(self.head)))

    def rows(self, start: int) -> Iterator[Row]:
        return chain(self.head[start:], self._rest)

    def _remove_padding(self, step: int) -> None:
        """Excel pads a table with its own separator, even one that it could not split."""
        marks = _PADDING.replace(self.separator, "")
        probed = [text for _, text in self.head[::-step]]
        has_both = self.separator == "," and all(";" in text for _, text in self.head)
        if has_both and any(re.search(r",-?[\d.]+;+[^;\n]", text) for text in probed):
            raise InputError("Both commas and semicolons separate its cells. Use only one.")
        if any(text.rstrip("\n").endswith(tuple(marks)) for text in probed):
            self.head = [_unpadded(row, marks) for row in self.head]
            self._rest = (_unpadded(row, marks) for row in self._rest)

    def _find_decimal_mark(self, sample: list[str]) -> str:
        marked = [
            cell for text in sample for cell in self.split(text) if "," in cell or "." in cell
        ]
        if not any("," in cell for cell in marked):
            return "."
        numbers = [cell for cell in marked if is_number(cell)]
        clear = [cell for cell in numbers if not is_doubtful(cell)]
        if not clear and self.separator == ";":
            clear = numbers
        commas = sum(cell.rfind(",") > cell.rfind(".") for cell in clear)
        return "," if commas * 2 > len(clear) else "."


def _unpadded(row: Row, marks: str) -> Row:
    line, text = row
    return line, text.rstrip(marks + "\n") + "\n" * text.endswith("\n")


def _sampled(text: str) -> str:
    """A row's start, less any padding. That of `1,5;` stays, to show that it is one number."""
    text = text[:_SAMPLED_LENGTH].strip("\n")
    bare = text.rstrip(_PADDING)
    return text if bare == text or is_number(bare) else bare


def _fit(sample: list[str], separator: str) -> tuple[int, int]:
    """How many numbers a separator sets free, and how many lines it splits."""
    lines = [text.split(separator) for text in sample if separator in text]
    numbers = [sum(is_number(cell.strip('" ')) for cell in cells) for cells in lines]
    if separator == " ":  # which also stands between words
        return sum(count for count in numbers if count > 1), 0
    return sum(numbers), len(lines)


def text_rows(stream: TextIO) -> Iterator[Row]:
    """Each row with its line number. A quoted cell may run over several lines."""
    line = 0
    while text := stream.readline(MAX_LINE_LENGTH):
        line += 1
        first = line
        while '"' in text and _ends_inside_quotes(text):
            more = stream.readline(MAX_LINE_LENGTH)
            if not more and line == first:
                break
            is_endless = line - first == _MAX_LINES_IN_CELL or len(text) >= MAX_LINE_LENGTH
            if not more or is_endless or _are_two_rows(text, more):
                raise InputError(f"A quote opens on line {first} and never closes. Remove it.")
            text += more
            line += 1
        if len(text) >= MAX_LINE_LENGTH:
            raise InputError(f"Line {first} is over the limit of {MAX_LINE_LENGTH:,} characters.")
        if text.lstrip(' \t\n,;|"\x1a'):
            yield first, text


def _are_two_rows(text: str, more: str) -> bool:
    """Two stray quotes, such as ditto marks, would make one row of all that lies between them."""
    return any(text.count(mark) == more.count(mark) > _MOST_MARKS_IN_PROSE for mark in ",;\t|")


def _ends_inside_quotes(text: str) -> bool:
    """An inch mark in the middle of a cell opens nothing."""
    if text.count('"') % 2 == 0:
        return False
    before = re.sub(r'(?<=[^,;\t| ])""', "", text).rpartition('"')[0].rstrip(" ")
    return not before or before[-1] in ',;\t|"'
