"""Operators that rescale each row by a property of that row."""

from dataclasses import dataclass

import numpy as np

from edgenir.operators.base import Operator, energies
from edgenir_devices.signals import Floats, convert_signal


@dataclass(eq=False, repr=False)
class ConvertSignal(Operator):
    kind = "convert-signal"
    spectral = True
    source: str
    target: str

    def __call__(self, rows: Floats) -> Floats:
        return convert_signal(rows, self.source, self.target)


@dataclass(eq=False, repr=False)
class Snv(Operator):
    """Zero mean and unit population standard deviation."""

    kind = "snv"
    spectral = True
    lean = True

    def __call__(self, rows: Floats) -> Floats:
        points = rows.shape[1]
        if len(rows) == 1:  # scalars are quicker than columns of one
            row: Floats = rows - rows.sum() / points
            row *= (np.vdot(row, row) / points) ** -0.5
            return row
        centred: Floats = rows - rows.sum(axis=1, keepdims=True) / points
        centred *= np.sqrt(points / energies(centred))[:, None]
        return centred


@dataclass(eq=False, repr=False)
class MinMax(Operator):
    """Moves the lowest point to 0 and, if `stretch`, the highest to 1."""

    kind = "floor"
    spectral = True
    lean = True
    stretch: bool

    def __call__(self, rows: Floats) -> Floats:
        lifted: Floats = rows - rows.min(axis=1, keepdims=True)
        if self.stretch:
            lifted /= lifted.max(axis=1, keepdims=True)
        return lifted


@dataclass(eq=False, repr=False)
class Divide(Operator):
    """Divides by a weighted sum of the row: its mean, or the gain that MSC finds.

    A negative gain would turn an upside-down scan into a good one, so MSC's is `unsigned`.
    """

    kind = "divide"
    spectral = True
    lean = True
    weights: Floats
    unsigned: bool = False

    def __call__(self, rows: Floats) -> Floats:
        # Scalars are quicker than columns of one, and products than quotients.
        sums = rows[0].dot(self.weights) if len(rows) == 1 else rows.dot(self.weights)[:, None]
        divided: Floats = rows * (1 / (abs(sums) if self.unsigned else sums))
        return divided


@dataclass(eq=False, repr=False)
class Normalize(Operator):
    """Divides by the row's norm of that `order`, or by its highest value if the order is 0."""

    kind = "normalize"
    spectral = True
    order: int

    def __call__(self, rows: Floats) -> Floats:
        sizes: Floats = np.linalg.norm(rows, self.order, axis=1) if self.order else rows.max(axis=1)
        return rows / sizes[:, None]


@dataclass(eq=False, repr=False)
class Softmax(Operator):
    kind = "softmax"

    def __call__(self, rows: Floats) -> Floats:
        odds: Floats = np.exp(rows - rows.max(axis=1, keepdims=True), dtype=np.float64)
        odds /= odds.sum(axis=1, keepdims=True)
        return odds
