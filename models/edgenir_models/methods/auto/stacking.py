"""Weights for the ensemble's members."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from edgenir_devices.signals import Floats

_SHRINKAGE = 12.0  # over the root of the samples: how hard weights are pulled towards equal shares
_STEADINESS = 0.2
_STEPS_EACH = 1000  # SciPy allows 3, too few when some candidates are far worse than others


def stack(errors: Floats, samples: int, max_count: int) -> Floats:
    """Return at most `max_count` positive weights that sum to 1.

    `errors` are on the scans as measured and as disturbed, with a column for each candidate. The
    weights about minimise log(error) + _STEADINESS * log(error when disturbed). So a blend that
    disturbances move twice as far must earn that with an error 13 % lower, in any unit.
    """
    measured, moved = errors[0], errors[1] - errors[0]
    own, added = measured.T @ measured, moved.T @ moved
    if own.diagonal().min() == 0:
        return np.eye(len(own))[own.diagonal().argmin()]  # type: ignore[no-any-return]
    products = own
    for _ in range(2):
        weights = _least_squares(products, samples, len(own))
        loss = weights @ own @ weights
        products = own + _STEADINESS * loss / (loss + weights @ added @ weights) * added
    return _least_squares(products, samples, max_count)


def _least_squares(products: Floats, samples: int, max_count: int) -> Floats:
    """Minimise `weights @ products @ weights`.

    A penalty spreads the weight over the good candidates, since few samples cannot rank them.
    """
    relative = products / products.diagonal().min()
    system = relative + np.diag(relative.diagonal() ** 2 * _SHRINKAGE / np.sqrt(samples))
    kept = np.arange(len(system))
    while True:
        factor = np.linalg.cholesky(system[np.ix_(kept, kept)])
        aim = solve_triangular(factor, np.ones(len(kept)), lower=True)
        weights = np.zeros(len(system))
        weights[kept] = nnls(factor.T, aim, maxiter=_STEPS_EACH * len(kept))[0]
        used = np.count_nonzero(weights)
        if used <= max_count:
            return weights / weights.sum()  # type: ignore[no-any-return]
        kept = np.argsort(-weights, kind="stable")[: max(max_count, used * 3 // 4)]
