"""Checks on a driver's options, made before any instrument is touched."""

from collections.abc import Collection

from edgenir_devices.axes import AXIS_UNITS
from edgenir_devices.errors import InputError
from edgenir_devices.signals import SIGNALS, UNKNOWN


def check_choice(option: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{option} is one of {', '.join(choices)}; not {value!r}.")


def stated(axis_unit: str | None, signal: str | None) -> dict[str, str | None]:
    """Check the options that describe files, and return them as keywords for the reader."""
    check_choice("axis_unit", axis_unit or AXIS_UNITS[0], AXIS_UNITS)
    check_choice("signal", signal or UNKNOWN, SIGNALS)
    return {"axis_unit": axis_unit, "signal": signal}
