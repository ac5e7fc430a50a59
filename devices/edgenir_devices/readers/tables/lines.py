"""Splits a table's text into rows, many at a time. A quoted cell may run over several lines."""

import io
import re
from collections.abc import Iterable, Iterator
from itertools import compress, repeat
from typing import NamedTuple

from edgenir_devices.errors import InputError
from edgenir_devices.readers.cuts import ENDS_IN_ZEROS, UNWRITTEN

MAX_LINE_LENGTH = 4_000_000
_MAX_LINES_IN_CELL = 100
_MAX_MARKS_IN_PROSE = 10
_LONG_LINE = 300
_BLANK = ' \t,;|"\x1a'


class Rows(NamedTuple):
    """Some rows of a table. A tuple for each row would cost as much as parsing its numbers."""

    lines: list[int]  # where each begins, from 1
    texts: list[str]


class LineReader:
    """Yields the rows that are not blank, from text that comes in pieces."""

    def __init__(self, pieces: Iterable[str]) -> None:
        self._pieces = pieces
        #: The last line's number, if it has no line end and so may have been cut.
        self.unterminated_line = 0

    def __iter__(self) -> Iterator[Rows]:
        line_ends = io.IncrementalNewlineDecoder(None, translate=True)
        line, rest = 1, ""
        for piece in self._pieces:
            text = rest + line_ends.decode(piece.lstrip("\ufeff")).replace("\xa0", " ")
            texts = _split_lines(text)
            whole = _join_quoted_lines(texts, line) if '"' in text else len(texts) - 1
            yield _without_blanks(texts[:whole], line)
            line, rest = line + whole, "\n".join(texts[whole:])
            if len(rest) >= MAX_LINE_LENGTH:
                raise InputError(
                    f"Line {line} is over the limit of {MAX_LINE_LENGTH:,} characters."
                )
        if rest.endswith(UNWRITTEN):
            raise InputError(ENDS_IN_ZEROS)
        if "\n" in rest and _ends_inside_quotes(rest):
            raise _unclosed_quote(line)
        self.unterminated_line = 0 if line_ends.decode("", final=True) else line
        yield _without_blanks([rest], line)


def _split_lines(text: str) -> list[str]:
    if 0 <= text.find("\n", len(text) // 2) - text.rfind("\n", 0, len(text) // 2) < _LONG_LINE:
        return text.split("\n")
    texts, start = [], 0
    while (end := text.find("\n", start)) >= 0:  # for long lines, faster than split
        texts.append(text[start:end])
        start = end + 1
    return [*texts, text[start:]]


def _without_blanks(texts: list[str], first_line: int) -> Rows:
    lines = range(first_line, first_line + len(texts))
    filled = list(map(str.lstrip, texts, repeat(_BLANK)))
    if all(filled):
        return Rows(list(lines), texts)
    return Rows(list(compress(lines, filled)), list(compress(texts, filled)))


def _join_quoted_lines(texts: list[str], first_line: int) -> int:
    """Move each row's further lines into its first, and leave them blank.

    Returns where the last row begins, which the next piece may continue.
    """
    row = 0
    while row < len(texts) - 1:
        text, end = texts[row], row + 1
        while _ends_inside_quotes(text):
            is_endless = end - row > _MAX_LINES_IN_CELL or len(text) >= MAX_LINE_LENGTH
            if end == len(texts) - 1 and not is_endless:
                return row
            # Two stray quotes, such as ditto marks, would make one row of all that lies between.
            counts = ((text.count(mark), texts[end].count(mark)) for mark in ",;\t|")
            if is_endless or any(above == below > _MAX_MARKS_IN_PROSE for above, below in counts):
                raise _unclosed_quote(first_line + row)
            text, end = f"{text}\n{texts[end]}", end + 1
        texts[row:end] = [text] + [""] * (end - row - 1)
        row = end
    return row


def _ends_inside_quotes(text: str) -> bool:
    """Return whether a quoted cell is still open. An inch mark within a cell opens none."""
    if text.count('"', 0, text.rfind('"') + 1) % 2 == 0:
        return False
    before = re.sub(r'(?<=[^,;\t| ])""', "", text).rpartition('"')[0].rstrip(" ")
    return not before or before[-1] in ',;\t|"'


def _unclosed_quote(line: int) -> InputError:
    return InputError(f"A quote opens on line {line} and never closes. Remove it.")
