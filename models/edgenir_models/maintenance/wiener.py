"""The Wiener filter, which parts a spectrum into wanted and unwanted variation."""

import numpy as np

from edgenir.operators import Detrend
from edgenir_devices.signals import Floats

_MAX_SHAPES = 60


def covariance_shapes(rows: Floats) -> Floats:
    """Return a few rows whose outer products add up to the mean outer product of `rows`."""
    _, singular, directions = np.linalg.svd(rows / np.sqrt(len(rows)), full_matrices=False)
    shapes: Floats = (singular[:, None] * directions)[:_MAX_SHAPES]
    return shapes


def wiener_filter(wanted: Floats, unwanted: Floats, noise: float) -> Detrend:
    """Return what subtracts the best estimate of the `unwanted` part from a centred spectrum.

    Both are `covariance_shapes`, and `noise` is the variance in every other direction.
    """
    sources = np.vstack([wanted, unwanted])
    noise = max(noise, 1e-14 * float(np.sum(sources**2)))
    shares = np.linalg.solve(sources @ sources.T + noise * np.eye(len(sources)), sources)
    return Detrend(shares[len(wanted) :].T.copy(), unwanted)
