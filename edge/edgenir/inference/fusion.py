"""Joins heads that start alike, at load time, so that they share each NumPy call."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from edgenir.inference.ensemble import Ensemble, member_start
from edgenir.modelfile.manifest import Head
from edgenir.operators import Dense, Operator, Screen, run
from edgenir.operators.base import energies
from edgenir_devices.signals import Floats

_Columns = tuple[int, ...]


def fuse(heads: Sequence[Head], points: int) -> list[Head]:
    """Return fewer heads that give the same outputs for spectra of so many points."""
    heads = list(_joined(heads, points, member_start, Ensemble))
    return list(_joined(heads, points, _screen_start, Screens))


def _joined(
    heads: Sequence[Head],
    points: int,
    start_of: Callable[[Sequence[Operator]], int | None],
    join: Callable[[list[Head], int, _Columns], Operator],
) -> Iterator[Head]:
    """`start_of` says where the part of a chain begins that `join` can take, if it has one."""
    groups: list[tuple[tuple[Operator, ...], list[Head]]] = []
    for head in heads:
        if (start := start_of(head.chain)) is None:
            yield head
            continue
        prefix, rest = head.chain[:start], head._replace(chain=head.chain[start:])
        if group := next((group for shared, group in groups if _same(shared, prefix)), None):
            group.append(rest)
        else:
            groups.append((prefix, [rest]))
    for prefix, group in groups:
        if len(group) == 1:
            yield group[0]._replace(chain=(*prefix, *group[0].chain))
            continue
        with np.errstate(all="ignore"):
            inputs = run(prefix, np.ones((1, points))).shape[1]
        columns = tuple(sorted({column for head in group for column in head.columns}))
        yield Head((*prefix, join(group, inputs, columns)), columns)


def _same(first: Sequence[Any], second: Sequence[Any]) -> bool:
    """Return whether two chains hold equal operators."""
    return list(map(type, first)) == list(map(type, second)) and all(
        np.array_equal(getattr(one, field.name), getattr(other, field.name))
        for one, other in zip(first, second, strict=True)
        for field in fields(one)
    )


def _screen_start(chain: Sequence[Operator]) -> int | None:
    match chain:
        case (*prefix, Screen()) | (*prefix, Screen(), Dense()):
            return len(prefix)
    return None


class Screens(Operator):
    """The weighted sum of several screens, each of which a Dense may follow.

    About their common centre c, a screen's own |x - centre|² is |x - c|² plus a term linear in x.
    """

    kind = "screens"

    def __init__(self, heads: list[Head], points: int, columns: _Columns) -> None:
        screens: list[Any] = [head.chain[0] for head in heads]
        self._centre = np.mean([screen.centre for screen in screens], axis=0, dtype=np.float64)
        self._from_energy, self._offset = np.zeros((2, len(columns)))
        self._from_spectrum = np.zeros((points, len(columns)))
        from_squares, score_offsets = [], []
        for (chain, own, weight), screen in zip(heads, screens, strict=True):
            shares = weight * np.equal.outer(own, columns)
            if isinstance(last := chain[-1], Dense):
                self._offset += np.broadcast_to(last.offset, len(own)) @ shares
                shares = last.matrix @ shares
            from_total = screen.residual_weight * shares[0] + shares[1] / screen.likeness_limit
            shift = screen.centre - self._centre
            self._from_energy += from_total
            self._from_spectrum -= 2 * np.outer(shift, from_total)
            self._offset += shift @ shift * from_total
            from_squares.append(np.outer(screen.score_weights - screen.residual_weight, shares[0]))
            score_offsets.append(screen.components @ shift)
        self._components = np.vstack([screen.components for screen in screens]).astype(float).T
        self._from_squares, self._score_offsets = np.vstack(from_squares), np.hstack(score_offsets)

    def __call__(self, rows: Floats) -> Floats:
        centred = rows - self._centre
        scores = centred.dot(self._components) - self._score_offsets
        outputs: Floats = (scores * scores).dot(self._from_squares) + self._offset
        outputs += centred.dot(self._from_spectrum)
        outputs += energies(centred)[:, None] * self._from_energy
        return outputs
