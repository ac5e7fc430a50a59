"""SNV, T², Q, the monitor and any linear models, all from one matrix product with the spectrum."""

from typing import Any

import numpy as np

from edgenir.modelfile.manifest import Checks, Monitor
from edgenir.operators import Dense
from edgenir.operators.base import energies
from edgenir_devices.signals import Floats

# Errors grow somewhat faster than the residual that shows them, which would be a power of 0.5.
NOVELTY_POWER = 0.75
_TINY = 1e-300
_SUMS = 3  # the rows of the product before the linear models


def widening(monitor: Monitor, novelty: Any, guards: list[Any]) -> Any:
    """Return how many times its usual width an interval is, for arrays or a graph's tensors."""
    excess: Any = 0.0
    for guard, sensitivity in zip(guards, monitor.sensitivities.tolist(), strict=True):
        excess = np.maximum(sensitivity * (abs(guard) - 1), excess)
    return np.maximum(novelty, 1.0) ** NOVELTY_POWER + excess


class Projection:
    """With u = gain (x - mean), every sum over u - centre expands into sums over x itself.

    `one` and `many` give the same readings. For one scan, NumPy's cost for each call outweighs the
    arithmetic, so all that follows the product is done on plain floats.
    """

    def __init__(self, checks: Checks, linear: Dense) -> None:
        self._monitor = monitor = checks.monitor
        self._points = points = len(checks.centre)
        guards, directions = (
            (monitor.guards, monitor.directions) if monitor else np.empty((2, 0, points))
        )
        centre_scores = checks.components @ checks.centre
        centre_rest = checks.centre - centre_scores @ checks.components
        weighted = checks.weights * centre_scores
        along = [weighted @ checks.components, centre_rest]
        rows = np.vstack([*along, linear.matrix.T, guards, checks.components, directions])
        if checks.snv:
            rows -= rows.mean(axis=1, keepdims=True)
        self._matrix = np.vstack([np.full(points, 1 / points), rows])

        self._offsets = list(enumerate(linear.offset.tolist(), _SUMS))
        first_guard = _SUMS + len(self._offsets)
        self._first_squared = first = first_guard + len(guards)
        self._guards: list[tuple[int, float, float]] = []
        if monitor:
            terms = monitor.offsets.tolist(), monitor.sensitivities.tolist()
            self._guards = list(zip(range(first_guard, first), *terms, strict=True))
        # The squared products add up to T², to what Q lacks, and to the novelty.
        scores = slice(first, first + len(checks.components))
        self._square_weights = np.zeros((3, len(self._matrix)))
        self._square_weights[0, scores], self._square_weights[1, scores] = checks.weights, 1
        self._square_weights[2, scores.stop :] = 1
        self._centre_t2 = float(weighted @ centre_scores)
        self._centre_q = float(centre_rest @ centre_rest)
        self._snv, self._t2_limit, self._q_limit = checks.snv, checks.t2_limit, checks.q_limit

    def one(self, row: Floats, energy: float) -> list[float]:
        """Return one scan's readings. `energy` is its sum of squares."""
        product = self._matrix.dot(row)
        weighted, explained, novelty = self._square_weights.dot(product * product).tolist()
        products = product[: self._first_squared].tolist()
        gain, readings = self._readings(energy, products, weighted, explained)
        excess = 0.0
        for position, offset, sensitivity in self._guards:
            guard = gain * products[position] + offset
            if guard > 1 or guard < -1:
                excess = max(excess, sensitivity * (abs(guard) - 1))
        novelty *= gain * gain
        readings[2] = (novelty**NOVELTY_POWER if novelty > 1 else 1.0) + excess
        return readings

    def many(self, rows: Floats) -> Floats:
        """Return the readings with a column for each scan."""
        products, first = self._matrix @ rows.T, self._first_squared
        squares = np.square(products[first:], out=products[first:])
        weighted, explained, novelty = self._square_weights[:, first:] @ squares
        gain, readings = self._readings(energies(rows), products, weighted, explained)
        guards = [gain * products[position] + offset for position, offset, _ in self._guards]
        monitor = self._monitor
        readings[2] = (
            widening(monitor, gain * gain * novelty, guards) if monitor else np.ones(len(rows))
        )
        return np.array(readings)

    def _readings(
        self, energy: Any, products: Any, weighted: Any, explained: Any
    ) -> tuple[Any, list[Any]]:
        """Return SNV's gain, and the readings with the widening left open. Floats or arrays."""
        mean, power = products[0], energy / self._points
        variance, gain = power - mean * mean, 1.0
        if self._snv:
            gain, energy = (abs(variance) + _TINY) ** -0.5, self._points
        t2 = gain * (gain * weighted - 2 * products[1]) + self._centre_t2
        q = energy - gain * (gain * explained + 2 * products[2]) + self._centre_q
        readings = [power, variance, None, abs(t2) / self._t2_limit, abs(q) / self._q_limit]
        for position, offset in self._offsets:
            readings.append(gain * products[position] + offset)
        return gain, readings
