"""Signs that a file ends in the middle of a number, as when a copy was interrupted."""

from collections.abc import Sequence
from itertools import pairwise

from edgenir_devices.readers.cells import is_number, number

_MIN_CELLS = 20  # to show a habit of writing decimals
_MIN_STEPS = 8
_LEAP = 5  # times the largest of the steps before it


def looks_cut(cells: Sequence[str]) -> bool:
    """Return whether the last of a run of numbers is shorter than the others show it should be.

    Ask this only of a line with no line end. Many whole files have none, so that alone is no sign.
    """
    *others, last = (cell.strip('" ') for cell in cells[-10 * _MIN_CELLS :])
    others = list(filter(is_number, others))
    return bool(others) and (_lacks_decimals(others, last) or _leaps(others[-_MIN_CELLS:], last))


def _lacks_decimals(others: list[str], last: str) -> bool:
    if last and not is_number(last):
        return False
    *decimals, kept = (len(cell.replace(",", ".").partition(".")[2]) for cell in (*others, last))
    if min(decimals) < max(decimals):  # trailing zeros are dropped, so one fewer may be chance
        return len(others) >= _MIN_CELLS and kept < min(decimals) - 1
    pads_with_zeros = len(others) >= _MIN_STEPS and any(cell.endswith("0") for cell in others)
    return kept < decimals[0] and (pads_with_zeros or len(others) >= _MIN_CELLS)


def _leaps(others: list[str], last: str) -> bool:
    """A whole number, or one with an exponent, changes greatly when it loses a digit."""
    if len(others) <= _MIN_STEPS or len(last) >= len(others[-1]) or not is_number(last):
        return False
    values = [number(cell) or 0 for cell in (*others, last)]
    *steps, leap = (abs(after - before) for before, after in pairwise(values))
    return leap > _LEAP * max(steps) > 0
