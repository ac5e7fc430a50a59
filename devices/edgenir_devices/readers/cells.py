"""Numbers and names in a table's cells."""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats

SAMPLE_NAMES = (
    *("sample_id", "sample", "sample_name"),
    *("sample_no", "sample_number", "sample#", "sample_code", "id", "name"),
)
TOTALS = frozenset(
    word + colon for word in ("total", "totals", "grand total", "sum") for colon in ("", ":")
)

_MISSING = frozenset(("", "-", "na", "n/a", "#n/a", "<na>", "nan", "-nan(ind)", "nan(ind)", "null"))
# A mark before exactly three digits may be a decimal mark or may group thousands.
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([.,' \xa0\u202f])\d{3}(?:\2\d{3})*)(?!\2)([.,]\d+)?")


class _Ambiguous(str):
    """A cell such as 1.234 in a table whose decimal mark is the comma."""


def number(cell: str, decimal_mark: str | None = None) -> float | None:
    """A cell's value, or None. Given the table's decimal mark, a doubtful 1,234 is None too."""
    if decimal_mark and decimal_mark not in cell and is_doubtful(cell):
        return None
    if "_" in cell:  # which float() would skip
        return None
    cell = cell.replace("\N{MINUS SIGN}", "-")
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        grouped = _GROUPED.fullmatch(cell)
    if not grouped:
        return None
    whole, separator, fraction = grouped.groups("")
    return float(whole.replace(separator, "") + fraction.replace(",", "."))


def is_doubtful(cell: str) -> bool:
    return _EITHER_WAY.fullmatch(cell) is not None


def is_number(cell: str) -> bool:
    value = number(cell)
    return value is not None and math.isfinite(value)


def measurement(cell: str, decimal_mark: str) -> float | None:
    """As `number`, with NaN for a cell that says there is no value."""
    return math.nan if is_missing_number(cell) else number(cell, decimal_mark)


def is_missing_label(cell: str) -> bool:
    """Return whether a cell gives no class: it is empty, NA or the like. `none` is a class."""
    return cell.strip().lower() in _MISSING


def is_missing_number(cell: str) -> bool:
    """Return whether a cell gives no number: it is empty, NA, None or the like."""
    return is_missing_label(cell) or cell.strip().lower() == "none"


is_unknown = is_missing_label


def with_decimal_point(cell: str) -> str:
    """A cell of a decimal-comma table, in a form that `to_floats` can read on its own."""
    if "." in cell and is_doubtful(cell):
        return _Ambiguous(cell)
    if "," in cell and is_number(cell):
        return (
            cell.replace(".", "").replace(",", ".") if cell.rfind(",") > cell.rfind(".") else cell
        )
    return cell


def to_floats(cells: Sequence[str], column: str = "the column") -> Floats:
    """The numbers in a column that a reader gave, with NaN where a cell is empty or NA."""
    values = np.empty(len(cells))
    for row, cell in enumerate(cells):
        value = None if isinstance(cell, _Ambiguous) else measurement(cell.strip(), ".")
        if value is None or math.isinf(value):
            advice = "Write a number, or leave the cell empty."
            if is_doubtful(cell):
                advice = "Its mark could group thousands: use one decimal mark in the whole table."
            place = f"Row {row + 1} of {column} holds {cell[:40]!r}, counting from below the header"
            raise InputError(f"{place}. {advice}")
        values[row] = value
    return values


def is_remark(cells: list[str]) -> bool:
    """A comment, a sentence or a row of totals. Anything else may be what is left of a sample."""
    if cells[0].startswith(("#", ">>>>>")):
        return not any(cells[1:])
    if len(cells) == 1:
        return len(cells[0].split()) > 2 or not plain_name(cells[0])
    # A spreadsheet pads a sentence to the table's width, as it does the name of a missing scan.
    return cells[0].lower() in TOTALS or (len(cells[0].split()) > 4 and not any(cells[1:]))


def label_key(label: str) -> str | float:
    """1, 1.0 and 1,0 are one label, and so are Pure and pure."""
    value = number(label)
    return value if value is not None and math.isfinite(value) else label.strip().casefold()


def distinct_labels(cells: Sequence[str]) -> dict[str | float, str]:
    """Each label's first spelling, by its key. Numbers come in rising order, then words."""
    spellings = {label_key(cell): cell for cell in reversed(cells)}
    numbers = sorted(key for key in spellings if isinstance(key, float))
    words = sorted((key for key in spellings if isinstance(key, str)), key=spellings.__getitem__)
    ordered: list[str | float] = [*numbers, *words]
    return {key: spellings[key] for key in ordered}


def plain_name(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return "".join(filter(str.isalnum, name.casefold()))


def find_column(names: Iterable[str], *wanted: str) -> str | None:
    """The header for the first of `wanted` that is there: "Sample ID" answers to "sample_id"."""
    names = list(names)
    for name in wanted:
        for form in (str, str.casefold, lambda text: re.sub(r"[\s_.:-]", "", text.casefold())):
            for header in names:
                if form(header) == form(name):
                    return header
    return None


def distinct_names(header: Sequence[str], positions: Iterable[int]) -> list[str]:
    """A name for each of these columns, so that a blank or repeated header loses no column."""
    names: dict[str, None] = {}
    for position in positions:
        name = header[position] or f"column {position + 1}"
        while name in names:
            name += f" (column {position + 1})"
        names[name] = None
    return list(names)
