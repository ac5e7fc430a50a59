"""Linear operators, which fold into one matrix product when a linear model follows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edgenir.operators.base import Operator
from edgenir_devices.resampling import interpolate
from edgenir_devices.signals import Floats

_MAX_QUICK_WINDOW = 11  # np.correlate takes four times as long for each point of a wider one
_TILE = 16  # points
_MIN_TILED_ROWS = 32


@dataclass(eq=False, repr=False)
class Resample(Operator):
    """Crops, reorders or interpolates."""

    kind = "resample"
    spectral = True
    linear = lean = True
    points: NDArray[np.intp]
    weights: Floats

    @cached_property
    def _window(self) -> slice | None:
        first, count = int(self.points[0, 0]), self.points.shape[1]
        crops = np.array_equal(self.points, [range(first, first + count)])
        return slice(first, first + count) if crops else None

    def __call__(self, rows: Floats) -> Floats:
        if self._window:
            return rows[:, self._window]
        return interpolate(rows, self.points, self.weights)


@dataclass(eq=False, repr=False)
class Filter(Operator):
    """A moving window. `response` is the filter applied to the identity of one odd window.

    Its middle column is the kernel, and the columns on either side give the spectrum's edges.
    """

    kind = "filter"
    spectral = True
    linear = lean = True
    response: Floats

    def __call__(self, rows: Floats) -> Floats:
        first, kernel, last = self._parts
        (count, points), (window, half) = rows.shape, first.shape
        if count >= _MIN_TILED_ROWS and _MAX_QUICK_WINDOW < window <= points - _TILE:
            filtered = self._by_tiles(rows)
        else:  # one pass over all rows end to end: only edge points mix rows, and are replaced
            filtered = np.correlate(rows.ravel(), kernel, "same").reshape(rows.shape)
        filtered[:, :half] = rows[:, :window].dot(first)
        filtered[:, points - half :] = rows[:, -window:].dot(last)
        return filtered

    @cached_property
    def _parts(self) -> tuple[Floats, Floats, Floats]:
        """The matrix of the first edge, the kernel, and the matrix of the last edge."""
        response, half = self.response, len(self.response) // 2
        return response[:, :half].copy(), response[:, half].copy(), response[:, half + 1 :].copy()

    @cached_property
    def _band(self) -> Floats:
        """The matrix that gives a tile of filtered points from those in and around it."""
        return np.array([np.convolve(impulse, self._parts[1]) for impulse in np.eye(_TILE)]).T

    def _by_tiles(self, rows: Floats) -> Floats:
        """Return all but the edges, by matrix products."""
        filtered, half = np.empty(rows.shape), len(self.response) // 2
        sources = sliding_window_view(rows, len(self._band), axis=1).swapaxes(0, 1)
        inner = filtered[:, half : rows.shape[1] - half]
        whole = inner[:, : inner.shape[1] // _TILE * _TILE]
        tiles = whole.reshape(len(rows), -1, _TILE).swapaxes(0, 1)
        np.matmul(sources[::_TILE], self._band, out=tiles)
        inner[:, -_TILE:] = sources[-1] @ self._band
        return filtered


@dataclass(eq=False, repr=False)
class Affine(Operator):
    """Scales and then shifts each point."""

    kind = "affine"
    spectral = True
    linear = lean = True
    scale: Floats
    offset: Floats

    @cached_property
    def _only_shifts(self) -> bool:
        return self.scale.tolist() == [1] and self.scale.dtype == self.offset.dtype

    def __call__(self, rows: Floats) -> Floats:
        if self._only_shifts:
            return rows + self.offset
        scaled = rows * self.scale
        scaled += self.offset
        return scaled


@dataclass(eq=False, repr=False)
class Detrend(Operator):
    """Subtracts the `shapes` (one a row), in the amounts that `fit` finds in each spectrum."""

    kind = "detrend"
    spectral = True
    linear = lean = True
    fit: Floats
    shapes: Floats

    def __call__(self, rows: Floats) -> Floats:
        trends: Floats = rows.dot(self.fit).dot(self.shapes)
        return np.subtract(rows, trends, out=trends)


@dataclass(eq=False, repr=False)
class Dense(Operator):
    """A matrix product, on each spectrum or flattened scalogram."""

    kind = "dense"
    linear = True
    matrix: Floats
    offset: Floats

    def __call__(self, rows: Floats) -> Floats:
        return rows.reshape(len(rows), -1) @ self.matrix + self.offset
