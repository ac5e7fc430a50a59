"""A few scores that stand for a whole spectrum."""

import numpy as np

from edgenir.operators import Dense
from edgenir_devices.signals import Floats
from edgenir_models.methods.examples import principal
from edgenir_models.methods.pls import components


def principal_scores(
    features: Floats, whitening: float, most: int, weights: Floats | float = 1.0
) -> Dense:
    """Of the features times `weights`. A whitening of 1 gives all scores the same spread."""
    centre = features.mean(axis=0)
    _, energies, loadings = principal((features - centre) * weights)
    energies, loadings = energies[:most], loadings[:, :most] * np.reshape(weights, (-1, 1))
    return _of_unit_size(centre, loadings, np.sqrt(energies / len(features)), whitening)


def pls_scores(features: Floats, wanted: Floats, whitening: float, most: int) -> Dense:
    centre = features.mean(axis=0)
    rotations, _ = components(features, wanted, most)
    matrix = rotations[:, rotations.any(axis=0)]
    if not matrix.size:  # every reference is the same, so no direction is better than another
        return principal_scores(features, whitening, most)
    return _of_unit_size(centre, matrix, ((features - centre) @ matrix).std(axis=0), whitening)


def _of_unit_size(centre: Floats, matrix: Floats, spreads: Floats, whitening: float) -> Dense:
    """The scores' variances sum to 1."""
    gains = spreads**-whitening
    matrix = matrix * (gains / np.linalg.norm(spreads * gains))
    return Dense(matrix, -centre @ matrix)
