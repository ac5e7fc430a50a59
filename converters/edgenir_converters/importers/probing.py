"""Reads a linear step off its own answers, so that no library's arithmetic is written again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.extmath import randomized_svd

from edgenir import operators as op
from edgenir_converters.folding import as_dense
from edgenir_converters.importers.columns import as_fitted, picking
from edgenir_devices.errors import ModelError
from edgenir_devices.signals import Floats

MAX_MATRIX = 2**25  # numbers: a square of 5792 points
_SAME = 1e-6  # of the answers' own size
_MAX_SHAPES = 24
_LINEARITY_ROWS = 16


@dataclass(eq=False, repr=False)
class Foreign(op.Operator):
    """A library's `transform` or `predict`, giving rows of float64. It is never saved."""

    function: Callable[[Floats], Any]

    def __call__(self, rows: Floats) -> Floats:
        owner = getattr(self.function, "__self__", None)
        answers = self.function(as_fitted(owner, rows.reshape(len(rows), -1).astype(np.float64)))
        return np.asarray(answers, dtype=np.float64).reshape(len(rows), -1)


def reproduces(chain: Sequence[op.Operator], rows: Floats, wanted: Floats) -> bool:
    with np.errstate(all="ignore"):
        found = op.run(chain, rows)
    return found.shape == wanted.shape and bool(
        np.abs(found - wanted).max() <= _SAME * np.abs(wanted).max()
    )


def _far_rows(rows: Floats) -> Floats:
    """Far from the data, where a step that clips or bends shows it."""
    noise = np.random.default_rng(0).normal(size=(2, rows.shape[1]))
    far: Floats = rows[:1] + 10 * np.abs(rows).max() * noise
    return far


def is_linear(step: Foreign, rows: Floats) -> bool:
    """Return whether the step is linear, with or without an offset."""
    # A tree is flat far away, so the data's own rows are tried too.
    firsts = np.vstack([_far_rows(rows), rows[:: -(-len(rows) // _LINEARITY_ROWS)]])
    seconds, start = np.roll(firsts, 1, axis=0), rows[:1]
    try:
        with np.errstate(all="ignore"):
            parts = step(firsts)
            summed = parts + np.roll(parts, 1, axis=0) - step(start)
            return reproduces([], summed, step(firsts + seconds - start))
    except Exception:  # a linear step takes any numbers
        return False


def read_dense(step: Foreign, rows: Floats) -> op.Dense:
    if rows.shape[1] * step(rows[:1]).size > MAX_MATRIX:
        raise ModelError(
            f"A step on {rows.shape[1]} points would need a matrix of over {MAX_MATRIX} numbers. "
            "Take it out of the pipeline and give it in --steps."
        )
    return as_dense([step], rows[:1])


def read_linear(step: Foreign, rows: Floats) -> list[op.Operator]:
    """Return the cheapest operators that do what a linear step does."""
    far = _far_rows(rows)
    wanted = step(far)
    return next(chain for chain in _forms(step, rows) if _fits(chain, far, wanted))


def _fits(chain: list[op.Operator], far: Floats, wanted: Floats) -> bool:
    return [type(operator) for operator in chain] == [op.Dense] or reproduces(chain, far, wanted)


def _forms(step: Foreign, rows: Floats) -> Iterator[list[op.Operator]]:
    points = rows.shape[1]
    offset, ones, positions = step(np.array([np.zeros(points), np.ones(points), np.arange(points)]))
    yield []
    yield [picking(np.clip(np.rint(positions), 0, points - 1))]
    if len(offset) == points:
        yield [op.Affine(ones - offset, offset)]
    dense = read_dense(step, rows)
    if len(offset) == points:
        shift: list[op.Operator] = [op.Affine(np.ones(1), offset)] if offset.any() else []
        for operator in _square_forms(dense.matrix):
            yield [operator, *shift]
    yield [dense]


def _square_forms(matrix: Floats) -> Iterator[op.Operator]:
    points = len(matrix)
    felt = np.abs(matrix[:, points // 2]) > 1e-12 * np.abs(matrix).max()
    half = int(np.abs(np.flatnonzero(felt) - points // 2).max(initial=1))
    window = 2 * half + 1
    if window < points:
        left, right = matrix[:window, : half + 1], matrix[-window:, -half:]
        yield op.Filter(np.hstack([left, right]))
    fit, sizes, shapes = randomized_svd(np.eye(points) - matrix, _MAX_SHAPES, random_state=0)
    real = sizes > 1e-9 * sizes[0]
    yield op.Detrend(fit[:, real] * sizes[real], shapes[real])
