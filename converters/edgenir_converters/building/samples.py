"""Physical samples, as opposed to their scans."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from edgenir_devices.signals import Floats

Indices: TypeAlias = NDArray[np.intp]


def count_samples(groups: Indices) -> int:
    return len(np.unique(groups))


def scan_weights(groups: Indices) -> Floats:
    """Weights under which each sample counts once, however often it was scanned."""
    _, sample, scans = np.unique(groups, return_inverse=True, return_counts=True)
    weights: Floats = 1 / scans[sample]
    return weights


def sample_means(rows: Floats, groups: Indices) -> Floats:
    """Return each sample's mean row, in the order of their numbers."""
    _, sample, scans = np.unique(groups, return_inverse=True, return_counts=True)
    sums = np.zeros((len(scans), rows.shape[1]))
    np.add.at(sums, sample, rows)
    means: Floats = sums / scans[:, None]
    return means


def mean_and_spread(values: Floats, groups: Indices) -> tuple[float, float]:
    weights, samples = scan_weights(groups), count_samples(groups)
    mean = np.average(values, weights=weights)
    return float(mean), float(np.sqrt(weights @ (values - mean) ** 2 / max(samples - 1, 1)))


def sample_quantile(values: Floats, groups: Indices, samples: float) -> float:
    """Return the least value with `samples` samples' worth of scans at or below it."""
    order = np.argsort(values)
    reached = np.cumsum(scan_weights(groups)[order])
    rank = int(np.searchsorted(reached, samples - 1e-9))
    return float(values[order[min(rank, len(values) - 1)]])


def group_kfold(
    groups: Indices, folds: int, seed: int, order_by: Floats | None = None
) -> list[tuple[Indices, Indices]]:
    """(fit, held-out) rows, with each sample whole on one side.

    With `order_by`, neighbours in that value go to different folds, so each spans the range.
    """
    _, first, sample = np.unique(groups, return_index=True, return_inverse=True)
    folds = min(folds, len(first))
    random = np.random.default_rng(seed)
    order = random.permutation(len(first))
    if order_by is not None:
        order = order[np.argsort(order_by[first][order], kind="stable")]
    rounds = [random.permutation(folds) for _ in range(0, len(first), folds)]
    fold_of = np.empty(len(first), dtype=int)
    fold_of[order] = np.concatenate(rounds)[: len(first)]
    held_out = [fold_of[sample] == fold for fold in range(folds)]
    return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in held_out]
