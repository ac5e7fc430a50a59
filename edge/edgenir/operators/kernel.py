"""A spectrum's likeness to stored rows: with a Dense after it, any kernel model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgenir.operators.base import PRODUCT_ROWS, Operator, energies
from edgenir_devices.signals import Floats

KERNEL_FUNCTIONS = ("rbf", "poly", "sigmoid")


@dataclass(eq=False, repr=False)
class Kernel(Operator):
    """A column for each of `references`, with scikit-learn's definitions.

    rbf is exp(-gamma |x - r|²), poly (gamma x.r + offset)^degree, sigmoid tanh(gamma x.r + offset).
    `references` may be float32 to halve the file. The sums are always float64, as the weights
    that follow are often large and cancel.
    """

    kind = "kernel"
    min_block = PRODUCT_ROWS
    function: str
    references: Floats
    gamma: float
    offset: float = 0.0
    degree: float = 1

    def __post_init__(self) -> None:
        if self.function not in KERNEL_FUNCTIONS:
            raise ValueError(f"there is no {self.function!r} kernel")

    @property
    def growth(self) -> int:
        return max(1, len(self.references) ** 2 // self.references.size)

    @cached_property
    def _terms(self) -> tuple[Floats, Floats | float]:
        references = self.references.reshape(len(self.references), -1).astype(np.float64)
        if self.function == "rbf":
            squares = energies(references)
            return (2 * self.gamma * references).T, -self.gamma * squares
        return (self.gamma * references).T, self.offset

    def __call__(self, rows: Floats) -> Floats:
        matrix, offset = self._terms
        rows = rows.reshape(len(rows), -1).astype(np.float64, copy=False)
        products: Floats = rows.dot(matrix)
        products += offset
        if self.function == "poly":
            products **= self.degree
        elif self.function == "sigmoid":
            np.tanh(products, out=products)
        else:
            one = len(rows) == 1  # a plain float is quicker
            squares = np.vdot(rows, rows) if one else energies(rows)[:, None]
            products -= self.gamma * squares
            np.exp(products, out=products)
        return products
