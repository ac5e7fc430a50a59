"""Tries candidates in a fixed order, weighs them by their held-out errors, and tests the choice."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from edgenir.modelfile.codec import encode
from edgenir.modelfile.facts import Provenance
from edgenir.modelfile.manifest import Head, target_columns
from edgenir.operators import Dense, run
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import Indices, count_samples
from edgenir_converters.building.targets import HeldOut
from edgenir_converters.folding import fold
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats
from edgenir_models.methods.base import FitResult, Settings
from edgenir_models.methods.examples import Chain, encode_target, output_columns
from edgenir_models.methods.parallel import parallel_map
from edgenir_models.methods.plans import Plan

_FINAL_FIT = 1.4  # its time, on all rows, over that of a fit in the search
_SLOPE_SPREAD = 0.15  # of the slopes that blends need, around 1
_SEARCH_SHARE = 0.9  # of the budget; the rest is for the checks and the report

# Fits one target on some rows. Returns the chain from the scans on, and its outputs for other rows
# by version, row and column. The first version is the scans as measured, and any other disturbed.
Fitter: TypeAlias = Callable[[int, Indices, Indices], tuple[Chain, Floats]]
# Takes errors by version, row and candidate, the number of samples, and the most members allowed.
# Returns a weight for each candidate.
Weigher: TypeAlias = Callable[[Floats, int, int], Floats]


class Candidate(NamedTuple):
    """One model to try in the search.

    If `refits` is true, a selected candidate is refitted on all the rows. Otherwise its fit from
    the search is deployed. One with `min_seconds` is slow: it comes last, runs in this process,
    and is skipped if less than that remains of the budget.
    """

    name: str
    prepare: Callable[[], Fitter]
    refits: bool = True
    min_seconds: float = 0.0


class OutOfTimeError(InputError):
    """Raised by a candidate that sees the deadline pass."""


class _Trial(NamedTuple):
    """`outputs[fold, version, row]` is from a model that saw neither that fold nor the row's."""

    outputs: Floats
    chains: list[Chain]


class _Blend(NamedTuple):
    """A weight for each trial, and the line that their weighted mean goes through, if any."""

    weights: Floats
    line: Chain


def deadline_of(settings: Settings) -> float:
    """Return when the search must end. It has no deadline unless a budget alone was given."""
    if settings.candidates or not settings.budget:
        return np.inf
    return (settings.started or time.monotonic()) + _SEARCH_SHARE * settings.budget


def search(
    data: Dataset,
    settings: Settings,
    candidates: Sequence[Candidate],
    default_count: int,
    plan: Plan,
    weigh: Weigher,
    max_members: int = 1,
    max_bytes: float = np.inf,
) -> FitResult:
    """Try `default_count` candidates, unless `settings` gives a count or a budget, and blend them.

    `max_members` and `max_bytes` are for each target.
    """
    count = settings.candidates or (None if settings.budget else default_count)
    results = _try_in_order(data, settings, candidates[:count], plan, max_members)
    pairs = zip(candidates, results, strict=False)
    trials = [(candidate, result) for candidate, result in pairs if isinstance(result, _Trial)]
    if not trials:
        assert isinstance(results[0], InputError)
        raise results[0]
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
    notes = Provenance(candidates=len(results), candidates_in_all=len(candidates), members=members)
    if not plan.protocol:
        return FitResult(heads, None, notes)
    scored = np.sort(plan.held_rows())
    held_out = HeldOut(data[scored], outputs[scored], plan.protocol)
    folds = [np.searchsorted(scored, held) for _, held in plan.folds]
    return FitResult(heads, held_out, notes, folds=folds if len(plan.left_out) > 1 else ())


def _try_in_order(
    data: Dataset, settings: Settings, candidates: Sequence[Candidate], plan: Plan, members: int
) -> list[_Trial | InputError]:
    """Return a result for each candidate that was begun before the deadline."""
    deadline, began = deadline_of(settings), time.monotonic()
    results: list[_Trial | InputError] = []
    final_fits = _FINAL_FIT * members / len(plan.left_out)  # in candidates' worth of time

    def in_time(slow: bool) -> Iterator[Candidate]:
        for begun, candidate in enumerate(candidates):
            if bool(candidate.min_seconds) != slow:
                continue
            now = time.monotonic()
            pending = begun - len(results) + 1 + final_fits * candidate.refits
            pace = (now - began) / max(1, begun)  # results wait in line while a worker starts
            needed = max(candidate.min_seconds, pending * pace)
            if (slow and begun > len(results)) or (
                now + needed > deadline and any(isinstance(each, _Trial) for each in results)
            ):
                return
            yield candidate

    attempt = partial(_try, plan, len(data), len(data.targets))
    settings.progress("Trying candidates", 0, len(candidates))
    quick = parallel_map(attempt, in_time(slow=False), len(candidates))
    for result in itertools.chain(quick, map(attempt, in_time(slow=True))):
        results.append(result)
        settings.progress("Trying candidates", len(results), len(candidates))
    return results


def _try(plan: Plan, scans: int, targets: int, candidate: Candidate) -> _Trial | InputError:
    """Fit a candidate as the plan says. It may fail, as SNV does on a window that is flat."""
    try:
        fit = candidate.prepare()
        fits = [
            [fit(at, plan.fit_rows(left_out), plan.held_rows(left_out)) for at in range(targets)]
            for left_out in plan.left_out
        ]
    except InputError as error:
        return error
    blocks = [np.concatenate([answers for _, answers in each], axis=-1) for each in fits]
    versions, _, width = blocks[0].shape
    outputs = np.zeros((len(plan.folds), versions, scans, width))
    for left_out, block in zip(plan.left_out, blocks, strict=True):
        for at in left_out:
            outputs[at][:, plan.held_rows(left_out)] = block
    if not np.isfinite(outputs).all():
        return InputError(f"{candidate.name} gives no number for some held-out scans.")
    return _Trial(outputs, [] if candidate.refits else [chain for chain, _ in fits[0]])


class _Choice:
    """Weighs the trials for one target."""

    def __init__(
        self,
        data: Dataset,
        position: int,
        trials: list[tuple[Candidate, _Trial]],
        plan: Plan,
        weigh: Weigher,
    ) -> None:
        self._data, self._position, self._trials = data, position, trials
        self._plan, self._weigh = plan, weigh
        columns = target_columns(data.targets)[position]
        self._outputs = np.stack([trial.outputs[..., columns] for _, trial in trials], axis=-1)
        self._wanted = encode_target(data, position)
        self._chains: dict[int, Chain] = {}

    def heads(self, max_count: int) -> dict[str, Head]:
        """Return the members by name, heaviest first."""
        own = [self._outputs[at][:, held] for at, (_, held) in enumerate(self._plan.folds)]
        weights, line = self._blend(np.concatenate(own, axis=1), self._plan.held_rows(), max_count)
        chosen = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)].tolist()
        new = {at: self._trials[at] for at in chosen if at not in self._chains}
        example = self._data.X[:1]
        deploy = partial(_deployed, self._position, len(self._data), example)
        self._chains.update(zip(new, parallel_map(deploy, new.values(), len(new)), strict=True))
        columns = output_columns(self._data, self._position)
        return {
            self._trials[at][0].name: Head(
                fold((*self._chains[at], *line), example), columns, float(weights[at])
            )
            for at in chosen
        }

    def held_out_outputs(self, max_count: int) -> Floats:
        """Return each fold's outputs under the blend that the other folds chose."""
        tested = np.zeros(self._wanted.shape)
        for outputs, (fit, held) in zip(self._outputs, self._plan.folds, strict=True):
            others = np.intersect1d(self._plan.held_rows(), fit)
            weights, line = self._blend(outputs[:, others], others, max_count)
            tested[held] = run(line, outputs[0, held] @ weights)
        return tested

    def _blend(self, outputs: Floats, rows: Indices, max_count: int) -> _Blend:
        y, samples = self._wanted[rows], count_samples(self._data.groups[rows])
        errors = (outputs - y[..., None]).reshape(len(outputs), -1, len(self._trials))
        weights = self._weigh(errors, samples, max_count)
        if y.shape[1] > 1 or np.count_nonzero(weights) == 1:
            return _Blend(weights, ())
        return _Blend(weights, (_stretch(outputs[0] @ weights, y, samples),))


def _stretch(values: Floats, y: Floats, samples: int) -> Dense:
    """Return the line that undoes a blend's pull towards the mean, as far as the samples show it.

    Each member is shrunk to damp its own noise, and the mean of several has less noise to damp.
    """
    centre = y.mean(axis=0)
    deviations, errors = values - centre, y - values
    doubt = np.vdot(errors, errors) / samples / _SLOPE_SPREAD**2 + np.finfo(float).tiny
    slope = 1 + np.vdot(deviations, errors) / (np.vdot(deviations, deviations) + doubt)
    return Dense(np.array([[slope]]), (1 - slope) * centre)


def _deployed(position: int, scans: int, example: Floats, tried: tuple[Candidate, _Trial]) -> Chain:
    candidate, trial = tried
    if not candidate.refits:
        return fold(trial.chains[position], example)
    rows = np.arange(scans)
    return fold(candidate.prepare()(position, rows, rows[:1])[0], example)


def _bytes_of(heads: list[Head]) -> int:
    members: dict[str, bytes] = {}
    encode(heads, members)
    return sum(map(len, members.values()))
