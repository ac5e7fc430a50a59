"""Bundled data to try edgenir on."""

import numpy as np

from edgenir_devices.drivers.sim import TECATOR
from edgenir_devices.errors import InputError
from edgenir_devices.readers import read
from edgenir_devices.spectra import Spectra


def load_tecator(split: str | None = None) -> Spectra:
    """Return Tecator's absorbance spectra of minced meat, with `fat`, `moisture` and `protein`.

    Parameters
    ----------
    split
        "train" or "test" for one side of the published split, whose test side repeats seven
        training spectra. Default: all 215.

    Examples
    --------
    >>> load_tecator("train")
    <Spectra: 172 x 100 points, 850 to 1048 nm, absorbance>
    """
    if split not in (None, "train", "test"):
        raise InputError(f"The split is 'train' or 'test', not {split!r}.")
    table = read(TECATOR, signal="absorbance")
    return table[np.array(table.columns["split"]) == split] if split else table
