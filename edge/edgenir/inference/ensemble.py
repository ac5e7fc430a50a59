"""Runs all the linear and kernel members of an ensemble at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgenir.modelfile.manifest import Head
from edgenir.operators import Dense, Filter, Kernel, Operator, Resample, Snv, run
from edgenir.operators.base import energies
from edgenir_devices.signals import Floats

_MAX_SCORES = 64  # every member is padded to the widest
_STRIDE = 8  # filtered points from each window, so that few points are copied more than once


class _Member(NamedTuple):
    """The parts of a head's chain from `start` on, in their order. Only `dense` must be there."""

    head: Head
    start: int
    filter: Filter | None
    crop: NDArray[np.intp] | None
    snv: bool
    dense: Dense
    kernel: tuple[Kernel, Dense] | None
    tail: tuple[Operator, ...]


def member_start(chain: Sequence[Operator]) -> int | None:
    """Return where the part of a chain begins that an `Ensemble` can run, if it has one."""
    member = _as_member(Head(tuple(chain), ()))
    return member.start if member else None


class Ensemble(Operator):
    """The weighted sum of several members. It is made at load time, and never stored.

    A filter, a crop and SNV's centring are linear, so one product with the spectrum gives every
    member's scores but for SNV's gain. Arrays run over members first and over scans last.
    """

    kind = "ensemble"

    def __init__(self, heads: list[Head], points: int, columns: tuple[int, ...]) -> None:
        members = sorted(filter(None, map(_as_member, heads)), key=lambda member: not member.kernel)
        self._gains = _SnvGains(members, points) if any(m.snv for m in members) else None
        matrices = [_score_rows(member, points) for member in members]
        self._matrix = np.vstack([*matrices, np.zeros(points)])

        # Each member's scores are padded with zeros, and end with a 1 and their sum of squares.
        slots = 2 + max(map(len, matrices))
        self._places = np.full((len(members), slots), len(self._matrix) - 1)
        self._offsets = np.zeros((len(members), slots, 1))
        self._offsets[:, -2] = 1
        first = 0
        for at, (member, matrix) in enumerate(zip(members, matrices, strict=True)):
            self._places[at, : len(matrix)] = range(first, first + len(matrix))
            self._offsets[at, : len(matrix), 0] = member.dense.offset
            first += len(matrix)
        self._exponents = _exponent_rows([m.kernel[0] for m in members if m.kernel], slots)
        self._ones = np.ones(slots)
        self._plan_outputs(members, columns)
        self._growth = max(2 * len(members), self._from_kernels.shape[1] // points)

    def _plan_outputs(self, members: list[_Member], columns: tuple[int, ...]) -> None:
        """Members add up in the first rows. One that has a tail gets rows of its own after them."""
        self._width = height = len(columns)
        self._tails: list[tuple[tuple[Operator, ...], slice, Floats]] = []
        lasts = [member.kernel[1] if member.kernel else member.dense for member in members]
        sizes = [last.matrix.shape[1] for last in lasts]
        total = height + sum(size for size, m in zip(sizes, members, strict=True) if m.tail)
        from_scores = np.zeros((total, *self._places.shape))
        from_kernels = np.zeros((total, *self._exponents.shape[:2]))
        for at, (member, last, size) in enumerate(zip(members, lasts, sizes, strict=True)):
            shares = member.head.weight * np.equal.outer(columns, member.head.columns)
            rows = slice(self._width)
            if member.tail:
                rows, height = slice(height, height + size), height + size
                self._tails.append((member.tail, rows, shares))
                shares = np.eye(size)
            if member.kernel:
                from_kernels[rows, at, : len(last.matrix)] = shares @ last.matrix.T
                from_scores[rows, at, -2] = shares @ np.broadcast_to(last.offset, size)
            else:
                from_scores[rows, at, :size] = shares
        self._from_scores = from_scores.reshape(total, -1)
        self._from_kernels = from_kernels.reshape(total, -1)

    @property
    def growth(self) -> int:
        return self._growth

    def __call__(self, rows: Floats) -> Floats:
        count, scans = len(rows), np.ascontiguousarray(rows.T)
        scores = self._matrix.dot(scans).take(self._places, axis=0)
        if self._gains:
            scores *= self._gains(scans)
        scores += self._offsets
        outputs: Floats = self._from_scores.dot(scores.reshape(-1, count))
        if kernels := len(self._exponents):
            scores = scores[:kernels]
            scores[:, -1] = self._ones @ (scores * scores)
            likeness = (self._exponents @ scores).reshape(-1, count)
            outputs += self._from_kernels.dot(np.exp(likeness, out=likeness))
        sums = outputs[: self._width]
        for tail, own, shares in self._tails:
            sums += shares.dot(run(tail, outputs[own].T).T)
        return sums.T


class _SnvGains:
    """Gives each member's gain: 1 over the deviation of its filtered crop, or 1 without SNV.

    All filters slide over the spectrum in one product. Their edge points and the means, which no
    sliding window gives, come from a second.
    """

    def __init__(self, members: list[_Member], points: int) -> None:
        halves = [len(m.filter.response) // 2 if m.snv and m.filter else 0 for m in members]
        reach = max(halves)
        starts = range(0, points, _STRIDE)
        self._windows = np.add.outer(range(-reach, reach + _STRIDE), starts).clip(0, points - 1)
        taps = np.zeros((len(members), _STRIDE, len(self._windows)))
        inner_weights = np.zeros((len(members), _STRIDE, len(starts)))
        self._without_snv = np.array([[not member.snv] for member in members], float)
        rows, weights = [], []
        for at, (member, half) in enumerate(zip(members, halves, strict=True)):
            if not member.snv:
                continue
            kept = np.arange(points) if member.crop is None else member.crop
            inner = (half <= kept) & (kept < points - half)
            own = member.filter.response[:, half] if member.filter else 1
            for step in range(_STRIDE):
                taps[at, step, step + reach - half : step + reach + half + 1] = own
            inner_weights[at, kept[inner] % _STRIDE, kept[inner] // _STRIDE] = 1 / len(kept)
            edges = np.equal.outer(np.flatnonzero(~inner), range(len(kept)))
            mean = np.full(len(kept), 1 / len(kept))
            rows.append(_on_spectrum(np.vstack([edges, mean]), member, points))
            weights.append(np.zeros((len(members), len(edges) + 1)))
            weights[-1][at] = [*mean[: len(edges)], -1]
        self._matrix, self._weights = np.vstack(rows), np.hstack(weights)
        self._taps = taps.reshape(-1, len(self._windows))
        self._inner_weights = inner_weights.reshape(len(members), 1, -1)

    def __call__(self, scans: Floats) -> Floats:
        windows = scans.take(self._windows, axis=0).reshape(len(self._windows), -1)
        filtered, others = self._taps.dot(windows), self._matrix.dot(scans)
        filtered *= filtered
        variances = self._weights.dot(others * others) + self._without_snv
        gains: Floats = self._inner_weights @ filtered.reshape(len(variances), -1, scans.shape[1])
        gains += variances[:, None]
        return gains**-0.5


def _score_rows(member: _Member, points: int) -> Floats:
    rows = member.dense.matrix.T.astype(np.float64)
    if member.snv:
        rows -= rows.mean(axis=1, keepdims=True)
    return _on_spectrum(rows, member, points)


def _on_spectrum(rows: Floats, member: _Member, points: int) -> Floats:
    """Carry rows that multiply a member's filtered crop back to the spectrum itself."""
    whole = np.zeros((len(rows), points))
    whole[:, slice(None) if member.crop is None else member.crop] = rows
    if not member.filter:
        return whole
    response = member.filter.response
    window, half = len(response), len(response) // 2
    inner = whole[:, half : points - half]
    carried = np.array([np.convolve(row, response[:, half]) for row in inner])
    carried[:, :window] += whole[:, :half] @ response[:, :half].T
    carried[:, -window:] += whole[:, points - half :] @ response[:, half + 1 :].T
    return carried


def _exponent_rows(kernels: list[Kernel], slots: int) -> Floats:
    """Return the rows that take a member's padded scores s to -gamma |s - r|² for each r."""
    stored = max((len(kernel.references) for kernel in kernels), default=0)
    exponents = np.zeros((len(kernels), slots, stored)).transpose(0, 2, 1)  # the quicker layout
    for rows, kernel in zip(exponents, kernels, strict=True):
        references = kernel.references.astype(np.float64)
        count, size = references.shape
        rows[:count, :size] = 2 * references
        rows[:count, -2] = 1 - energies(references)  # the sum of squares includes the 1
        rows[:count, -1] = -1
        rows *= kernel.gamma
    return exponents


def _as_member(head: Head) -> _Member | None:
    at = next((at for at, step in enumerate(head.chain) if not step.spectral), 0)
    before, kernel = list(head.chain[:at]), None
    match head.chain[at:]:
        case (Dense() as dense, Kernel("rbf") as rbf, Dense() as weights, *tail):
            kernel = rbf, weights
        case (Dense() as dense, *tail):
            pass
        case _:
            return None
    if dense.matrix.shape[1] > _MAX_SCORES:
        return None
    snv, crop, window = False, None, None
    if before and isinstance(before[-1], Snv):
        snv, before = True, before[:-1]
    if before and isinstance(last := before[-1], Resample) and _is_crop(last):
        crop, before = last.points[0], before[:-1]
    if before and isinstance(last := before[-1], Filter):
        window, before = last, before[:-1]
    return _Member(head, len(before), window, crop, snv, dense, kernel, tuple(tail))


def _is_crop(resample: Resample) -> bool:
    return len(resample.points) == 1 and bool((np.diff(resample.points) == 1).all())
