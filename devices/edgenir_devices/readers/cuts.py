"""Signs that a file was cut short.

An interrupted copy may end in the middle of a number. After a power cut, or a card that was pulled
out, a file may have its full size and end in zero bytes.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import is_number, number
from edgenir_devices.readers.source import COPY_AGAIN
from edgenir_devices.spectra import Spectra

UNWRITTEN = "\0" * 16
ENDS_IN_ZEROS = f"It is cut: its end was never written, and holds only zeros. {COPY_AGAIN}"

_MIN_ZEROS = 4  # points
_MIN_CELLS = 20  # to show a habit of writing decimals
_AMPLE_DECIMALS = 8  # whatever follows these is below any instrument's noise
_MIN_STEPS = 8
_LEAP = 5  # times the largest of the steps before it


def check_written(content: bytes, spectra: Spectra) -> None:
    """Refuse a binary file that ends in zeros, if its last spectrum does too."""
    if content.endswith(UNWRITTEN.encode()) and len(spectra) - 1 not in spectra.faults:
        last = spectra.values[-1:]
        is_blank = (last == 0) | ~np.isfinite(last)  # a ratio to zeros is not finite
        if is_blank[:, :_MIN_ZEROS].all() or is_blank[:, -_MIN_ZEROS:].all():
            raise InputError(ENDS_IN_ZEROS)


def looks_cut(cells: Sequence[str]) -> bool:
    """Return whether the last of a run of numbers is shorter than the others show it should be.

    Ask this only of a line with no line end. Many whole files have none, so that alone is no sign.
    """
    *others, last = (cell.strip('" ') for cell in cells[-10 * _MIN_CELLS :])
    others = list(filter(is_number, others))
    return bool(others) and (_lacks_decimals(others, last) or _leaps(others[-_MIN_CELLS:], last))


def _lacks_decimals(others: list[str], last: str) -> bool:
    if last.strip("-") and not is_number(last):
        return False
    *decimals, kept = (len(cell.replace(",", ".").partition(".")[2]) for cell in (*others, last))
    if min(decimals) < max(decimals):  # trailing zeros are dropped, so one fewer may be chance
        return len(others) >= _MIN_CELLS and kept < min(min(decimals) - 1, _AMPLE_DECIMALS)
    pads_with_zeros = len(others) >= _MIN_STEPS and any(cell.endswith("0") for cell in others)
    return kept < decimals[0] and (pads_with_zeros or len(others) >= _MIN_CELLS)


def _leaps(others: list[str], last: str) -> bool:
    """Return whether the last number jumps, as an integer or an exponent does when it is cut."""
    if len(others) <= _MIN_STEPS or len(last) >= len(others[-1]) or not is_number(last):
        return False
    values = [number(cell) or 0 for cell in (*others, last)]
    *steps, leap = (abs(after - before) for before, after in pairwise(values))
    return leap > _LEAP * max(steps) > 0
