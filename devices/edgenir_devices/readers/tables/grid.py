"""A table as a stream of rows, with the delimiter and the decimal mark that it uses."""

import csv
import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby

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
from edgenir_devices.readers.tables.lines import LineReader, Rows

HEAD_ROWS = 300
PROBED_ROWS = 24
_HEAD_LENGTH = 2_000_000
_MIN_HEAD_ROWS = 50
_SAMPLED_ROWS = 8
_SAMPLED_LENGTH = 1500
_SAMPLED_END = 60
_LONG_RUN = re.compile(rf"[-0-9.,;\t ]{{{2 * _SAMPLED_END},}}")
_DELIMITERS = ("\t", ";", "|", " ", ",")  # a comma may be a decimal mark, so it loses a tie
_PADDING = ",;"


class Grid:
    """A table's rows, without the blank ones.

    The layout is found from the first rows, `head`. `batches` goes on to the end of the file.
    """

    def __init__(self, source: Source, text: Iterable[str]) -> None:
        self.source = source
        self._reader = LineReader(text)
        self._unread = iter(self._reader)
        self._cells: dict[int, list[str]] = {}
        self._padding = ""
        self._lines, texts = self._first_rows()
        self.head, self._below_head = texts[:HEAD_ROWS], texts[HEAD_ROWS:]
        step = len(self.head) // _SAMPLED_ROWS + 1
        self.delimiter = source.delimiter or _find_delimiter(self.head[::-step])
        if not source.delimiter:
            self._remove_padding(self.head[::-step])
        self.decimal = source.decimal or self._find_decimal_mark(step)

    @property
    def unterminated_line(self) -> int:
        """The last line's number, if it has no line end and so may have been cut."""
        return self._reader.unterminated_line

    def split(self, text: str) -> list[str]:
        """Return a row's cells, without quotes or the spaces around them."""
        if '"' not in text:
            if self.delimiter == " ":
                return text.split()
            cells = text.split(self.delimiter)
            is_tight = text.isascii() and " " not in text and "\t" not in text
            return cells if is_tight else list(map(str.strip, cells))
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
        """Remove the thousands mark from 1.250, if the user named the other mark as decimal."""
        is_grouped = self.source.decimal and self.decimal not in cell and is_doubtful(cell)
        return cell.replace(",", "").replace(".", "") if is_grouped else cell

    def line(self, index: int) -> int:
        return self._lines[index]

    def text(self, index: int) -> str:
        return self.head[index]

    def cells(self, index: int) -> list[str]:
        """Return the cells of a row of the head; none for an index outside it."""
        if index not in self._cells:
            inside = 0 <= index < len(self.head)
            self._cells[index] = self.split(self.text(index)) if inside else []
        return self._cells[index]

    def cell(self, index: int, column: int) -> str:
        cells = self._cells.get(index) or self.cells(index)
        return cells[column] if 0 <= column < len(cells) else ""

    def cells_at(self, index: int, columns: list[int]) -> list[str]:
        cells = self.cells(index) + [""] * (max(columns, default=0) + 1)
        return list(map(cells.__getitem__, columns))

    def rewrite(self, index: int, text: str) -> None:
        self.head[index] = text
        self._cells.pop(index, None)

    def following(self, index: int, count: int) -> range:
        return range(index, min(index + count, len(self.head)))

    def column(self, first: int, position: int) -> list[str]:
        """Return the cells with which a column starts."""
        return [self.cell(index, position) for index in self.following(first, PROBED_ROWS)]

    def rows(self, start: int) -> Iterator[tuple[int, str]]:
        """Yield each row's line number and text, from `start` to the file's end."""
        for batch in self.batches(start, _HEAD_LENGTH, HEAD_ROWS):
            yield from zip(*batch, strict=True)

    def batches(self, start: int, max_length: int, max_rows: int) -> Iterator[Rows]:
        """Yield the rows from `start` to the file's end, about `max_length` characters at once."""
        first = Rows(self._lines[start:], self.head[start:] + self._below_head)
        lines: list[int] = []
        texts: list[str] = []
        length = 0
        for rows in chain([first], self._unread):
            lines += rows.lines
            texts += self._unpadded(rows.texts)
            length += sum(map(len, rows.texts))
            if length >= max_length or len(texts) >= max_rows:
                for at in range(0, len(texts), max_rows):
                    yield Rows(lines[at : at + max_rows], texts[at : at + max_rows])
                lines, texts, length = [], [], 0
        if texts:
            yield Rows(lines, texts)

    def _first_rows(self) -> Rows:
        first, length = Rows([], []), 0
        for lines, texts in self._unread:
            first.lines.extend(lines)
            first.texts.extend(texts)
            if len(first.texts) >= HEAD_ROWS:
                break
            length += sum(map(len, texts))
            if length > _HEAD_LENGTH and len(first.texts) > _MIN_HEAD_ROWS:
                break
        return first

    def _find_decimal_mark(self, step: int) -> str:
        # The first row is left out where it can be: a header's numbers may have the other mark.
        for body in (self.head[:0:-step] or self.head, self.head[1:]):
            cells = list(chain.from_iterable(map(self.split, map(_shortened, body))))
            mark = decimal_mark(cells, self.delimiter)
            if mark == "," or not any("," in cell and is_doubtful(cell) for cell in cells):
                break  # otherwise every row is searched for a clear number, such as 0,985
        return mark

    def _remove_padding(self, sample: list[str]) -> None:
        """Excel pads a table with its own delimiter, even one that it could not split."""
        marks = _PADDING.replace(self.delimiter, "")
        has_both = self.delimiter == "," and all(";" in text for text in self.head)
        if has_both and any(re.search(r",-?[\d.]+;+[^;]", text) for text in sample):
            raise InputError("Both commas and semicolons separate its cells. Use only one.")
        if any(text.endswith(tuple(marks)) for text in sample):
            self._padding = marks
            self.head = self._unpadded(self.head)

    def _unpadded(self, texts: list[str]) -> list[str]:
        return [text.rstrip(self._padding) for text in texts] if self._padding else texts


def _shortened(text: str) -> str:
    """Return a row's start, with only the two ends of a long run of numbers."""
    text = text[:_SAMPLED_LENGTH]
    if len(text) < 4 * _SAMPLED_END:
        return text
    return _LONG_RUN.sub(lambda run: run[0][:_SAMPLED_END] + run[0][-_SAMPLED_END:], text)


def _find_delimiter(sample: list[str]) -> str:
    """Return the delimiter that sets most numbers free; of equals, the one in most lines."""
    starts = []
    for start in map(_shortened, sample):
        bare = start.rstrip(_PADDING)
        starts.append(start if bare == start or is_number(bare) else bare)  # `1,5;` is one number
    found = [mark for mark in _DELIMITERS if mark in "".join(starts)]
    if len(found) == 1 and found != [" "]:
        return found[0]

    def fit(delimiter: str) -> tuple[int, int]:
        lines = [text.split(delimiter) for text in starts if delimiter in text]
        if delimiter == " ":
            return sum(map(_spaced_numbers, lines)), 0
        cells = [cell.strip('" ') for cell in chain(*lines) if ";" not in cell]  # quick to rule out
        return sum(map(is_number, cells)), len(lines)

    return max(_DELIMITERS, key=fit)


def _spaced_numbers(words: list[str]) -> int:
    """Count the numbers between spaces, if there are several.

    Among other delimiters only runs of them count, since `abs 850 nm,abs 852 nm` has spaces too.
    """
    words = list(filter(None, words))
    are_numbers = [word[-1] not in ",\t" and is_number(word.strip('"')) for word in words]
    others = "".join(word for word, found in zip(words, are_numbers, strict=True) if not found)
    counts = [sum(are_numbers)]
    if re.search("[,;|\t]", others):
        counts = [sum(run) for _, run in groupby(are_numbers)]
    return sum(count for count in counts if count > 1)
