"""What nearest-neighbour models and small dense networks need besides matrix products."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edgenir.operators.base import PRODUCT_ROWS, Operator, energies
from edgenir_devices.signals import Floats

ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "logistic": lambda rows: 0.5 + 0.5 * np.tanh(rows / 2),  # this form cannot overflow
    "tanh": np.tanh,
    "relu": lambda rows: np.maximum(rows, 0),
}


@dataclass(eq=False, repr=False)
class Activation(Operator):
    kind = "activation"
    function: str

    def __post_init__(self) -> None:
        if self.function not in ACTIVATIONS:
            raise ValueError(f"there is no {self.function!r} activation")

    def __call__(self, rows: Floats) -> Floats:
        return ACTIVATIONS[self.function](rows)


@dataclass(eq=False, repr=False)
class Neighbours(Operator):
    """The mean of `values` over the `count` nearest `references`; on a tie, the earlier ones.

    `power` is 1 for the Manhattan distance and 2 for the Euclidean.
    """

    kind = "neighbours"
    min_block = PRODUCT_ROWS
    references: Floats
    values: Floats
    count: int
    power: int

    def __post_init__(self) -> None:
        if not 1 <= self.count <= len(self.references):
            raise ValueError(f"there are no {self.count} neighbours among {len(self.references)}")

    @property
    def growth(self) -> int:
        return max(1, len(self.references) // self.references.shape[1])

    @cached_property
    def _terms(self) -> tuple[Floats, Floats]:
        """Of |x - r|² = |x|² - 2 x.r + |r|², which cancels too much for float32."""
        references = self.references.astype(np.float64)
        return -2 * references.T, energies(references)

    def __call__(self, rows: Floats) -> Floats:
        rows = rows.reshape(len(rows), -1)
        distances = self._manhattan(rows) if self.power == 1 else self._squared_euclidean(rows)
        distances = np.abs(distances, dtype=np.float32)
        finite = np.isfinite(distances[:, :1])
        outputs: Floats = self.values[self._nearest(distances)].sum(axis=1) / self.count
        return np.where(finite, outputs, np.nan)

    def _nearest(self, distances: Floats) -> NDArray[np.intp]:
        """One search for each neighbour, which beats sorting for a few. Overwrites `distances`."""
        rows = np.arange(len(distances))
        nearest = np.empty((self.count, len(rows)), np.intp)
        for found in nearest:
            distances.argmin(axis=1, out=found)
            distances[rows, found] = np.inf
        return nearest.T

    def _manhattan(self, rows: Floats) -> Floats:
        gaps = np.empty_like(self.references)
        distances = np.empty((len(rows), len(gaps)), gaps.dtype)
        for row, sums in zip(rows.astype(gaps.dtype), distances, strict=True):
            gaps[:] = row  # quicker than broadcasting in the subtraction
            gaps -= self.references
            np.einsum("ij->i", np.abs(gaps, out=gaps), out=sums)
        return distances

    def _squared_euclidean(self, rows: Floats) -> Floats:
        matrix, squares = self._terms
        rows = rows.astype(np.float64, copy=False)
        distances: Floats = rows @ matrix
        distances += squares
        distances += energies(rows)[:, None]
        return distances
