"""A few scores that stand for a whole spectrum."""

import numpy as np

from edgenir.operators import Dense
from edgenir_devices.signals import Floats
from edgenir_models.methods.examples import principal
from edgenir_models.methods.pls import components


def principal_scores(
    features: Floats, whitening: float, max_count: int, weights: Floats | float = 1.0
) -> Dense:
    """Return the projection on principal components.

    The features are multiplied by `weights`. A whitening of 1 gives all scores the same spread.
    """
    centre = features.mean(axis=0)
    _, energies, loadings = principal((features - centre) * weights)
    energies, loadings = (
        energies[:max_count],
        loadings[:, :max_count] * np.reshape(weights, (-1, 1)),
    )
    return _of_unit_size(centre, loadings, np.sqrt(energies / len(features)), whitening)


def pls_scores(features: Floats, y: Floats, whitening: float, max_count: int) -> Dense:
    centre = features.mean(axis=0)
    rotations, _ = components(features, y, max_count)
    matrix = rotations[:, rotations.any(axis=0)]
    if not matrix.size:  # every reference is the same, so no direction is better than another
        return principal_scores(features, whitening, max_count)
    return _of_unit_size(centre, matrix, ((features - centre) @ matrix).std(axis=0), whitening)


def _of_unit_size(centre: Floats, matrix: Floats, spreads: Floats, whitening: float) -> Dense:
    """The scores' variances sum to 1."""
    gains = spreads**-whitening
    matrix = matrix * (gains / np.linalg.norm(spreads * gains))
    return Dense(matrix, -centre @ matrix)
