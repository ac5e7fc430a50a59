"""Simulates what instruments do to spectra, so that a model can be guarded against it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from edgenir_devices.signals import Floats

_MAX_ABSORBANCE = 8  # larger values are counts or percent
_BANDS_ON_AN_AXIS = 100


class Disturbance(NamedTuple):
    """`apply` takes spectra, their axis in nm, and a column with an amount for each spectrum."""

    apply: Callable[[Floats, Floats, Floats], Floats]
    usual_amount: float
    signed: bool = True


def _shift(X: Floats, nm: Floats, amounts: Floats) -> Floats:
    steps = np.gradient(nm)
    slopes = np.gradient(X, axis=1) / np.where(steps == 0, np.inf, steps)
    shifted: Floats = X + amounts * slopes
    return shifted


def _gain(X: Floats, nm: Floats, amounts: Floats) -> Floats:
    return X * (1 + amounts)


def _stray_light(X: Floats, nm: Floats, amounts: Floats) -> Floats:
    """A share of the light has not met the sample, as with a partly covered window."""
    absorbance = np.abs(X).max() < _MAX_ABSORBANCE
    light = 10.0**-X if absorbance else X
    mixed = (1 - amounts) * light + amounts * np.quantile(light, 0.25)
    return -np.log10(mixed) if absorbance else mixed


def _bandwidth(X: Floats, nm: Floats, amounts: Floats) -> Floats:
    blurred: Floats = gaussian_filter1d(X, max(1, len(nm) / _BANDS_ON_AN_AXIS), mode="nearest")
    return X + amounts * (blurred - X)


# In the order of a Monitor's guards. A shift is in nm, and the others are shares.
DISTURBANCES = {
    "shift": Disturbance(_shift, 1.0),
    "gain": Disturbance(_gain, 0.06),
    "stray-light": Disturbance(_stray_light, 0.05, signed=False),
    "bandwidth": Disturbance(_bandwidth, 0.3),
}


def disturb(X: Floats, nm: Floats, random: np.random.Generator) -> Floats:
    """Give each spectrum a random amount of every disturbance, of about the usual size."""
    for apply, usual_amount, signed in DISTURBANCES.values():
        amounts = random.normal(0, usual_amount, (len(X), 1))
        X = apply(X, nm, amounts if signed else np.abs(amounts))
    return X
