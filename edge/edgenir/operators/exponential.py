"""The exponential, which undoes the logarithm of a target."""

from dataclasses import dataclass

import numpy as np

from edgenir.operators.base import Operator
from edgenir_devices.signals import Floats


@dataclass(eq=False, repr=False)
class Exp(Operator):
    """Raises e to each value. One that is too large gives infinity, and so no answer."""

    kind = "exp"

    def __call__(self, rows: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(rows)
