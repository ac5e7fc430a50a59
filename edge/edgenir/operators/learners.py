"""What nearest-neighbour models and small dense networks need besides matrix products."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgenir.operators.base import Operator, energies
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
    references: Floats
    values: Floats
    count: int
    power: int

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
        farthest = np.partition(distances, self.count - 1)[:, self.count - 1, None]
        near = distances <= farthest
        for row in np.flatnonzero(near.sum(axis=1) > self.count):  # a tie goes to the earlier
            near[row, np.argsort(distances[row], kind="stable")[self.count :]] = False
        outputs: Floats = near @ self.values
        return np.where(np.isfinite(distances[:, :1]), outputs / self.count, np.nan)

    def _manhattan(self, rows: Floats) -> Floats:
        gaps = np.empty_like(self.references)
        distances = np.empty((len(rows), len(gaps)), gaps.dtype)
        for row, sums in zip(rows.astype(gaps.dtype), distances, strict=True):
            np.abs(np.subtract(self.references, row, out=gaps), out=gaps)
            np.einsum("ij->i", gaps, out=sums)
        return distances

    def _squared_euclidean(self, rows: Floats) -> Floats:
        matrix, squares = self._terms
        rows = rows.astype(np.float64, copy=False)
        distances: Floats = rows @ matrix
        distances += squares
        distances += energies(rows)[:, None]
        return distances
