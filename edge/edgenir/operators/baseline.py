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
        weights = np.ones(rows.shape)
        baselines = np.empty(rows.shape)
        moving = np.arange(len(rows))
        for _ in range(self.iterations):
            baselines[moving] = self._smooth(rows[moving], weights[moving])
            updated = np.where(rows >= baselines, self.asymmetry, 1 - self.asymmetry)
            moving = np.flatnonzero((updated != weights).any(axis=1))
            weights = updated
            if not len(moving):
                break
        return rows - baselines

    def _smooth(self, rows: Floats, weights: Floats) -> Floats:
        """Solve (W + smoothness D'D) z = W y for each row, D being second differences."""
        differences = np.full(rows.shape[1] - 2, self.smoothness)
        diagonal = weights + np.convolve(differences, [1, 4, 1])
        first = [*np.convolve(differences, [-2, -2]).tolist(), 0.0]
        second = [*differences.tolist(), 0.0, 0.0]
        known = weights * rows
        if len(rows) >= _ROWS_WORTH_ARRAYS:
            return np.array(_solve_banded(diagonal.T.copy(), first, second, known.T.copy())).T
        systems = zip(diagonal.tolist(), known.tolist(), strict=True)
        return np.array([_solve_banded(main, first, second, side) for main, side in systems])


def _solve_banded(diagonal: Any, first: list[float], second: list[float], known: Any) -> list[Any]:
    """LDL' for a symmetric five-band system. An entry is a float, or an array across systems."""
    factors = []
    pivot_cut = next_pivot_cut = band_cut = known_cut = next_known_cut = 0.0
    for main, near, far, side in zip(diagonal, first, second, known, strict=True):
        pivot, band, reduced = main - pivot_cut, near - band_cut, side - known_cut
        near_factor, far_factor = band / pivot, far / pivot
        factors.append((reduced / pivot, near_factor, far_factor))
        pivot_cut, next_pivot_cut = next_pivot_cut + near_factor * band, far_factor * far
        known_cut, next_known_cut = next_known_cut + near_factor * reduced, far_factor * reduced
        band_cut = near_factor * far
    solution = [0.0, 0.0]
    for value, near_factor, far_factor in reversed(factors):
        solution.append(value - near_factor * solution[-1] - far_factor * solution[-2])
    return solution[:1:-1]
