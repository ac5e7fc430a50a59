"""Spectral axes: wavelengths in nm, or wavenumbers in cm-1."""

from functools import lru_cache

import numpy as np

from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats

AXIS_UNITS = ("nm", "cm-1")
MAX_POINTS = 65_536
_LONGEST_NM = 2700
_LOWEST_WAVENUMBER = 3500


def convert_axis(axis: Floats, source: str, target: str) -> Floats:
    if source == target:
        return axis
    with np.errstate(divide="ignore"):
        return 1e7 / axis


def describe_range(axis: Floats, unit: str) -> str:
    return f"{axis.min():.6g} to {axis.max():.6g} {unit}"


def infer_axis_unit(axis: Floats) -> str:
    """Return the unit that the axis's range implies. Raises InputError if it suits both."""
    if axis.max() <= _LONGEST_NM:
        return "nm"
    if axis.min() >= _LOWEST_WAVENUMBER:
        return "cm-1"
    raise InputError(
        f"An axis from {axis.min():.6g} to {axis.max():.6g} could be in nm or in cm-1. "
        "Say which with --axis-unit."
    )


@lru_cache(maxsize=16)
def checked_axis(content: bytes, unit: str | None) -> tuple[Floats, str]:
    """Return a read-only axis and its unit. Cached, as every scan brings the same axis."""
    axis = np.frombuffer(content)
    if not 2 <= len(axis) <= MAX_POINTS:
        raise InputError(f"A spectrum has 2 to {MAX_POINTS} points, and this has {len(axis)}.")
    if not np.isfinite(axis).all():
        raise InputError("The axis holds a value that is not a finite number.")
    if unit is not None and unit not in AXIS_UNITS:
        raise InputError(f"The axis unit is nm or cm-1, not {unit!r}.")
    return axis, unit or infer_axis_unit(axis)
