"""Numbers and names in a table's cells."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from edgenir_devices.errors import InputError
from edgenir_devices.readers.notes import log
from edgenir_devices.signals import Floats
from edgenir_devices.units import is_unit, split_unit, unit_key

SAMPLE_NAMES = (
    *("sample_id", "sample", "sample_name"),
    *("sample_no", "sample_number", "sample_num", "sample_nr"),
    *("sample#", "sample_code", "id", "name"),
)
TOTALS = frozenset(
    word + colon for word in ("total", "totals", "grand total", "sum") for colon in ("", ":")
)

_MISSING = frozenset(("", "-", "na", "n/a", "#n/a", "<na>", "nan", "-nan(ind)", "nan(ind)", "null"))
# A mark before exactly three digits may be a decimal mark or may group thousands.
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([.,' \xa0\u202f])\d{3}(?:\2\d{3})*)(?!\2)([.,]\d+)?")
_QUANTITY = re.compile(r"((?:[<>≤≥]=?\s?)?[+-]?[\d.,]{1,30})\s{0,3}([^\d\s.,].{0,11})")
_BOUND = r"[<>≤≥].+|n\.?\s?d\.?|not detected|b?lo[dq]|bdl"


class _Ambiguous(str):
    """A cell such as 1.234 in a table whose decimal mark is the comma."""

    def __str__(self) -> str:
        return self  # so that str() does not remove the doubt


def number(cell: str, decimal_mark: str | None = None) -> float | None:
    """Return a cell's value, or None. Given the decimal mark, a doubtful 1,234 is None too."""
    if decimal_mark and decimal_mark not in cell and is_doubtful(cell):
        return None
    if "_" in cell:  # which float() would skip
        return None
    if not cell.isascii():
        cell = cell.replace("\N{MINUS SIGN}", "-").replace("\N{FULLWIDTH FULL STOP}", ".")
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        grouped = _GROUPED.fullmatch(cell)
    if not grouped:
        return None
    whole, separator, fraction = grouped.groups("")
    return float(whole.replace(separator, "") + fraction.replace(",", "."))


def numbers(cells: Sequence[str]) -> Floats:
    """Return the `number` of each cell, with NaN for None."""
    if "_" not in "".join(cells):
        with suppress(ValueError):
            return np.array([float(cell.replace(",", ".")) for cell in cells])
    return np.array(list(map(number, cells)), dtype=float)


def is_doubtful(cell: str) -> bool:
    """Return whether a cell's mark could be a decimal mark or could group thousands."""
    return _EITHER_WAY.fullmatch(cell) is not None


def why_unclear(cell: str) -> str:
    """Return the clause with which a message follows a cell that could not be read."""
    return "which is not a clear number" + " without --decimal" * is_doubtful(cell)


def is_number(cell: str) -> bool:
    value = number(cell)
    return value is not None and math.isfinite(value)


def is_clear_number(cell: str) -> bool:
    """Return whether a cell that a reader gave is a number, with no doubt about its mark."""
    return is_number(cell) and number(cell, ".") is not None and not isinstance(cell, _Ambiguous)


def decimal_mark(cells: Iterable[str], delimiter: str) -> str:
    """Return the mark that most of a table's clear numbers use; a comma wins a tie."""
    marked = [cell for cell in cells if "," in cell or "." in cell]
    if not any("," in cell for cell in marked):
        return "."
    bare = (cell if cell[-1].isdigit() else split_quantity(cell)[0] for cell in marked)
    if "." not in "".join(marked):  # then one number settles it
        found = (is_number(cell) and (delimiter == ";" or not is_doubtful(cell)) for cell in bare)
        return "," if any(found) else "."
    numeric = list(filter(is_number, bare))
    clear = [cell for cell in numeric if not is_doubtful(cell)]
    if not clear and delimiter == ";":
        clear = numeric
    commas = sum(cell.rfind(",") > cell.rfind(".") for cell in clear)
    return "," if commas and commas * 2 >= len(clear) else "."


def split_quantity(cell: str) -> tuple[str, str | None]:
    """Split a cell such as `22.5 %` into its number and its unit, which must be a known one."""
    parts = _QUANTITY.fullmatch(cell)
    return (parts[1], parts[2]) if parts and is_unit(parts[2]) else (cell, None)


def unit_of_cells(cells: Iterable[str], header: str = "") -> str | None:
    """Return the unit written in a column's cells, if it holds for every number and the header."""
    stated = split_unit(header)[1]
    stated = stated if stated and is_unit(stated) else None
    quantities = [split_quantity(cell.strip()) for cell in cells]
    written = next((unit for _, unit in quantities if unit), None)
    if written is None:
        return None
    units = {unit or stated or "" for digits, unit in quantities if unit or is_number(digits)}
    return written if len(set(map(unit_key, {*units, stated or written}))) == 1 else None


def is_bound(cell: str) -> bool:
    """Return whether a cell gives only a limit, such as `<0.5` or `n.d.`, in place of a value."""
    return re.fullmatch(_BOUND, cell.strip().lower()) is not None


def is_missing_label(cell: str) -> bool:
    """Return whether a cell gives no class: it is empty, NA or the like. `none` is a class."""
    return cell.strip().lower() in _MISSING


def is_missing_number(cell: str) -> bool:
    """Return whether a cell gives no number: it is empty, NA, None or the like."""
    return is_missing_label(cell) or cell.strip().lower() == "none"


def with_decimal_point(cell: str) -> str:
    """Return a cell of a decimal-comma table in a form that `to_floats` can read on its own."""
    if cell.replace(",", "", 1).isdecimal():  # nearly every cell
        return cell.replace(",", ".")
    digits, unit = split_quantity(cell)
    if unit:
        pointed = with_decimal_point(digits)
        return type(pointed)(cell.replace(digits, pointed, 1))
    if "." in cell and is_doubtful(cell):
        return _Ambiguous(cell)
    if "," in cell and is_number(cell):
        return (
            cell.replace(".", "").replace(",", ".") if cell.rfind(",") > cell.rfind(".") else cell
        )
    return cell


def to_floats(cells: Sequence[str], column: str = "the column") -> Floats:
    """Return the numbers in a column that a reader gave, with NaN where a cell is empty or NA.

    The cells may share a unit, as in `22.5 %`. Anything else raises InputError, naming the cell.
    """
    has_unit = unit_of_cells(cells, column)
    values = np.empty(len(cells))
    for row, cell in enumerate(cells):
        digits = split_quantity(cell.strip())[0] if has_unit else cell.strip()
        value = math.nan if is_missing_number(cell) else number(digits, ".")
        if value is None or math.isinf(value) or isinstance(cell, _Ambiguous):
            advice = "Write a number, or leave the cell empty."
            if is_doubtful(digits):
                advice = "Its mark could group thousands: remove it if so, or give --decimal."
            elif split_quantity(digits)[1]:
                advice = "Give the whole column in one unit."
            place = f"Row {row + 1} of {column} holds {cell[:40]!r}, counting from below the header"
            raise InputError(f"{place}. {advice}")
        values[row] = value
    return values


def reference_values(cells: Sequence[str], column: str = "the column") -> Floats:
    """Return a laboratory's values as `to_floats` does, but NaN and a note for one like `<0.5`."""
    if bounds := [row for row, cell in enumerate(cells) if is_bound(cell)]:
        log.warning(
            "Left out %d of the values of %s, which give only a limit (first: %r in row %d).",
            *(len(bounds), column, cells[bounds[0]][:40], bounds[0] + 1),
        )
    return to_floats(["" if is_bound(cell) else cell for cell in cells], column)


def is_remark(cells: list[str]) -> bool:
    """Return whether a row is a comment, a sentence or a total, and not the rest of a sample."""
    if cells[0].startswith(("#", ">>>>>")):
        return not any(cells[1:])
    if len(cells) == 1:
        return len(cells[0].split()) > 2 or not plain_name(cells[0])
    # A spreadsheet pads a sentence to the table's width, as it does the name of a missing scan.
    return cells[0].lower() in TOTALS or (len(cells[0].split()) > 4 and not any(cells[1:]))


def label_key(label: str) -> str | float:
    """Return a label in a form that compares 1, 1.0 and 1,0 as equal, and Pure and pure."""
    value = number(label)
    return value if value is not None and math.isfinite(value) else label.strip().casefold()


def distinct_labels(cells: Sequence[str]) -> dict[str | float, str]:
    """Return each label's first spelling by its key: numbers in rising order, then words."""
    spellings = {label_key(cell): cell for cell in reversed(cells)}
    values = sorted(key for key in spellings if isinstance(key, float))
    words = sorted((key for key in spellings if isinstance(key, str)), key=spellings.__getitem__)
    ordered: list[str | float] = [*values, *words]
    return {key: spellings[key] for key in ordered}


def plain_name(name: str) -> str:
    """Return a name without its case, spaces and punctuation."""
    return "".join(filter(str.isalnum, name.casefold()))


def find_column(names: Iterable[str], *wanted: str) -> str | None:
    """Return the header of the first of `wanted` that is there: "Sample ID" for "sample_id"."""
    names = list(names)
    for name in wanted:
        for form in (str, str.casefold, lambda text: re.sub(r"[\s_.:-]", "", text.casefold())):
            for header in names:
                if form(header) == form(name):
                    return header
    return None


def distinct_names(header: Sequence[str], positions: Iterable[int]) -> list[str]:
    """Return a name for each of these columns, even under a blank or repeated header."""
    names: dict[str, None] = {}
    for position in positions:
        name = header[position] or f"column {position + 1}"
        while name in names:
            name += f" (column {position + 1})"
        names[name] = None
    return list(names)
