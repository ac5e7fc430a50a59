"""Simulated spectra in which only one narrow band carries the target."""

import numpy as np

from edgenir import Spectra
from tests.helpers import AXIS

BAND = 1210


def planted(count=90, seed=0, band=BAND, axis=AXIS):
    """Two stronger bands vary at random. `grade` is `level` as a class."""
    random = np.random.default_rng(seed)
    centres, widths = np.array([[band, 1000, 1500], [22, 45, 60]])[:, :, None]
    amounts = random.uniform([0, 0.3, 0.6], [0.1, 0.42, 0.72], (count, 3))
    values = amounts @ np.exp(-(((axis - centres) / widths) ** 2))
    values += random.normal(0.5, 0.02, (count, 1)) + random.normal(0, 1e-3, values.shape)
    levels = 100 * amounts[:, 0]
    columns = {
        "level": [f"{level:.3f}" for level in levels],
        "grade": ["rich" if level > 5 else "lean" for level in levels],
    }
    return Spectra(axis, values, "nm", "absorbance", columns=columns)


def peaks(explained):
    return {name: bands[0].peak for name, bands in explained.bands.items()}
