"""Two estimates of SHAP values, with the explained spectra as their own background.

Each shares out the difference between the answers of every pair of spectra, and one pass serves
both ends of the pair. So a linear model's values are exact. Both give outputs by spectra by
wavelengths.
"""

from collections.abc import Callable

import numpy as np

from edgenir_devices.signals import Floats
from edgenir_models.explanation.float_model import FloatModel
from edgenir_models.methods.base import Progress

_PAIRS = 16
_BLOCK = 256


def expected_gradients(function: FloatModel, rows: Floats, seed: int, progress: Progress) -> Floats:
    """The gradient at one random point of the line between the pair."""
    random = np.random.default_rng(seed)

    def parts(starts: Floats, ends: Floats) -> Floats:
        shares = (random.permutation(len(starts)) + random.uniform()) / len(starts)
        gradients = function.gradients(starts + shares[:, None] * (ends - starts))
        return ((ends - starts) * gradients).swapaxes(0, 1)

    return _over_pairs(parts, rows, len(function.columns), progress)


def sampled_orders(function: FloatModel, rows: Floats, seed: int, progress: Progress) -> Floats:
    """Swaps the wavelengths one by one in a random order, which needs no slope."""
    random, points = np.random.default_rng(seed), rows.shape[1]
    swaps = np.array_split(np.arange(points + 1)[:, None], 1 + points // _BLOCK)

    def part(start: Floats, end: Floats) -> Floats:
        turns = random.permutation(points)
        answers = [function(np.where(turns < done, end, start)) for done in swaps]
        return np.diff(np.concatenate(answers), axis=0)[turns].T

    def parts(starts: Floats, ends: Floats) -> Floats:
        return np.array(list(map(part, starts, ends)))

    return _over_pairs(parts, rows, len(function.columns), progress)


def _over_pairs(
    parts: Callable[[Floats, Floats], Floats], rows: Floats, outputs: int, progress: Progress
) -> Floats:
    starts, ends = np.triu_indices(len(rows), 1)
    sums = np.zeros((len(rows), outputs, rows.shape[1]))
    for done in range(0, len(starts), _PAIRS):
        progress("SHAP", done, len(starts))
        start, end = starts[done : done + _PAIRS], ends[done : done + _PAIRS]
        shares = parts(rows[start], rows[end])
        np.add.at(sums, end, shares)
        np.subtract.at(sums, start, shares)
    return sums.swapaxes(0, 1) / len(rows)
