"""What nearest-neighbour models and small dense networks need besides matrix products."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edgenir.operators.base import PRODUCT_ROWS, Operator, energies
from edgenir.operators.distances import RoughDistances
from edgenir_devices.signals import Floats

_MIN_ROUGH_ROWS = 32  # fewer gain nothing by it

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

    @cached_property
    def _rough(self) -> RoughDistances:
        return RoughDistances(self.references, self.power)

    def __call__(self, rows: Floats) -> Floats:
        rows = rows.reshape(len(rows), -1)
        if len(rows) < _MIN_ROUGH_ROWS or self.count == len(self.references):
            return self._exactly(rows)
        # Rough distances settle every row but those whose next neighbour is nearly as close.
        distances, from_centre = self._rough(rows)
        nearest, farthest = self._nearest(distances)
        outputs: Floats = self.values[nearest].sum(axis=1) / self.count
        following = distances.min(axis=1)
        settled = following - farthest > self._rough.relative_error * (from_centre + following)
        if not settled.all():
            outputs[~settled] = self._exactly(rows[~settled])
        return outputs

    def _exactly(self, rows: Floats) -> Floats:
        distances = self._manhattan(rows) if self.power == 1 else self._squared_euclidean(rows)
        distances = np.abs(distances, dtype=np.float32)
        finite = np.isfinite(distances[:, :1])
        outputs: Floats = self.values[self._nearest(distances)[0]].sum(axis=1) / self.count
        return np.where(finite, outputs, np.nan)

    def _nearest(self, distances: Floats) -> tuple[NDArray[np.intp], Floats]:
        """Return each row's neighbours and the last one's distance, and set theirs to infinity.

        One search for each neighbour beats sorting, for a few.
        """
        rows = np.arange(len(distances))
        nearest = np.empty((self.count, len(rows)), np.intp)
        for found in nearest[:-1]:
            distances[rows, distances.argmin(axis=1, out=found)] = np.inf
        last = rows, distances.argmin(axis=1, out=nearest[-1])
        farthest, distances[last] = distances[last], np.inf
        return nearest.T, farthest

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
