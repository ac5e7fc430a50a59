"""What nearest-neighbour models and small dense networks need besides matrix products."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edgenir.operators.base import Operator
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

    def __call__(self, rows: Floats) -> Floats:
        outputs = np.full((len(rows), self.values.shape[1]), np.nan)
        for output, row in zip(outputs, rows.astype(self.references.dtype), strict=True):
            gaps = self.references - row.ravel()
            gaps = np.abs(gaps, out=gaps) if self.power == 1 else np.square(gaps, out=gaps)
            distances = gaps.sum(axis=1)
            if np.isfinite(distances[0]):
                nearest = distances.argsort(kind="stable")[: self.count]
                output[:] = self.values[nearest].mean(axis=0)
        return outputs
