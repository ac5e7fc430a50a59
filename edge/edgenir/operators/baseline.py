"""The asymmetric least squares baseline of Eilers and Boelens, on NumPy alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from edgenir.operators.base import Operator
from edgenir_devices.signals import Floats

_ROWS_WORTH_ARRAYS = 24  # for fewer, plain floats beat NumPy's cost per call


@dataclass(eq=False, repr=False)
class AsymmetricBaseline(Operator):
    """Subtracts a smooth curve that points above it pull on with only `asymmetry` of the weight."""

    kind = "asymmetric-baseline"
    spectral = True
    min_block = 512  # the loop over the points costs nearly the same for many rows as for few
    smoothness: float
    asymmetry: float
    iterations: int

    def __call__(self, rows: Floats) -> Floats:
        # (W + smoothness D'D) z = W y, D being second differences, is divided by the smoothness.
        ones = np.ones(rows.shape[1] - 2)
        penalty, band = np.convolve(ones, [1, 4, 1]), [*np.convolve(ones, [-2, -2]).tolist(), 0.0]
        above, below = self.asymmetry / self.smoothness, (1 - self.asymmetry) / self.smoothness
        corrected, weights = np.array(rows, float), np.full(rows.shape, 1 / self.smoothness)
        moving = np.arange(len(rows))
        for _ in range(self.iterations):
            residuals = corrected[moving] = rows - _solve(weights + penalty, band, weights * rows)
            earlier, weights = weights, np.where(residuals >= 0, above, below)
            changed = (weights != earlier).any(axis=1)
            if not changed.all():
                moving, rows, weights = moving[changed], rows[changed], weights[changed]
                if not len(moving):
                    break
        return corrected


def _solve(diagonals: Floats, band: list[float], known: Floats) -> Floats:
    if len(known) >= _ROWS_WORTH_ARRAYS:
        return np.array(_solve_banded(diagonals.T.copy(), band, known.T.copy())).T
    systems = zip(diagonals.tolist(), known.tolist(), strict=True)
    return np.array([_solve_banded(diagonal, band, side) for diagonal, side in systems])


def _solve_banded(diagonal: Any, band: list[float], known: Any) -> list[Any]:
    """Solve a symmetric five-band system whose outer bands are 1, by LDL'.

    An entry is a float, or an array across systems.
    """
    factors = []
    pivot_cut = known_cut = value = near_factor = far_factor = 0.0
    for main, near, side in zip(diagonal, band, known, strict=True):
        inverse, near, side = 1.0 / (main - pivot_cut), near - near_factor, side - known_cut
        near_factor = near * inverse
        pivot_cut, known_cut = far_factor + near_factor * near, value + near_factor * side
        value, far_factor = side * inverse, inverse
        factors.append((value, near_factor, far_factor))
    solution, last, before_last = [], 0.0, 0.0
    for value, near_factor, far_factor in reversed(factors):
        last, before_last = value - near_factor * last - far_factor * before_last, last
        solution.append(last)
    return solution[::-1]
