"""Refuses rows whose surplus cells would put values under the wrong names."""

import re
from collections.abc import Sequence
from itertools import pairwise

from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import SAMPLE_NAMES, find_column, is_number
from edgenir_devices.readers.tables.axis_detection import continue_spectra
from edgenir_devices.readers.tables.grid import Grid

_PROBED_ROWS = 9
QUOTE_SEPARATORS = "Put quotes around a cell that holds the separator, such as a decimal comma."


def longer_rows(grid: Grid, header: list[str], first: int) -> list[list[str]]:
    """The first rows, if each has one cell more than the header."""
    probed = grid.following(first, _PROBED_ROWS)
    if any(len(grid.cells(index)) != len(header) + 1 for index in probed):
        return []
    return [grid.cells(index) for index in probed]


def has_pandas_index(rows: list[list[str]]) -> bool:
    return len(rows) > 1 and all(cells[0] == str(at) for at, cells in enumerate(rows))


def check_in_line(grid: Grid, header: list[str], first: int, points: Sequence[int] = ()) -> None:
    """One cell more in every row is harmless only as a spare separator at the end."""
    rows = longer_rows(grid, header, first)
    spills = points and continue_spectra([cells[points[-1] + 1 :: -1][:5] for cells in rows])
    if spills or has_pandas_index(rows) or any(cells[-1] for cells in rows):
        raise InputError(
            f"From line {grid.line(first)}, the rows have one cell more than the header. Name "
            f"every column: pandas' index_label=False leaves out the first. {QUOTE_SEPARATORS}"
        )


def check_decimal_commas(header: list[str], rows: dict[int, list[str]]) -> None:
    """Between commas, 1,5 is two cells. Only a row out of shape shows that it was one number."""
    with_decimals = [len(cells) for cells in rows.values() if any(map(_is_decimal, cells))]
    is_ragged = any(len(cells) != len(header) for cells in rows.values())
    longest, id_column = max(with_decimals, default=0), find_column(header, *SAMPLE_NAMES)
    for line, cells in rows.items():
        is_misshapen = len(cells) > longest if longest else is_ragged
        headed = zip([*header, ""], cells, strict=False)
        for (name, whole), (next_name, fraction) in pairwise(headed):
            may_be_split = name and name != id_column and (is_misshapen or not next_name)
            if may_be_split and re.fullmatch(r"[+-]?\d+,\d+", f"{whole},{fraction}"):
                raise InputError(
                    f"Line {line} has {whole},{fraction} under {name}, which may be one number or "
                    "two cells. Write decimal points, and give each row one cell for each name."
                )


def _is_decimal(cell: str) -> bool:
    return ("." in cell or "," in cell) and is_number(cell)
