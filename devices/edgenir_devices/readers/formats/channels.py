"""The text files in which an instrument stores one scan beside its raw channels."""

import re
from collections.abc import Sequence

import numpy as np

from edgenir_devices.axes import MAX_POINTS
from edgenir_devices.errors import InputError
from edgenir_devices.readers.cuts import ENDS_IN_ZEROS, UNWRITTEN, looks_cut
from edgenir_devices.signals import Floats


def split_at(text: str, marker: str) -> tuple[str, list[str]]:
    """Return the header above the line that matches `marker`, and the filled lines below it."""
    if text.endswith(UNWRITTEN):
        raise InputError(ENDS_IN_ZEROS)
    text = text.replace("\r\n", "\n").translate({0: None, 13: "\n", 0xA0: " "})
    parts = re.split(rf"(?im)^[ \t]*{marker}[ \t]*$", text, maxsplit=2)
    if len(parts) != 2:
        raise ValueError("it does not have one block of data")
    lines = parts[1].rstrip("\x1a").split("\n", 3 * MAX_POINTS)
    return parts[0], [line.strip() for line in lines if line.strip()]


def header_value(header: str, key: str) -> str:
    """Return what follows `key:` or `key=` in a header, or an empty string."""
    found = re.search(rf"(?im)^{key}[:=](.*)", header)
    return found[1].strip() if found else ""


def channels(lines: Sequence[str], count: int) -> Floats:
    """Return a row for each of the `count` columns, whose decimal mark may be the comma."""
    rows = [line.replace(",", ".").split(maxsplit=count) for line in lines]
    for line, row in zip(lines, rows, strict=True):
        if len(row) != count:
            raise ValueError(f"the line {line[:40]!r} does not have {count} numbers")
    if rows and looks_cut([row[-1] for row in rows[-200:]]):
        raise ValueError("its last number is short")
    return np.array(rows, dtype=float).reshape(-1, count).T
