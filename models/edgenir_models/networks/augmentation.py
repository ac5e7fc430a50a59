"""Varies training spectra afresh for every batch, so no copy can reach a held-out fold."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.signal import savgol_filter

from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats

MIX = "mix"
_PUREE = ("noise", "shift", "smooth")
_SCATTER = ("offset", "slope", "scale")
_SCATTER_SHARE = 0.1  # of the spread between the training spectra
_MIX_REACH = 0.4  # of the difference between two spectra, as a standard deviation


def mix(rows: Floats, pool: Floats, random: Generator) -> Floats:
    """Moves each row along the difference between two of the pool's, so it needs a new label."""
    ones, others = pool[random.integers(len(pool), size=(2, len(rows)))]
    mixed: Floats = rows + random.normal(0, _MIX_REACH, (len(rows), 1)) * (ones - others)
    return mixed


def noise(scans: Floats, spread: float, random: Generator) -> Floats:
    levels = random.uniform(0.01, 0.05, (len(scans), 1))
    return scans + levels * spread * random.normal(size=scans.shape)


def shift(scans: Floats, spread: float, random: Generator) -> Floats:
    moves = random.choice([-4, -3, -2, -1, 1, 2, 3, 4], (len(scans), 1))
    points = np.arange(scans.shape[1])
    return np.take_along_axis(scans, np.clip(points + moves, 0, points[-1]), axis=1)


def smooth(scans: Floats, spread: float, random: Generator) -> Floats:
    window, order = random.choice([5, 7, 9, 11]), random.integers(2, 5)
    smoothed: Floats = savgol_filter(scans, window, order) if window <= scans.shape[1] else scans
    return smoothed


def offset(scans: Floats, spread: float, random: Generator) -> Floats:
    return scans + spread * _amounts(scans, random)


def slope(scans: Floats, spread: float, random: Generator) -> Floats:
    return scans + spread * _amounts(scans, random) * np.linspace(-1, 1, scans.shape[1])


def scale(scans: Floats, spread: float, random: Generator) -> Floats:
    return scans * (1 + spread / float(np.abs(scans).mean()) * _amounts(scans, random))


def _amounts(scans: Floats, random: Generator) -> Floats:
    return random.normal(0, _SCATTER_SHARE, (len(scans), 1))


# Each takes scans, the spread between the training spectra, and a source of chance.
CHANGES: dict[str, Callable[[Floats, float, Generator], Floats]] = {
    change.__name__: change for change in (noise, shift, smooth, offset, slope, scale)
}
_PRESETS = {"none": (), "puree": _PUREE, "scatter": _SCATTER}


def parse_augmentation(text: str) -> tuple[str, ...]:
    names: list[str] = []
    for name in filter(None, "".join(text.lower().split()).split(",")):
        if name not in (MIX, *CHANGES, *_PRESETS):
            known = ", ".join([MIX, *CHANGES, *_PRESETS])
            raise InputError(f"There is no augmentation {name!r}. Join any of these: {known}.")
        names += _PRESETS.get(name, [name])
    return tuple(dict.fromkeys(names))


def vary(scans: Floats, names: list[str], spread: float, random: Generator) -> Floats:
    """Each scan gets one of the changes, or none, all equally likely."""
    varied = scans.copy()
    picks = random.integers(len(names) + 1, size=len(scans))
    for pick, name in enumerate(names):
        if (chosen := picks == pick).any():
            varied[chosen] = CHANGES[name](scans[chosen], spread, random)
    return varied
