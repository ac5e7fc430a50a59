"""The one-class screen, DD-SIMCA: how far a spectrum lies from authentic material."""

from dataclasses import dataclass

import numpy as np

from edgenir.operators.base import Operator
from edgenir_devices.signals import Floats


@dataclass(eq=False, repr=False)
class Screen(Operator):
    """Gives two distances, each over its limit: from authentic samples, and from any such product.

    The first adds T² and Q, with the method's degrees of freedom and limit already in the weights.
    The second tells a sample that is atypical from a scan of something else altogether.
    """

    kind = "screen"
    centre: Floats
    components: Floats
    score_weights: Floats
    residual_weight: float
    likeness_limit: float

    def __call__(self, rows: Floats) -> Floats:
        centred = rows - self.centre
        squares = (centred @ self.components.T) ** 2
        total = np.einsum("ij,ij->i", centred, centred)
        distance = squares @ self.score_weights + self.residual_weight * (total - squares.sum(1))
        return np.column_stack([distance, total / self.likeness_limit])
