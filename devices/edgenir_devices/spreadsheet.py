"""Keeps users' text as text in a CSV file that a spreadsheet will open."""

import re

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[+-]?\d+(\.\d*)?([eE][+-]?\d+)?")
_NEEDS_QUOTES = re.compile('[",\r\n]')


def spreadsheet_safe(text: str) -> str:
    """Return a cell that a spreadsheet shows and does not evaluate."""
    if text.startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(text):
        return "'" + text
    return text


def csv_cell(text: str) -> str:
    """Return a safe cell, quoted if need be. The csv module would also search every number."""
    text = spreadsheet_safe(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
