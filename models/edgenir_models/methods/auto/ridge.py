"""Ridge and kernel ridge regression, with the penalty chosen by leaving out each sample.

The left-out errors have a closed form, so that trying every penalty costs little more than a fit.
"""

from typing import NamedTuple

import numpy as np

from edgenir.operators import Dense, Kernel
from edgenir_converters.building.samples import Indices
from edgenir_devices.signals import Floats
from edgenir_models.methods.examples import Examples, leading_eigenvectors, principal

_PENALTIES = 10.0 ** np.arange(-10, 0.6, 0.5)  # as shares of the features' whole energy
_COST_OF_FREEDOM = 0.3
_NEGLIGIBLE_IN_KERNEL = 1e-11
_PAIRS_AT_ONCE = 1300  # of scans of one sample: few enough to stay in the cache


class Solution(NamedTuple):
    """`held_out` has each row's outputs when its whole sample is left out."""

    dense: Dense
    held_out: Floats
    loss: float


def ridge(features: Floats, examples: Examples, whitening: float = 0.0) -> Solution:
    """Whitening eases the penalty on small directions, where minor constituents lie."""
    centre = features.mean(axis=0)
    directions, energies, loadings = principal(features - centre)
    amounts, held_out, loss = _solve(directions, energies ** (1 - whitening), examples)
    matrix = loadings @ (amounts / np.sqrt(energies)[:, None])
    return Solution(Dense(matrix, examples.y.mean(axis=0) - centre @ matrix), held_out, loss)


def kernel_ridge(kernel: Kernel, scores: Floats, examples: Examples) -> Solution:
    """Exact if the kernel stores every row, and by Nyström's approximation if only some."""
    likeness = kernel(scores)
    if len(kernel.references) < len(scores):
        values, vectors = leading_eigenvectors(kernel(kernel.references), _NEGLIGIBLE_IN_KERNEL)
        basis = vectors / np.sqrt(values)
        found = ridge(likeness @ basis, examples)
        return found._replace(dense=Dense(basis @ found.dense.matrix, found.dense.offset))
    centre = likeness.mean(axis=0)
    centred = likeness - centre - centre[:, None] + centre.mean()
    energies, directions = leading_eigenvectors(centred, _NEGLIGIBLE_IN_KERNEL)
    amounts, held_out, loss = _solve(directions, energies, examples)
    matrix = directions @ (amounts / energies[:, None])
    matrix -= matrix.mean(axis=0)
    return Solution(Dense(matrix, examples.y.mean(axis=0) - centre @ matrix), held_out, loss)


def _solve(
    directions: Floats, energies: Floats, examples: Examples
) -> tuple[Floats, Floats, float]:
    """How much of each direction the best fit takes, its held-out outputs, and their loss."""
    centred = examples.y - examples.y.mean(axis=0)
    amounts = directions.T @ centred
    kept = energies / (energies + energies.sum() * _PENALTIES[:, None])
    fitted = np.tensordot(directions, kept[:, :, None] * amounts, (1, 1))
    residuals = centred - fitted.swapaxes(0, 1)
    for rows in _samples_by_size(examples.groups):
        size = rows.shape[1]
        if size == 1:
            leverages = kept @ (directions[rows[:, 0]] ** 2).T + 1 / len(centred)
            residuals[:, rows[:, 0]] /= 1 - leverages[:, :, None]
            continue
        one, other = np.triu_indices(size)
        for some in np.array_split(rows, -(-len(rows) * len(one) // _PAIRS_AT_ONCE)):
            pairs = directions[some[:, one].ravel()] * directions[some[:, other].ravel()]
            shared = (kept @ pairs.T).reshape(len(kept), len(some), len(one)) + 1 / len(centred)
            leverages = np.empty((len(kept), len(some), size, size))
            leverages[:, :, one, other] = leverages[:, :, other, one] = shared
            residuals[:, some] = np.linalg.solve(np.eye(size) - leverages, residuals[:, some])
    losses = np.mean(residuals**2, axis=(1, 2)) + np.finfo(float).tiny
    # The features were weighted on these very rows, which flatters the freest fits.
    costs = np.log(losses) + _COST_OF_FREEDOM * kept.sum(axis=1) / len(centred)
    # A penalty whose neighbours also do well is safer than a lucky dip.
    best = np.convolve(np.pad(costs, 1, "edge"), [1, 2, 1], "valid").argmin()
    return kept[best, :, None] * amounts, examples.y - residuals[best], float(losses[best])


def _samples_by_size(groups: Indices) -> list[Indices]:
    """For each number of scans, a table with the rows of one sample on each line."""
    order = np.argsort(groups, kind="stable")
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    return [order[starts[sizes == size, None] + np.arange(size)] for size in np.unique(sizes)]
