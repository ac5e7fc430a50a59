"""Too little or too much light, judged from a detector's counts."""

import numpy as np

from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Reason

NO_LIGHT = Reason(
    "no-light",
    "Too little light reached the detector. Check that the lamp is on and that the sample "
    "covers the window, then scan again.",
)
SATURATED = Reason(
    "saturated",
    "The detector was saturated. Shield the sample from stray light or glare, or lower the "
    "exposure, then scan again.",
)

_CLIPPED = 0.98  # of full scale


def light_fault(
    counts: Floats, dark: Floats | float, full_scale: float, faintest: float
) -> Reason | None:
    """Return the fault, if any. `faintest` is the lowest usable signal, in counts above dark."""
    if counts.max() >= _CLIPPED * full_scale:
        return SATURATED
    if np.median(counts - dark) < faintest:
        return NO_LIGHT
    return None


def reflectance(counts: Floats, dark: Floats | float, white: Floats) -> Floats:
    """Return reflectance, which is NaN wherever the white standard gave no light."""
    with np.errstate(all="ignore"):
        return np.where(white > dark, (counts - dark) / (white - dark), np.nan)
