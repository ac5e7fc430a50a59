"""Spectra drawn in characters."""

import numpy as np

from edgenir_devices.signals import Floats

_BLOCKS = "▁▂▃▄▅▆▇█"
_BRAILLE_BLANK = 0x2800
_BRAILLE_DOTS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])


def _levels(values: Floats, columns: int, levels: int) -> list[int]:
    """Return the curve's height, from 0 to `levels` - 1, at evenly spaced columns."""
    finite = np.flatnonzero(np.isfinite(values))
    if not len(finite):
        return []
    # Halved, so that the range of the largest floats does not overflow.
    curve = np.interp(np.linspace(0, len(values) - 1, columns), finite, values[finite] / 2)
    heights = (curve - curve.min()) / (np.ptp(curve) or 1) * (levels - 1)
    return [round(height) for height in heights]


def sparkline(values: Floats, width: int) -> str:
    return "".join(_BLOCKS[level] for level in _levels(values, width, len(_BLOCKS)))


def line_plot(values: Floats, width: int, height: int) -> list[str]:
    """Draw a curve in lines of braille characters, each of which holds 2 by 4 dots."""
    dots = np.zeros((height * 4, width * 2), dtype=bool)
    levels = _levels(values, width * 2, height * 4)
    for column, level in enumerate(levels):
        low, high = sorted((level, levels[max(column - 1, 0)]))
        dots[low : high + 1, column] = True
    cells = np.einsum("ayxb,yb->ax", dots[::-1].reshape(height, 4, width, 2), _BRAILLE_DOTS)
    return ["".join(chr(_BRAILLE_BLANK + cell) for cell in line) for line in cells]
