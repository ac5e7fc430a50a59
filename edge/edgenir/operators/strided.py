"""A CWT and a network's first, strided convolution in one step, with no scalogram between."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edgenir.operators.base import Operator
from edgenir.operators.scalogram import Scalogram, fast_length
from edgenir_devices.signals import Floats


@dataclass(eq=False, repr=False)
class StridedScalogram(Operator):
    """Gives float32 feature maps of bands by positions by channels.

    `kernel` is scales by taps by channels. It moves its own height across the scales, and `stride`
    along the points, over a scalogram padded with zeros as by Keras's "same".
    """

    kind = "strided-scalogram"
    linear = True
    cwt: Scalogram
    kernel: Floats
    stride: int

    @property
    def shape(self) -> tuple[int, int, int]:
        scales, _, channels = self.kernel.shape
        return len(self.cwt.bank) // scales, -(-self.cwt.points // self.stride), channels

    @property
    def growth(self) -> int:
        return -(-int(np.prod(self.shape)) // self.cwt.points)

    @cached_property
    def _offsets(self) -> NDArray[np.intp]:
        """Where each tap lies, from the point that its position stands on."""
        taps = self.kernel.shape[1]
        padding = max(0, (self.shape[1] - 1) * self.stride + taps - self.cwt.points)
        return np.arange(taps) - padding // 2

    def filters(self, taps: NDArray[np.bool_] | slice = slice(None)) -> Floats:
        """For each band and channel, the weights of the points on both sides of a position."""
        scales, _, channels = self.kernel.shape
        length, margin = self.cwt.bank.shape[1], int(np.abs(self._offsets).max())
        by_band = self.cwt.bank[:, ::-1].reshape(-1, scales, length).copy()
        filters = np.zeros((len(by_band), channels, length + 2 * margin), np.float32)
        by_tap = self.kernel.transpose(1, 2, 0)[taps].copy()
        for start, weights in zip(margin + self._offsets[taps], by_tap, strict=True):
            filters[:, :, start : start + length] += weights @ by_band
        return filters.reshape(-1, filters.shape[2])

    @cached_property
    def edges(self) -> list[tuple[int, slice, Floats]]:
        """Each position whose taps overhang an end, with the points and the matrix that give it."""
        points, edges = self.cwt.points, []
        centres = np.arange(0, points, self.stride)
        columns = centres[:, None] + self._offsets
        inside = (columns >= 0) & (columns < points)
        for position in np.flatnonzero(~inside.all(axis=1)).tolist():
            filters = self.filters(inside[position])
            first = centres[position] - filters.shape[1] // 2
            span = slice(max(0, first), min(points, first + filters.shape[1]))
            matrix = filters[:, span.start - first : span.stop - first].T.copy()
            edges.append((position, span, matrix))
        return edges

    @cached_property
    def _transfer(self) -> tuple[int, NDArray[np.complex64]]:
        """A stride of n is n short convolutions added up, each over every nth point.

        Gives their length, and their filters as frequencies by n by features.
        """
        filters = self.filters()
        reach = filters.shape[1] // 2
        steps = fast_length(-(-(max(self.cwt.points, reach + 1) + reach) // self.stride))
        padded = np.zeros((len(filters), steps * self.stride))
        padded[:, : filters.shape[1]] = filters
        phases = np.roll(padded, -reach, axis=1).T.reshape(steps, self.stride, -1)
        return steps, np.ascontiguousarray(np.fft.rfft(phases, axis=0).conj(), np.complex64)

    def __call__(self, rows: Floats) -> Floats:
        steps, transfer = self._transfer
        bands, positions, channels = self.shape
        padded = np.zeros((len(rows), steps * self.stride), np.float32)
        padded[:, : rows.shape[1]] = rows
        phases = padded.reshape(len(rows), steps, self.stride).swapaxes(0, 1)
        waves = np.fft.rfft(phases, axis=0).astype(np.complex64, copy=False)
        features = np.fft.irfft(waves @ transfer, steps, axis=0)
        for position, span, matrix in self.edges:
            features[position] = padded[:, span] @ matrix
        return features[:positions].reshape(positions, -1, bands, channels).transpose(1, 2, 0, 3)


def to_whole_scalogram(chain: Sequence[Operator]) -> tuple[Operator, ...]:
    """The chain with each convolution left out, for a picture or for the original network."""
    return tuple(each.cwt if isinstance(each, StridedScalogram) else each for each in chain)
