"""Units in column headers and in `--unit` options."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from edgenir_devices.errors import InputError

#: Each known unit's kind, and its size relative to the others of that kind.
UNITS = {
    "mm": ("length", 1.0),
    "cm": ("length", 10.0),
    "in": ("length", 25.4),
    "g": ("mass", 1.0),
    "kg": ("mass", 1000.0),
    "oz": ("mass", 28.349523125),
    "lb": ("mass", 453.59237),
    "ml": ("volume", 1.0),
    "cm3": ("volume", 1.0),
    "l": ("volume", 1000.0),
    "mm2": ("area", 0.01),
    "cm2": ("area", 1.0),
    "share": ("share", 1.0),
    **dict.fromkeys(("%", "g/100g"), ("share", 1e-2)),
    **dict.fromkeys(("g/kg", "mg/g"), ("share", 1e-3)),
    "mg/100g": ("share", 1e-5),
    **dict.fromkeys(("ppm", "mg/kg"), ("share", 1e-6)),
    **dict.fromkeys(("ppb", "ug/kg"), ("share", 1e-9)),
    "g/100ml": ("mass per volume", 10.0),
    **dict.fromkeys(("g/l", "mg/ml"), ("mass per volume", 1.0)),
    "mg/l": ("mass per volume", 1e-3),
}


def unit_key(unit: str) -> str:
    """Return a unit as `UNITS` spells it.

    >>> unit_key("CM²"), unit_key("µg / kg")
    ('cm2', 'ug/kg')
    """
    plain = unicodedata.normalize("NFKC", unit).casefold().replace("\u03bc", "u")
    return "".join(plain.replace("^", "").split())


def is_unit(text: str) -> bool:
    """Return whether `text` is one of `UNITS`, in any spelling."""
    return unit_key(text) in UNITS


def split_unit(header: str) -> tuple[str, str | None]:
    """Split a header into its name and its unit, both as written.

    Whatever stands in closing brackets is the unit. Without brackets, only one of `UNITS` is.

    >>> split_unit("fat (g/kg)"), split_unit("fat_%"), split_unit("Length [cm]")
    (('fat', 'g/kg'), ('fat', '%'), ('Length', 'cm'))
    >>> split_unit("dry_matter")
    ('dry_matter', None)
    """
    header = header.strip()
    if header.endswith((")", "]")):
        start = max(header.rfind("("), header.rfind("["))
        name, unit = header[: max(start, 0)].rstrip(" _\xa0"), header[start + 1 : -1].strip()
        return (name, unit) if name and unit else (header, None)
    for gap in re.compile(r"[\s_/,]+|(?=%)").finditer(header, max(len(header) - 16, 1)):
        if is_unit(unit := header[gap.end() :]):
            return header[: gap.start()], unit
    return header, None


def parse_units(options: Iterable[str], targets: Sequence[str] = ()) -> dict[str, str]:
    """Return the unit for each name, from options like `fat=%`. A bare unit is for all `targets`.

    >>> parse_units(["%", "ash=g/kg"], ["fat", "ash"])
    {'fat': '%', 'ash': 'g/kg'}
    """
    shared: dict[str, str] = {}
    named: dict[str, str] = {}
    for text in options:
        name, _, unit = (part.strip() for part in text.rpartition("="))
        if not unit or not (name or targets):
            raise InputError(f"Cannot use the unit {text!r}. Write it like length=cm or fat=%.")
        if name:
            named[name] = unit
        else:
            shared = dict.fromkeys(targets, unit)
    return shared | named
