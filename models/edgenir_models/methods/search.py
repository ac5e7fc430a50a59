"""Tries candidates in a fixed order, weighs them by their held-out errors, and tests the choice."""

import time
from collections.abc import Callable, Sequence
from heapq import nlargest
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from edgenir.modelfile.codec import encode
from edgenir.modelfile.facts import Provenance
from edgenir.modelfile.manifest import Head, target_columns
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import Indices, count_samples
from edgenir_converters.building.targets import HeldOut
from edgenir_converters.folding import fold
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats
from edgenir_models.methods.base import USUAL_BUDGET, FitResult, Settings
from edgenir_models.methods.examples import Chain, encode_target, output_columns
from edgenir_models.methods.plans import Plan

_FINAL_FIT = 1.4  # its time, on all rows, over that of a fit in the search
_SEARCH_SHARE = 0.95  # of the budget; the rest is for folding the members

# Fits one target on some rows. Returns the chain from the scans on, and its outputs for other rows
# by version, row and column. The first version is the scans as measured, and any other disturbed.
Fitter: TypeAlias = Callable[[int, Indices, Indices], tuple[Chain, Floats]]
# Takes errors by version, row and candidate, the number of samples, and the most members allowed.
# Returns a weight for each candidate.
Weigher: TypeAlias = Callable[[Floats, int, int], Floats]


class Candidate(NamedTuple):
    """One model to try in the search.

    If `refits` is true, a selected candidate is refitted on all the rows. Otherwise its fit from
    the search is deployed. The search ends before one whose `min_seconds` the budget lacks.
    """

    name: str
    prepare: Callable[[], Fitter]
    refits: bool = True
    min_seconds: float = 0.0


class OutOfTimeError(Exception):
    """Raised by a candidate that sees the deadline pass."""


class _Trial(NamedTuple):
    """`outputs[fold, version, row]` is from a model that saw neither that fold nor the row's."""

    candidate: Candidate
    outputs: Floats
    chains: list[Chain]


def deadline_of(settings: Settings) -> float:
    """Return when the search must end. A count of candidates replaces the budget."""
    if settings.candidates:
        return np.inf
    started = settings.started or time.monotonic()
    return started + _SEARCH_SHARE * (settings.budget or USUAL_BUDGET)


def search(
    data: Dataset,
    settings: Settings,
    candidates: Sequence[Candidate],
    plan: Plan,
    weigh: Weigher,
    max_members: int = 1,
    max_bytes: float = np.inf,
) -> FitResult:
    """Try the candidates and blend them. `max_members` and `max_bytes` are for each target."""
    trials, tried = _try_in_order(data, settings, candidates, plan, max_members)
    settings.progress("Fitting the best", 0, None)
    outputs = np.empty((len(data), target_columns(data.targets)[-1].stop))
    heads: list[Head] = []
    members: list[dict[str, Any]] = []
    for position, target in enumerate(data.targets):
        choice = _Choice(data, position, trials, plan, weigh)
        for max_count in range(max_members, 0, -1):
            chosen = choice.heads(max_count)
            if _bytes_of(list(chosen.values())) <= max_bytes:
                break
        if plan.protocol:
            outputs[:, target_columns(data.targets)[position]] = choice.held_out_outputs(max_count)
        heads += chosen.values()
        members += [
            {"candidate": name, "target": target.name, "weight": head.weight}
            for name, head in chosen.items()
        ]
    notes = Provenance(candidates=tried, candidates_in_all=len(candidates), members=members)
    if not plan.protocol:
        return FitResult(heads, None, notes)
    scored = np.sort(plan.held_rows())
    held_out = HeldOut(data[scored], outputs[scored], plan.protocol)
    folds = [np.searchsorted(scored, held) for _, held in plan.folds]
    return FitResult(heads, held_out, notes, folds=folds if len(plan.left_out) > 1 else ())


def _try_in_order(
    data: Dataset, settings: Settings, candidates: Sequence[Candidate], plan: Plan, members: int
) -> tuple[list[_Trial], int]:
    deadline, slowest, tried = deadline_of(settings), 0.0, 0
    trials: list[_Trial] = []
    failures: list[InputError] = []
    refit_seconds: list[float] = []
    candidates = candidates[: settings.candidates]
    for candidate in candidates:
        began = time.monotonic()
        at_worst = nlargest(members, [*refit_seconds, slowest * candidate.refits])
        final_fits = _FINAL_FIT * sum(at_worst) / len(plan.left_out)
        if trials and began + max(slowest, candidate.min_seconds) + final_fits > deadline:
            break
        settings.progress("Trying candidates", tried, len(candidates))
        try:
            trials.append(_try(data, candidate, plan))
        except OutOfTimeError:
            break
        except InputError as error:  # such as SNV on a window where some scan is flat
            failures.append(error)
        seconds = time.monotonic() - began
        refit_seconds.append(seconds * candidate.refits)
        slowest, tried = max(slowest, seconds), tried + 1
    if not trials:
        raise failures[0]
    return trials, tried


def _try(data: Dataset, candidate: Candidate, plan: Plan) -> _Trial:
    fit, positions = candidate.prepare(), range(len(data.targets))
    fits = [
        [fit(at, plan.fit_rows(left_out), plan.held_rows(left_out)) for at in positions]
        for left_out in plan.left_out
    ]
    blocks = [np.concatenate([answers for _, answers in each], axis=-1) for each in fits]
    versions, _, width = blocks[0].shape
    outputs = np.zeros((len(plan.folds), versions, len(data), width))
    for left_out, block in zip(plan.left_out, blocks, strict=True):
        for at in left_out:
            outputs[at][:, plan.held_rows(left_out)] = block
    if not np.isfinite(outputs).all():
        raise InputError(f"{candidate.name} gives no number for some held-out scans.")
    return _Trial(candidate, outputs, [] if candidate.refits else [chain for chain, _ in fits[0]])


class _Choice:
    """Weighs the trials for one target."""

    def __init__(
        self, data: Dataset, position: int, trials: list[_Trial], plan: Plan, weigh: Weigher
    ) -> None:
        self._data, self._position, self._trials = data, position, trials
        self._plan, self._weigh = plan, weigh
        columns = target_columns(data.targets)[position]
        self._outputs = np.stack([trial.outputs[..., columns] for trial in trials], axis=-1)
        self._wanted = encode_target(data, position)
        self._chains: dict[int, Chain] = {}

    def heads(self, max_count: int) -> dict[str, Head]:
        """Return the members by name, heaviest first."""
        own = [self._outputs[at][:, held] for at, (_, held) in enumerate(self._plan.folds)]
        weights = self._weights(np.concatenate(own, axis=1), self._plan.held_rows(), max_count)
        chosen = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)].tolist()
        columns = output_columns(self._data, self._position)
        return {
            self._trials[at].candidate.name: Head(self._chain(at), columns, float(weights[at]))
            for at in chosen
        }

    def held_out_outputs(self, max_count: int) -> Floats:
        """Return each fold's outputs under the weights that the other folds chose."""
        tested = np.zeros(self._wanted.shape)
        for outputs, (fit, held) in zip(self._outputs, self._plan.folds, strict=True):
            others = np.intersect1d(self._plan.held_rows(), fit)
            tested[held] = outputs[0, held] @ self._weights(outputs[:, others], others, max_count)
        return tested

    def _weights(self, outputs: Floats, rows: Indices, max_count: int) -> Floats:
        errors = outputs - self._wanted[rows, :, None]
        errors = errors.reshape(len(outputs), -1, len(self._trials))
        return self._weigh(errors, count_samples(self._data.groups[rows]), max_count)

    def _chain(self, at: int) -> Chain:
        if at not in self._chains:
            candidate, _, chains = self._trials[at]
            if candidate.refits:
                rows = np.arange(len(self._data))
                chain, _ = candidate.prepare()(self._position, rows, rows[:1])
            else:
                chain = chains[self._position]
            self._chains[at] = fold(chain, self._data.X[:1])
        return self._chains[at]


def _bytes_of(heads: list[Head]) -> int:
    members: dict[str, bytes] = {}
    encode(heads, members)
    return sum(map(len, members.values()))
