"""SNV, T², Q and any linear models, all from one matrix product with the spectrum."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from edgenir.modelfile.manifest import Checks
from edgenir.operators import Dense
from edgenir.operators.base import energies
from edgenir_devices.signals import Floats

# A float for a single scan, or an array with an entry for each scan of a batch. One formula
# serves both, and on one scan plain floats are several times faster than arrays.
PerScan: TypeAlias = Any

_TINY = 1e-300


class Projection:
    """With u = gain (x - mean), every sum over u - centre expands into sums over x itself."""

    def __init__(self, checks: Checks, linear: Dense) -> None:
        centre_scores = checks.components @ checks.centre
        centre_rest = checks.centre - centre_scores @ checks.components
        weighted = checks.weights * centre_scores
        rows = np.vstack(
            [weighted @ checks.components, centre_rest, linear.matrix.T, checks.components]
        )
        if checks.snv:
            rows -= rows.mean(axis=1, keepdims=True)
        self._points = points = len(checks.centre)
        self._matrix = np.vstack([np.full(points, 1 / points), rows])
        self._linear_count = len(self._matrix) - len(checks.components)
        self._square_weights = np.zeros((2, len(self._matrix)))
        self._square_weights[0, self._linear_count :] = checks.weights
        self._square_weights[1, self._linear_count :] = 1
        self._centre_distance = float(weighted @ centre_scores)
        self._centre_residual = float(centre_rest @ centre_rest)
        self._offsets: list[float] = linear.offset.tolist()
        self._snv = checks.snv
        self._t2_limit = checks.t2_limit
        self._q_limit = checks.q_limit

    def one(self, row: Floats, energy: float) -> list[float]:
        """Power, variance, distance, residual and outputs. `energy` is the sum of squares."""
        products = self._matrix.dot(row)
        squares = self._square_weights.dot(products * products)
        return self._combine(energy, products.tolist(), squares.tolist())

    def many(self, rows: Floats) -> Floats:
        """The same, with a column for each scan."""
        products = self._matrix @ rows.T
        squares = self._square_weights @ (products * products)
        return np.array(self._combine(energies(rows), products, squares))

    def _combine(
        self, energy: PerScan, products: Sequence[PerScan] | Floats, squares: PerScan
    ) -> list[PerScan]:
        mean, along_centre, along_rest = products[:3]
        weighted_squares, plain_squares = squares
        power = energy / self._points
        variance = power - mean * mean
        if self._snv:
            gain, energy = 1 / (abs(variance) + _TINY) ** 0.5, self._points
        else:
            gain = 1.0
        distance = gain * (gain * weighted_squares - 2 * along_centre) + self._centre_distance
        residual = energy - gain * (gain * plain_squares + 2 * along_rest) + self._centre_residual
        readings = [
            power,
            variance,
            abs(distance) / self._t2_limit,
            abs(residual) / self._q_limit,
        ]
        for position, offset in enumerate(self._offsets, 3):
            readings.append(gain * products[position] + offset)
        return readings
