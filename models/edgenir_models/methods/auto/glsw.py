"""Generalised least squares weighting: damps the directions in which disturbances move spectra."""

import numpy as np

from edgenir.operators import Detrend
from edgenir_devices.signals import Floats
from edgenir_models.methods.examples import principal

_MAX_ROWS = 64
_MAX_DIRECTIONS = 20
_KEPT = 0.03  # of the strongest direction; weaker ones are damped less


def glsw(differences: Floats) -> Detrend:
    """Return the filter for these differences between disturbed and measured spectra.

    It removes no direction altogether, so a model can still use one that it cannot do without.
    """
    _, energies, loadings = principal(differences[:: -(-len(differences) // _MAX_ROWS)])
    energies, loadings = energies[:_MAX_DIRECTIONS], loadings[:, :_MAX_DIRECTIONS]
    removed = 1 - (1 + energies / (energies[0] * _KEPT**2)) ** -0.5
    return Detrend(loadings * removed, np.ascontiguousarray(loadings.T))
