"""Weights for the ensemble's members."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from edgenir_devices.signals import Floats

_SHRINKAGE = 16.0  # over the root of the samples: how hard weights are pulled towards equal shares
_STEADINESS = 0.15
_IMITATED_MOVES = 0.3  # how much a blend's moves under disturbance count, beside its errors
_IMITATION_SHRINKAGE = 0.02
_STEPS_EACH = 1000  # SciPy allows 3, too few when some candidates are far worse than others


def stack(errors: Floats, samples: int, max_count: int) -> Floats:
    """Return at most `max_count` positive weights that sum to 1.

    `errors` are on the scans as measured and as disturbed, with a column for each candidate. The
    weights about minimise log(error) + _STEADINESS * log(error when disturbed). So a blend that
    disturbances move twice as far must earn that with an error 10 % lower, in any unit.
    """
    measured, moved = errors[0], errors[1] - errors[0]
    own, added = measured.T @ measured, moved.T @ moved
    if own.diagonal().min() == 0:
        return np.eye(len(own))[own.diagonal().argmin()]  # type: ignore[no-any-return]
    weights = _spread_weights(own, samples)
    for _ in range(2):
        loss = weights @ own @ weights
        share = _STEADINESS * loss / (loss + weights @ added @ weights)
        weights = _spread_weights(own + share * added, samples)
    size = np.linalg.norm(measured @ weights) / (np.linalg.norm(moved @ weights) or 1)
    return _imitate(np.vstack([measured, _IMITATED_MOVES * size * moved]), weights, max_count)


def _spread_weights(products: Floats, samples: int) -> Floats:
    """Spread the weight over all the good candidates, since few samples cannot rank them."""
    relative = products / products.diagonal().min()
    return _minimise(relative + np.diag(relative.diagonal() ** 2 * _SHRINKAGE / np.sqrt(samples)))


def _imitate(errors: Floats, weights: Floats, max_count: int) -> Floats:
    """Return weights for at most `max_count` candidates that answer most like the whole blend.

    Keeping those with the least error instead would choose among them after all.
    """
    if np.count_nonzero(weights) <= max_count:
        return weights
    apart = errors - (errors @ weights)[:, None]
    products = apart.T @ apart / np.sum(errors**2, axis=0).min()
    products += np.diag(_IMITATION_SHRINKAGE * products.diagonal() + 1e-12)
    kept = np.flatnonzero(weights)
    while True:
        weights = np.zeros(len(products))
        weights[kept] = _minimise(products[np.ix_(kept, kept)])
        if (used := np.count_nonzero(weights)) <= max_count:
            return weights
        kept = np.argsort(-weights, kind="stable")[: max(max_count, used * 3 // 4)]


def _minimise(products: Floats) -> Floats:
    """Minimise `weights @ products @ weights`, over positive weights that sum to 1."""
    factor = np.linalg.cholesky(products)
    aim = solve_triangular(factor, np.ones(len(factor)), lower=True)
    weights: Floats = nnls(factor.T, aim, maxiter=_STEPS_EACH * len(factor))[0]
    return weights / weights.sum()  # type: ignore[no-any-return]
