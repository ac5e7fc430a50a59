"""Slopes by moving one input at a time, with steps that are scaled to the data."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from edgenir_devices.signals import Floats

Function: TypeAlias = Callable[[Floats], Floats]

_LONGEST_STEP = 0.5  # of an input's standard deviation
_MAX_SHORTENINGS = 6
_BLOCK = 256


def slopes_at(function: Function, row: Floats, steps: Floats) -> Floats:
    """Central differences: a row for each output, and a column for each input."""
    blocks = []
    for start in range(0, len(row), _BLOCK):
        moves = np.eye(min(_BLOCK, len(row) - start), len(row), start) * steps
        blocks.append(function(row + moves) - function(row - moves))
    slopes: Floats = np.concatenate(blocks).T / (2 * steps)
    return slopes


def scaled_steps(function: Function, rows: Floats, reach: float) -> Floats:
    """A step for each input, such that none moves an output by much over `reach` of its spread.

    A fixed step either vanishes in float32, or after a derivative throws the spectrum far
    outside anything that the model has seen.
    """
    spreads, output_spreads = rows.std(axis=0), np.nanstd(function(rows), axis=0)
    steps: Floats = _LONGEST_STEP * np.maximum(spreads, 1e-3 * spreads.mean())
    moving = output_spreads > 0

    def longest_move(steps: Floats) -> float:
        moves = np.abs(slopes_at(function, rows.mean(axis=0), steps) * steps).max(axis=1)
        return float(np.max(moves[moving] / output_spreads[moving], initial=0))

    move = longest_move(steps)
    for _ in range(_MAX_SHORTENINGS):
        if move <= 2 * reach:
            break
        # NaN is a step beyond the range of an integer network.
        shorter = steps * (reach / move if np.isfinite(move) else 0.25)
        move = longest_move(shorter)
        if move != 0:  # trees do not notice a step that crosses no threshold
            steps = shorter
    return steps
