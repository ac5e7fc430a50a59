"""Bayesian ridge regression, averaged over which bands of the spectrum matter.

Each band has its own prior variance. Few samples cannot say which variances are right, so a
Metropolis chain visits them by their evidence, and the regression vectors on the way are averaged.
"""

import numpy as np
from scipy.linalg import lapack
from scipy.ndimage import gaussian_filter1d

from edgenir.operators import Dense
from edgenir_converters.building.samples import count_samples
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats
from edgenir_models.methods.examples import Examples

_BANDS = 28
_SHAPES = 3  # of the regression vector within a band: level, slope and bend
_STEPS, _BURN_IN = 300, 75
# The logarithm of a band's prior variance over the noise's is a common level plus its own part.
_START_LEVELS = np.arange(8.0, 22, 2)
_MIN_LEVEL, _MAX_LOG_VARIANCE = 4, 27
_SPREAD = 5.0  # of the bands' own parts
_LEVEL_STEP = 0.4
_KEPT = 0.7  # of a band's own part, in a step that changes it
_MAX_REACH = 4  # a step changes the bands this near to one of them


def bayesian_ridge(examples: Examples) -> Dense:
    """Return the posterior mean of the regression of one number on the features."""
    centre, mean = examples.features.mean(axis=0), examples.y.mean(axis=0)
    basis = _band_basis(examples.features - centre)
    scores, y = (examples.features - centre) @ basis, (examples.y - mean)[:, 0]
    matrix = basis @ _posterior_mean(scores, y, count_samples(examples.groups), examples.seed)
    return Dense(matrix[:, None], mean - centre @ matrix)


def _band_basis(centred: Floats) -> Floats:
    """Return a few cosines in each band. They are scaled to make the bands' energies more alike."""
    points = centred.shape[1]
    bands = np.array_split(np.arange(points), min(_BANDS, points))
    energies = np.einsum("ij,ij->j", centred, centred)
    basis = np.zeros((points, len(bands), _SHAPES))
    for at, band in enumerate(bands):
        if energy := energies[band].sum():
            places = (np.arange(len(band)) + 0.5) / len(band)
            cosines = np.cos(np.pi * np.outer(places, np.arange(min(_SHAPES, len(band)))))
            basis[band, at, : len(band)] = cosines / np.linalg.norm(cosines, axis=0) / energy**0.25
    if not basis.any():
        raise InputError("After these steps all spectra are the same: there is nothing to learn.")
    flat: Floats = basis.reshape(points, -1)
    return flat / np.linalg.norm(centred @ flat)


def _posterior_mean(scores: Floats, y: Floats, samples: int, seed: int) -> Floats:
    """The evidence counts samples, not rows, since repeat scans share one reference value."""
    gram, products, total = scores.T @ scores, scores.T @ y, y @ y
    bands, diagonal = len(gram) // _SHAPES, gram.diagonal().copy()
    smooth = gaussian_filter1d(np.eye(bands), 1, axis=0)
    smooth *= _SPREAD / np.linalg.norm(smooth, axis=1, keepdims=True)
    smooth = np.repeat(smooth, _SHAPES, axis=0)
    floor = 1e-14 * total + np.finfo(float).tiny

    def fit(level: float, own: Floats) -> tuple[float, Floats]:
        """Return the logarithm of the evidence, and the regression vector."""
        logs = np.minimum(level + smooth @ own, _MAX_LOG_VARIANCE)
        np.fill_diagonal(gram, diagonal + np.exp(-logs))
        factor, vector, _ = lapack.dposv(gram.T, products, lower=1)
        misfit = (samples - 1) * np.log(max(total - products @ vector, floor))
        return -(misfit + logs.sum()) / 2 - np.log(factor.diagonal()).sum(), vector

    random = np.random.default_rng(seed)
    distances = np.abs(np.arange(bands) - random.integers(bands, size=(_STEPS, 1)))
    kept = np.where(distances <= random.integers(1, _MAX_REACH + 1, (_STEPS, 1)), _KEPT, 1)
    added = np.sqrt(1 - kept**2) * random.normal(size=kept.shape)  # which preserves the prior
    moves, thresholds = random.normal(0, _LEVEL_STEP, _STEPS), -random.exponential(size=_STEPS)

    own = np.zeros(bands)
    level = max(_START_LEVELS, key=lambda start: fit(start, own)[0])
    evidence, vector = fit(level, own)
    visited = np.empty((_STEPS, len(gram)))
    for step in range(_STEPS):
        proposed = level + moves[step], kept[step] * own + added[step]
        if proposed[0] > _MIN_LEVEL and (new := fit(*proposed))[0] - evidence > thresholds[step]:
            (level, own), (evidence, vector) = proposed, new
        visited[step] = vector
    return visited[_BURN_IN:].mean(axis=0)  # type: ignore[no-any-return]
