"""Ways to make a new instrument's scans look like the old one's, so that its model can read them.

Each takes paired rows on the model's grid, and returns the model's heads, starting from a new scan.
"""

from collections.abc import Callable, Sequence

import numpy as np

from edgenir.modelfile.manifest import Head, Manifest
from edgenir.operators import Affine, Operator, Resample, Snv, run
from edgenir_devices.signals import Floats
from edgenir_models.maintenance.wiener import covariance_shapes, wiener_filter

_WINDOW = 5  # points
_PDS_PENALTY = 0.01  # of a window's variance
_BLIND_SPREAD = 100  # times the largest component's: any amount of such a shape is natural
_ONE = np.ones(1)


def unchanged(manifest: Manifest, old: Floats, new: Floats) -> list[Head]:
    """Read the new scans as they are."""
    return _after(manifest, ())


def mean_difference(manifest: Manifest, old: Floats, new: Floats) -> list[Head]:
    """Subtract the mean difference between the instruments."""
    return _after(manifest, [Affine(_ONE, (old - new).mean(axis=0))])


def piecewise(manifest: Manifest, old: Floats, new: Floats) -> list[Head]:
    """Piecewise direct standardisation (PDS): regress each old point on a window of new ones."""
    points = old.shape[1]
    windows = np.clip(np.arange(points) + np.arange(_WINDOW)[:, None] - _WINDOW // 2, 0, points - 1)
    centred = new - new.mean(axis=0)
    X, y = centred[:, windows].T, (old - old.mean(axis=0) - centred).T
    grams = X @ X.transpose(0, 2, 1)
    penalties = _PDS_PENALTY * np.trace(grams, axis1=1, axis2=2) / _WINDOW + np.finfo(float).tiny
    grams += penalties[:, None, None] * np.eye(_WINDOW)
    weights = np.linalg.solve(grams, X @ y[:, :, None])[:, :, 0].T.copy()
    weights[_WINDOW // 2] += 1  # so the penalty draws it towards no change
    mixing = Resample(windows, weights)
    return _after(manifest, [mixing, Affine(_ONE, (old - mixing(new)).mean(axis=0))])


def wiener(manifest: Manifest, old: Floats, new: Floats) -> list[Head]:
    """Subtract the mean difference, and the best linear estimate of the part that varies.

    It works in the space of the checks, which know how the calibration's spectra vary.
    """
    checks = manifest.checks
    front = (*manifest.front, Snv()) if checks.snv else manifest.front
    old, new = run(front, old), run(front, new)
    shift, centred = (new - old).mean(axis=0), old - checks.centre
    unexplained = covariance_shapes(centred - centred @ checks.components.T @ checks.components)
    seen = checks.weights > 0
    spreads = np.where(seen, checks.weights, checks.weights[seen].min() / _BLIND_SPREAD**2) ** -0.5
    natural = np.vstack([checks.components * spreads[:, None], unexplained])
    noise = float(np.sum(unexplained**2)) / old.shape[1]
    remove = wiener_filter(natural, covariance_shapes(new - old - shift), noise)
    front += (remove, Affine(_ONE, checks.centre - remove((checks.centre + shift)[None])[0]))
    return [
        head._replace(chain=(*front, *head.chain[checks.snv and isinstance(head.chain[0], Snv) :]))
        for head in manifest.heads
    ]


def _after(manifest: Manifest, correction: Sequence[Operator]) -> list[Head]:
    front = (*correction, *manifest.front)
    return [head._replace(chain=(*front, *head.chain)) for head in manifest.heads]


STANDARDISATIONS: dict[str, Callable[[Manifest, Floats, Floats], list[Head]]] = {
    "no standardisation": unchanged,
    "mean difference": mean_difference,
    "PDS": piecewise,
    "Wiener filter": wiener,
}
