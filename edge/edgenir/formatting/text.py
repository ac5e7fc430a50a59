"""Keeps users' text as text, wherever it is printed."""

import re
from typing import Any

from edgenir_devices import spreadsheet

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
# These reorder the text around them. Joiners, which Persian and Hindi spell with, are kept.
_DIRECTION_MARKS = re.compile(r"[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")
_UNESCAPED = re.compile(rf"[\x7f-\x9f\u2028\u2029]|{_DIRECTION_MARKS.pattern}")


def spreadsheet_safe(text: str) -> str:
    """Return a cell that a spreadsheet shows and does not evaluate, and a terminal only prints."""
    return spreadsheet.spreadsheet_safe(_printable_lines(text))


def csv_cell(text: str) -> str:
    """Return a cell that is safe in a spreadsheet and a terminal, quoted if need be."""
    return spreadsheet.csv_cell(_printable_lines(text))


def printable(text: str) -> str:
    """Return one line that cannot move a terminal's cursor, recolour it or reorder its text."""
    return text if text.isprintable() else _DIRECTION_MARKS.sub("", _CONTROL.sub(" ", text))


def escaped_json(text: str) -> str:
    """Return the same JSON, with the characters that a terminal would act on as escapes."""
    if text.isascii() and "\x7f" not in text:
        return text
    return _UNESCAPED.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def storable(value: Any) -> Any:
    """Escape the bytes that are not text, which a file's name or an argument may hold."""
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


def _printable_lines(text: str) -> str:
    if text.isprintable():
        return text
    return "\n".join(printable(line).strip() for line in text.splitlines())
