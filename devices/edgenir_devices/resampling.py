"""Moving spectra from one grid to another, by wavelength and never by index."""

import numpy as np
from numpy.typing import NDArray

from edgenir_devices.signals import Floats

# Files round their headers differently: grids this close, in steps, are the same grid.
_SAME_POINT = 0.02
_BLOCK_NUMBERS = 2**15  # gathered at a time, so that they stay in the cache


class Resampler:
    """Local cubic interpolation between two axes of one unit, each in any order.

    A straight line would blur the narrow bands that calibrations lean on. Past either end the
    last two points are extended; the caller decides how far is too far.
    """

    def __init__(self, source: Floats, target: Floats) -> None:
        known, position = np.unique(source, return_index=True)
        right = np.clip(np.searchsorted(known, target), 1, len(known) - 1)
        share = (target - known[right - 1]) / (known[right] - known[right - 1])
        nearest = np.clip(np.rint(share), 0, 1)
        if np.abs(share - nearest).max() <= _SAME_POINT:
            self.points = position[right - 1 + nearest.astype(int)][None]
            self.weights: Floats = np.ones(self.points.shape)
            return
        neighbours, self.weights = _cubic_weights(known, target, right)
        beyond = (share < 0) | (share > 1)
        self.weights[:, beyond] = (
            (neighbours == right - 1) * (1 - share) + (neighbours == right) * share
        )[:, beyond]
        self.points = position[neighbours]

    def __call__(self, values: Floats) -> Floats:
        return interpolate(values, self.points, self.weights)


def interpolate(values: Floats, points: NDArray[np.intp], weights: Floats) -> Floats:
    """Return, for each column of `points`, the weighted sum of those input points."""
    if len(points) == 1:
        picked: Floats = values.take(points[0], axis=-1)
        return picked
    block = _BLOCK_NUMBERS // points.size + 1
    if values.ndim == 1 or len(values) <= block:
        summed: Floats = np.einsum("...kp,kp->...p", values.take(points, axis=-1), weights)
        return summed
    summed = np.empty((len(values), points.shape[1]))
    for start in range(0, len(values), block):
        summed[start : start + block] = interpolate(values[start : start + block], points, weights)
    return summed


def _cubic_weights(
    known: Floats, target: Floats, right: NDArray[np.intp]
) -> tuple[NDArray[np.intp], Floats]:
    count = min(4, len(known))
    neighbours = np.clip(right - 2, 0, len(known) - count) + np.arange(count)[:, None]
    nodes = known[neighbours]
    weights = np.ones(nodes.shape)
    for node in range(count):
        for other in set(range(count)) - {node}:
            weights[node] *= (target - nodes[other]) / (nodes[node] - nodes[other])
    return neighbours, weights
