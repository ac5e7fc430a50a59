"""Weights for the ensemble's members."""

import numpy as np
from scipy.optimize import nnls

from edgenir_devices.signals import Floats

_SHRINKAGE = 8.0  # over the root of the samples: how hard weights are pulled towards equal shares
_SUM_TO_ONE = 100.0
_STEPS_EACH = 1000  # SciPy allows 3, too few when some candidates are far worse than others


def stack(errors: Floats, samples: int, max_count: int) -> Floats:
    """At most `most` positive weights that sum to 1, and give the least blended error.

    A penalty spreads the weight over the good candidates, since few samples cannot rank them.
    """
    losses = np.mean(errors**2, axis=0)
    if losses.min() == 0:
        return np.eye(len(losses))[losses.argmin()]  # type: ignore[no-any-return]
    relative = losses / losses.min()
    system = np.vstack(
        [
            np.linalg.qr(errors, mode="r") / np.sqrt(losses.min() * len(errors)),
            np.diag(relative * np.sqrt(_SHRINKAGE / np.sqrt(samples))),
            np.full(len(losses), _SUM_TO_ONE),
        ]
    )
    aim = np.zeros(len(system))
    aim[-1] = _SUM_TO_ONE
    kept = np.arange(len(losses))
    while True:
        weights = np.zeros(len(losses))
        weights[kept] = nnls(system[:, kept], aim, maxiter=_STEPS_EACH * len(kept))[0]
        used = np.count_nonzero(weights)
        if used <= max_count:
            return weights / weights.sum()  # type: ignore[no-any-return]
        kept = np.argsort(-weights, kind="stable")[: max(max_count, used * 3 // 4)]
