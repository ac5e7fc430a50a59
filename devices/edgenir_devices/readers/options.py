"""What a user can say about a file, where the file itself does not say it."""

import codecs
import re
from os import PathLike
from pathlib import Path
from typing import TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from edgenir_devices.axes import MAX_POINTS
from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import number
from edgenir_devices.readers.text import decode
from edgenir_devices.signals import Floats

AnyPath: TypeAlias = str | PathLike[str]

LAYOUTS = ("rows", "columns", "long")
_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_DECIMAL_MARKS = {".": ".", ",": ",", "point": ".", "comma": ","}
_MAX_AXIS_BYTES = 40 * MAX_POINTS


class ReadOptions(TypedDict, total=False):
    """The keyword arguments of `read`, which describes them."""

    axis_unit: str | None
    signal: str | None
    layout: str | None
    delimiter: str | None
    decimal: str | None
    encoding: str | None
    sheet: str | int | None
    axis: "AnyPath | ArrayLike | None"


def check_options(options: ReadOptions) -> ReadOptions:
    """Return the options with words such as `tab` spelled out. Raises InputError for a bad one."""
    options = options.copy()
    if (layout := options.get("layout")) and layout not in LAYOUTS:
        raise InputError(f"The layout is one of {', '.join(LAYOUTS)}; not {layout!r}.")
    if delimiter := options.get("delimiter"):
        options["delimiter"] = mark = _DELIMITERS.get(delimiter.lower(), delimiter)
        if len(mark) > 1 or mark.isalnum() or mark in '"\r\n.+-':
            raise InputError(f"The delimiter is a sign such as ';', or tab or space; not {mark!r}.")
    if decimal := options.get("decimal"):
        if decimal not in _DECIMAL_MARKS:
            raise InputError(f"The decimal mark is '.' or ','; not {decimal!r}.")
        options["decimal"] = _DECIMAL_MARKS[decimal]
    if encoding := options.get("encoding"):
        try:
            "0".encode(encoding)
        except (LookupError, ValueError):
            raise InputError(f"{encoding!r} is not an encoding, such as utf-8 or cp1250.") from None
        options["encoding"] = codecs.lookup(encoding).name
    return options


def stated_points(axis: "AnyPath | ArrayLike") -> Floats:
    """Return the points of an `axis` option; only the two ends for `FIRST:LAST`."""
    advice = "Write it like 950:1650, 950:1650:20 or 950,970,1010, or name a file of the numbers."
    if not isinstance(axis, str | PathLike):
        try:
            return np.asarray(axis, dtype=float).ravel()
        except (TypeError, ValueError):
            raise InputError(f"The axis must be numbers. {advice}") from None
    text = str(axis)
    is_typed = isinstance(axis, str) and re.fullmatch(r"[\d\s.,;:]+", text)
    points = [number(cell) for cell in (_cells(text) if is_typed else _file_cells(text, advice))]
    if len(points) < 2 or None in points:
        raise InputError(f"Cannot use the axis {text[:60]!r}. {advice}")
    values = np.array(points, dtype=float)
    if not (is_typed and ":" in text) or len(values) == 2:
        return values
    first, last, step = values[:3]
    steps = abs(last - first) / step if step else 0
    if len(values) > 3 or not 2 <= round(steps) < MAX_POINTS or abs(steps - round(steps)) > 0.1:
        raise InputError(f"The steps of the axis {text!r} do not end at {last:g}. {advice}")
    return np.linspace(first, last, round(steps) + 1)


def _file_cells(path: str, advice: str) -> list[str]:
    try:
        with Path(path).open("rb") as file:
            text = decode(file.read(_MAX_AXIS_BYTES))
    except (OSError, ValueError):
        raise InputError(f"Cannot use the axis {path[:60]!r}. {advice}") from None
    first, _, rest = text.strip().partition("\n")
    return _cells(text if re.match(r'"?\d', first) else rest)


def _cells(text: str) -> list[str]:
    """Split a list of numbers. Commas are decimal marks where something else separates them."""
    cells = re.findall(r'[^\s;:"]+', text)
    if len(cells) == 1 or any(cell.endswith(",") for cell in cells):
        return re.findall(r'[^\s;:",]+', text)
    return cells
