"""SNV, T², Q, the monitor and any linear models, all from one matrix product with the spectrum."""

from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np

from edgenir.modelfile.manifest import Checks, Monitor
from edgenir.operators import Dense
from edgenir.operators.base import energies
from edgenir_devices.signals import Floats

# Errors grow somewhat faster than the residual that shows them, which would be a power of 0.5.
NOVELTY_POWER = 0.75
_TINY = 1e-300
_SUMS = 2  # the rows of the product before the linear models


def widening(monitor: Monitor, novelty: Any, guards: list[Any]) -> Any:
    """Return how many times its usual width an interval is, for arrays or a graph's tensors."""
    return _widening(novelty, zip(guards, monitor.sensitivities.tolist(), strict=True), 0.0)


def _widening(novelty: Any, guards: Iterable[tuple[Any, float]], excess: Any) -> Any:
    for guard, sensitivity in guards:
        excess = np.maximum(sensitivity * (abs(guard) - 1), excess)
    return np.maximum(novelty, 1.0) ** NOVELTY_POWER + excess


class Projection:
    """With u = gain (x - mean), every sum over u - centre expands into sums over x itself.

    `one`, `few` and `many` give the same readings. For a few scans, NumPy's cost for each call
    outweighs the arithmetic, so all that follows the product is done on plain floats. Constants
    are floats too, as Python is slower to mix them with integers.
    """

    def __init__(self, checks: Checks, linear: Dense) -> None:
        self._monitor = monitor = checks.monitor
        points = len(checks.centre)
        guards: Floats = np.empty((0, points))
        directions = guards
        self._guards: list[tuple[int, float, float]] = []
        self._min_excess = 0.0
        self._offsets = list(enumerate(linear.offset.tolist(), _SUMS))
        first_guard = _SUMS + len(self._offsets)
        if monitor:
            # A guard that is constant needs no row: SNV, for one, leaves nothing of a gain to read.
            live = monitor.guards.any(axis=1)
            guards, directions = monitor.guards[live], monitor.directions
            terms = monitor.offsets[live].tolist(), monitor.sensitivities[live].tolist()
            self._guards = list(zip(count(first_guard), *terms, strict=False))
            constant = monitor.sensitivities[~live] * (np.abs(monitor.offsets[~live]) - 1)
            self._min_excess = float(constant.max(initial=0))

        centre_scores = checks.components @ checks.centre
        centre_rest = checks.centre - centre_scores @ checks.components
        self._along_centre = 2 * checks.weights * centre_scores
        rows = np.vstack([2 * centre_rest, linear.matrix.T, guards, checks.components, directions])
        if checks.snv:
            rows -= rows.mean(axis=1, keepdims=True)
        self._matrix = np.vstack([np.full(points, 1 / points), rows])
        self._first_squared = first = first_guard + len(guards)
        self._scores = scores = slice(first, first + len(checks.components))
        # For one scan, a further row is quicker than a further call to add up the scores.
        self._matrix_for_one = np.insert(
            self._matrix, first, self._along_centre @ self._matrix[scores], axis=0
        )
        self._unsquared = slice(first + 1)

        # The squared products add up to T², to what Q lacks, and to the novelty.
        weights = np.zeros((3, len(self._matrix)))
        weights[0, scores], weights[1, scores], weights[2, scores.stop :] = checks.weights, 1, 1
        self._square_weights = weights[:, first:]
        self._square_weights_for_one = np.insert(weights, first, 0, axis=1)
        self._centre_t2 = float(checks.weights @ centre_scores**2)
        self._centre_q = float(centre_rest @ centre_rest)
        self._snv, self._t2_limit, self._q_limit = checks.snv, checks.t2_limit, checks.q_limit
        self._points = float(points)

    def one(self, row: Floats, energy: float) -> list[float]:
        """Return one scan's readings. `energy` is its sum of squares."""
        product = self._matrix_for_one.dot(row)
        products = product[self._unsquared].tolist()
        product *= product
        return self._on_floats(energy, products, self._square_weights_for_one.dot(product).tolist())

    def few(self, rows: Floats, energies: list[float]) -> list[list[float]]:
        """Return each scan's readings, as `one` would."""
        product = (self._matrix_for_one @ rows[:, :, None])[:, :, 0]  # quicker than one product
        products = product[:, self._unsquared].tolist()
        product *= product
        sums = product.dot(self._square_weights_for_one.T).tolist()
        return list(map(self._on_floats, energies, products, sums))

    def _on_floats(self, energy: float, products: list[float], sums: list[float]) -> list[float]:
        weighted, explained, novelty = sums
        gain, readings = self._readings(energy, products, products.pop(), weighted, explained)
        excess = self._min_excess
        for position, offset, sensitivity in self._guards:
            own = sensitivity * (abs(gain * products[position] + offset) - 1.0)
            if own > excess:
                excess = own
        novelty *= gain * gain
        readings[2] = (novelty**NOVELTY_POWER if novelty > 1.0 else 1.0) + excess
        return readings

    def many(self, rows: Floats) -> Floats:
        """Return the readings with a column for each scan."""
        products = self._matrix @ rows.T
        along_centre = self._along_centre @ products[self._scores]
        squares = products[self._first_squared :]
        weighted, explained, novelty = self._square_weights @ np.square(squares, out=squares)
        gain, readings = self._readings(energies(rows), products, along_centre, weighted, explained)
        guards = ((gain * products[at] + offset, each) for at, offset, each in self._guards)
        novelty = gain * gain * novelty if self._monitor else np.ones(len(rows))
        readings[2] = _widening(novelty, guards, self._min_excess)
        return np.array(readings)

    def _readings(
        self, energy: Any, products: Any, along_centre: Any, weighted: Any, explained: Any
    ) -> tuple[Any, list[Any]]:
        """Return SNV's gain, and the readings with the widening left open. Floats or arrays."""
        mean, power = products[0], energy / self._points
        variance, gain = power - mean * mean, 1.0
        if self._snv:
            gain, energy = (abs(variance) + _TINY) ** -0.5, self._points
        t2 = gain * (gain * weighted - along_centre) + self._centre_t2
        q = energy - gain * (gain * explained + products[1]) + self._centre_q
        readings = [power, variance, None, abs(t2) / self._t2_limit, abs(q) / self._q_limit]
        for position, offset in self._offsets:
            readings.append(gain * products[position] + offset)
        return gain, readings
