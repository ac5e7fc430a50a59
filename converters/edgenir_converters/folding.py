"""Merges linear runs of operators, so that the device does less for the same answer."""

from collections.abc import Sequence

import numpy as np

from edgenir.operators import Affine, Dense, Operator, Resample, Scalogram, run
from edgenir_devices.signals import Floats

_BLOCK = 256
_WIDE = 8  # outputs


def fold(chain: Sequence[Operator], example: Floats) -> tuple[Operator, ...]:
    """Return the chain with its linear runs merged. `example` is a batch of one typical row."""
    folded: list[Operator] = []
    for operator in chain:
        folded.append(operator)
        match folded[-2:]:
            case [Affine() as first, Affine() as second]:
                folded[-2:] = [Affine(first.scale * second.scale, second(first.offset))]
            case [Scalogram() as cwt, Affine() as gain] if _one_gain_per_scale(gain):
                folded[-2:] = [Scalogram((cwt.bank * gain.scale).astype(np.float32), cwt.points)]
            case [earlier, Dense() as dense] if earlier.linear:
                start = len(folded) - 1
                while start and _is_worth_merging(folded[start - 1], dense):
                    start -= 1
                if not (isinstance(earlier, Dense) and _is_bottleneck(earlier, dense)):
                    folded[start:] = [as_dense(folded[start:], run(folded[:start], example))]
    return tuple(folded)


def _is_worth_merging(operator: Operator, dense: Dense) -> bool:
    """Return whether it is linear, and no averaging down that keeps a wide matrix small."""
    if isinstance(operator, Resample) and dense.matrix.shape[1] >= _WIDE:
        return bool(np.ptp(operator.points) < 1.5 * operator.points.shape[1])
    return operator.linear


def _is_bottleneck(first: Dense, second: Dense) -> bool:
    """Return whether two matrices are smaller than their product."""
    return len(first.matrix) * len(second.matrix.T) > first.matrix.size + second.matrix.size


def _one_gain_per_scale(affine: Affine) -> bool:
    return affine.scale.ndim == 2 and affine.scale.shape[1] == 1 and not affine.offset.any()


def as_dense(linear: Sequence[Operator], example: Floats) -> Dense:
    """Reads the matrix off the run itself, so no operator's mathematics is written twice."""
    points = example[0].size
    origin = run(linear, np.zeros(example.shape))
    # Impulses far above any offset keep float32 operators from rounding them away.
    height = 2.0**20 * max(1.0, float(np.abs(example).max()))
    blocks = []
    for start in range(0, points, _BLOCK):
        impulses = height * np.eye(min(_BLOCK, points - start), points, start)
        blocks.append((run(linear, impulses.reshape(-1, *example.shape[1:])) - origin) / height)
    matrix = np.concatenate(blocks)
    return Dense(matrix, (run(linear, example) - example.reshape(1, -1) @ matrix)[0])
