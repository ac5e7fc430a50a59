"""The continuous wavelet transform, as a stored filter bank."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edgenir.operators.base import Operator
from edgenir_devices.signals import Floats


@dataclass(eq=False, repr=False)
class Scalogram(Operator):
    """Spectra of `points` values become float32 images of scales by points.

    Each row of `bank` is one scale's response to an impulse in its middle column.
    """

    kind = "scalogram"
    linear = True
    bank: Floats
    points: int

    @property
    def growth(self) -> int:
        return len(self.bank)

    @cached_property
    def _transfer(self) -> tuple[int, NDArray[np.complex64]]:
        reach = self.bank.shape[1] // 2
        # Padding by one reach is enough: what wraps round lands only on the padding.
        length = fast_length(max(self.points, reach + 1) + reach)
        padded = np.zeros((len(self.bank), length))
        padded[:, : self.bank.shape[1]] = self.bank
        return length, np.fft.rfft(np.roll(padded, -reach, axis=1)).astype(np.complex64)

    def __call__(self, rows: Floats) -> Floats:
        length, transfer = self._transfer
        waves = np.fft.rfft(rows, length).astype(np.complex64)
        return np.fft.irfft(waves[:, None] * transfer, length)[:, :, : self.points]


@dataclass(eq=False, repr=False)
class Flatten(Operator):
    """Lays each scalogram out as one row: scale after scale, or point after point."""

    kind = "flatten"
    linear = True
    by_point: bool = False

    def __call__(self, rows: Floats) -> Floats:
        return (rows.swapaxes(1, 2) if self.by_point else rows).reshape(len(rows), -1)


def fast_length(least: int) -> int:
    """The next multiple of 4 with no prime factor above 5."""
    odd_parts = (threes * fives for threes in (1, 3, 9, 27) for fives in (1, 5, 25, 125))
    return min(odd * max(4, 1 << ((least - 1) // odd).bit_length()) for odd in odd_parts)
