"""Finds the bands in a curve of importance, and names what absorbs there."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, signal

from edgenir_devices.axes import convert_axis
from edgenir_devices.signals import Floats

# From and to in nm, the vibration, and the constituents of food that it usually stands for.
ASSIGNMENTS = (
    (380, 730, "visible light", "pigments, colour"),
    (730, 775, "O-H third overtone", "water"),
    (775, 825, "N-H third overtone", "protein"),
    (825, 865, "O-H combination", "water"),
    (865, 918, "C-H third overtone", "protein, sugars, fat"),
    (918, 945, "C-H third overtone", "fat, oil"),
    (945, 1000, "O-H second overtone", "water, sugars, starch"),
    (1000, 1065, "N-H second overtone, C-H combination", "protein, oil"),
    (1120, 1185, "C-H second overtone, O-H combination", "unsaturated fat, water"),
    (1185, 1250, "C-H second overtone", "fat, oil, carbohydrates"),
    (1330, 1400, "C-H combination", "fat, carbohydrates"),
    (1400, 1470, "O-H first overtone", "water, sugars, starch"),
    (1470, 1530, "N-H first overtone", "protein"),
    (1530, 1610, "bonded O-H first overtone", "starch, sugars"),
    (1610, 1690, "=C-H first overtone", "aromatic and unsaturated compounds"),
    (1690, 1785, "C-H first overtone", "fat, oil, protein"),
    (1785, 1850, "O-H and C-O combination", "cellulose, water"),
    (1870, 1970, "O-H stretch and bend combination", "water"),
    (1970, 2070, "N-H and amide combination", "protein"),
    (2070, 2130, "O-H and C-O combination", "starch, sugars"),
    (2130, 2155, "=C-H and C=C combination", "unsaturated fat"),
    (2155, 2220, "amide combination", "protein"),
    (2220, 2295, "O-H and C-C combination", "starch, sugars, cellulose"),
    (2295, 2380, "C-H stretch and bend combination", "fat, oil"),
    (2380, 2550, "C-H and C-C combination", "starch, cellulose"),
)
CAVEAT = (
    "Chemistry is named by position alone: it is what usually absorbs there, and no proof. "
    "A band marked (edge) may be an artefact of the range's end."
)
_MAX_BANDS = 4
_SMOOTHING = 0.01  # of the axis, which joins the lobes that a derivative makes of one band
_MIN_PROMINENCE = 0.15  # of the highest peak
_EDGE = 0.03  # of the axis


class Band(NamedTuple):
    """`share` is of the importance of all wavelengths. At an `edge`, artefacts are common."""

    peak: float
    low: float
    high: float
    share: float
    vibration: str | None
    constituents: str | None
    edge: bool

    @property
    def span(self) -> str:
        return "-".join(dict.fromkeys([f"{self.low:.0f}", f"{self.high:.0f}"]))

    @property
    def chemistry(self) -> str:
        named = f"{self.vibration}: {self.constituents}" if self.vibration else "no common band"
        return f"{named} (edge)" if self.edge else named


def top_bands(importance: Floats, axis: Floats, axis_unit: str) -> list[Band]:
    """Return the highest peaks first, each as wide as it is at half its prominence."""
    order = np.argsort(axis)
    axis, importance = axis[order], np.abs(importance[order])
    if not importance.max() > 0:
        return []
    # The padding lets a peak stand at either end.
    smooth = np.pad(ndimage.gaussian_filter1d(importance, _SMOOTHING * len(axis)), 1)
    peaks, _ = signal.find_peaks(smooth, prominence=_MIN_PROMINENCE * smooth.max())
    peaks = peaks[np.argsort(-smooth[peaks])][:_MAX_BANDS]
    bands = []
    for peak, left, right in zip(peaks, *signal.peak_widths(smooth, peaks)[2:], strict=True):
        # A tall band's flank may run on under a smaller one, so it stops at the valley between.
        for other in peaks[peaks != peak]:
            start, stop = sorted((peak, other))
            valley = start + smooth[start:stop].argmin()
            left, right = (
                (max(left, valley + 1), right) if other < peak else (left, min(right, valley))
            )
        first, last, peak = int(np.ceil(left)) - 1, int(right) - 1, peak - 1
        bands.append(
            Band(
                float(axis[peak]),
                float(axis[first]),
                float(axis[last]),
                float(importance[first : last + 1].sum() / importance.sum()),
                *assignment(convert_axis(axis[peak], axis_unit, "nm")),
                edge=bool(min(peak, len(axis) - 1 - peak) < _EDGE * len(axis)),
            )
        )
    return bands


def assignment(nanometres: Floats | float) -> tuple[str | None, str | None]:
    for low, high, vibration, constituents in ASSIGNMENTS:
        if low <= nanometres < high:
            return vibration, constituents
    return None, None
