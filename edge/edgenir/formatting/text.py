"""Keeps users' text as text, wherever it is printed."""

import re

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[+-]?\d+(\.\d*)?([eE][+-]?\d+)?")
_NEEDS_QUOTES = re.compile('[",\r\n]')
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def spreadsheet_safe(text: str) -> str:
    """A cell that a spreadsheet shows and does not evaluate."""
    if text.startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(text):
        return "'" + text
    return text


def csv_cell(text: str) -> str:
    """Safe, and quoted if need be. The csv module would also search every number for commas."""
    text = spreadsheet_safe(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def printable(text: str) -> str:
    """One line that cannot move a terminal's cursor or change its colours."""
    return text if text.isprintable() else _CONTROL.sub(" ", text)
