"""Distances to stored rows in float32, which a batch gets about twice as fast as in float64.

Spectra differ little for their size, so the stored rows' mean is subtracted before any rounding.
"""

import numpy as np

from edgenir.operators.base import energies
from edgenir_devices.signals import Floats


class RoughDistances:
    """Manhattan distances if `power` is 1, and squared Euclidean ones if it is 2."""

    def __init__(self, references: Floats, power: int) -> None:
        self._centre, self._power = references.mean(axis=0, dtype=np.float64), power
        centred = (references - self._centre).astype(np.float32)
        self._matrix = centred if power == 1 else -2 * centred.T
        self._offsets = centred.sum(axis=1) if power == 1 else energies(centred)
        # Rounding errors add up as the root of their number. The rest is a margin.
        self.relative_error = 3 * (4 + len(self._centre) ** 0.5) * float(np.finfo(np.float32).eps)

    def __call__(self, rows: Floats) -> tuple[Floats, Floats]:
        """Return each row's distances to the references, and its distance to their mean.

        Two distances may err by `relative_error` times the sum of that one and the greater.
        """
        centred = (rows - self._centre).astype(np.float32)
        if self._power == 1:
            return self._manhattan(centred), np.abs(centred).sum(axis=1)
        squares = energies(centred)
        distances: Floats = centred @ self._matrix
        distances += self._offsets
        distances += squares[:, None]
        return distances, squares

    def _manhattan(self, centred: Floats) -> Floats:
        """|x - r| = x + r - 2 min(x, r), which saves a pass over the references."""
        lower, factors = np.empty_like(self._matrix), np.full(centred.shape[1], -2, np.float32)
        distances: Floats = centred.sum(axis=1)[:, None] + self._offsets
        for row, sums in zip(centred, distances, strict=True):
            lower[:] = row  # quicker than broadcasting in the comparison
            sums += np.minimum(lower, self._matrix, out=lower).dot(factors)
        return distances
