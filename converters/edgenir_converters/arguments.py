"""Checks what a Python caller passed to the desk's functions."""

from collections.abc import Sequence
from typing import TypeVar

from edgenir.model import Model
from edgenir_devices.errors import InputError
from edgenir_devices.spectra import Spectra

_Item = TypeVar("_Item")


def as_list(items: str | Sequence[_Item]) -> list[str | _Item]:
    """Return a list, also for a single text."""
    return [items] if isinstance(items, str) else list(items)


def require_model(model: object, function: str) -> None:
    if not isinstance(model, Model):
        raise InputError(
            f"{function} takes a Model, not {type(model).__name__}. Use edgenir.load(path), or a "
            "fitted Calibrator's model_."
        )


def require_spectra(spectra: object, function: str) -> None:
    if not isinstance(spectra, Spectra):
        raise InputError(
            f"{function} takes Spectra, not {type(spectra).__name__}. Use edgenir.read(path), or "
            "edgenir.Spectra(axis, values)."
        )
