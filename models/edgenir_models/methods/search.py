"""Tries candidates in a fixed order until the budget ends, and tests the choice among them.

Choosing by cross-validated error and then quoting that error flatters the choice. So does choosing
on the other folds, because their models were fitted on the fold under test. Here every pair of
folds is left out as well, and the choice that is scored on a fold has never met that fold.
"""

import time
from collections.abc import Callable, Sequence
from heapq import nlargest
from itertools import combinations
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from edgenir.modelfile.codec import encode
from edgenir.modelfile.facts import Provenance
from edgenir.modelfile.manifest import Head, target_columns
from edgenir.operators import run
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import Indices, count_samples, group_kfold
from edgenir_converters.building.targets import HeldOut
from edgenir_converters.folding import fold
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats
from edgenir_models.methods.base import USUAL_BUDGET, FitResult, Settings
from edgenir_models.methods.examples import (
    Chain,
    Learner,
    encode_target,
    examples_of,
    output_columns,
)

_FOLDS = 5
_EIGHTHS = 8
_FINAL_FIT = 1.4  # its time, on all rows, over that of a fit in the search
_SEARCH_SHARE = 0.95  # of the budget; the rest is for folding the members

# Fits one target on some rows. Gives the chain from the scans on, and its outputs for other rows.
Fitter: TypeAlias = Callable[[int, Indices, Indices], tuple[Chain, Floats]]
# From errors (a column for each candidate), their samples and the most members: the weights.
Weigher: TypeAlias = Callable[[Floats, int, int], Floats]


class Candidate(NamedTuple):
    """One model to try. If `refits`, it is fitted again on all rows once it is selected.

    Otherwise the fit from the training split is deployed.
    """

    name: str
    prepare: Callable[[], Fitter]
    refits: bool = True
    min_seconds: float = 0.0


class Plan(NamedTuple):
    """The rows of each fold that is scored, and which folds each fit leaves out.

    Without a `protocol`, it serves to choose, and cannot test the choice.
    """

    folds: list[Indices]
    left_out: list[tuple[int, ...]]
    protocol: str | None


class OutOfTimeError(Exception):
    """Raised by a candidate that sees the deadline pass."""


class _Trial(NamedTuple):
    """`outputs[fold, row]` is from a model that saw neither that fold nor that row's fold."""

    candidate: Candidate
    outputs: Floats
    chains: list[Chain]


def plain_plan(data: Dataset, seed: int) -> Plan:
    folds = [held for _, held in group_kfold(data.groups, _FOLDS, seed, data.references[:, 0])]
    return Plan(folds, list(combinations(range(len(folds)), 1)), None)


def nested_plan(data: Dataset, seed: int) -> Plan:
    """Makes the same choice as the plain plan, from three times the fits."""
    folds, singles, _ = plain_plan(data, seed)
    left_out = [*combinations(range(len(folds)), 2), *singles]
    return Plan(folds, left_out, f"nested {len(folds)}-fold cross-validation by sample")


def single_fit_plan(data: Dataset, seed: int) -> Plan:
    """A quarter is held out, and each half of it scores the choice made on the other."""
    folds = [held for _, held in group_kfold(data.groups, _EIGHTHS, seed, data.references[:, 0])]
    return Plan(folds[:2], [(0, 1)], "samples held out from fitting and from the choice")


def deadline_of(settings: Settings) -> float:
    """A count of candidates replaces the budget, so that any machine gives the same model."""
    if settings.candidates:
        return np.inf
    started = settings.started or time.monotonic()
    return started + _SEARCH_SHARE * (settings.budget or USUAL_BUDGET)


def learner_fitter(
    data: Dataset, preprocess: Callable[[Indices], tuple[Chain, Floats]], learn: Learner, seed: int
) -> Fitter:
    """`preprocess` fits a chain on some rows, and gives it with the features of all rows."""

    def fit(position: int, rows: Indices, others: Indices) -> tuple[Chain, Floats]:
        chain, features = preprocess(rows)
        learned = learn(examples_of(data, position, features, seed).at(rows))
        return (*chain, *learned), run(learned, features[others])

    return fit


def search(
    data: Dataset,
    settings: Settings,
    candidates: Sequence[Candidate],
    plan: Plan,
    weigh: Weigher,
    max_members: int = 1,
    max_bytes: float = np.inf,
) -> FitResult:
    """`most_members` and `most_bytes` are for each target."""
    trials, tried = _try_in_order(data, settings, candidates, plan, max_members)
    settings.progress("Fitting the best", 0, None)
    outputs = np.empty(trials[0].outputs.shape[1:])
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
    scored = np.sort(np.concatenate(plan.folds))
    held_out = HeldOut(data[scored], outputs[scored], plan.protocol)
    folds = [np.searchsorted(scored, rows) for rows in plan.folds]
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
    fit, columns = candidate.prepare(), target_columns(data.targets)
    outputs = np.zeros((len(plan.folds), len(data), columns[-1].stop))
    chains = []
    for left_out in plan.left_out:
        held = np.concatenate([plan.folds[number] for number in left_out])
        rows = np.setdiff1d(np.arange(len(data)), held)
        fits = [fit(position, rows, held) for position in range(len(columns))]
        outputs[np.ix_(np.array(left_out), held)] = np.hstack([answers for _, answers in fits])
        if not candidate.refits:
            chains = [chain for chain, _ in fits]
    if not np.isfinite(outputs).all():
        raise InputError(f"{candidate.name} gives no number for some held-out scans.")
    return _Trial(candidate, outputs, chains)


class _Choice:
    """Weighs the trials for one target."""

    def __init__(
        self, data: Dataset, position: int, trials: list[_Trial], plan: Plan, weigh: Weigher
    ) -> None:
        self._data, self._position, self._trials = data, position, trials
        self._folds, self._weigh = plan.folds, weigh
        columns = target_columns(data.targets)[position]
        self._outputs = np.stack([trial.outputs[:, :, columns] for trial in trials], axis=-1)
        self._wanted = encode_target(data, position)
        self._chains: dict[int, Chain] = {}

    def heads(self, max_count: int) -> dict[str, Head]:
        every = np.concatenate([self._outputs[at, rows] for at, rows in enumerate(self._folds)])
        weights = self._weights(every, np.concatenate(self._folds), max_count)
        columns = output_columns(self._data, self._position)
        return {
            self._trials[at].candidate.name: Head(self._chain(at), columns, float(weights[at]))
            for at in np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        }

    def held_out_outputs(self, max_count: int) -> Floats:
        tested = np.zeros(self._wanted.shape)
        for outputs, rows in zip(self._outputs, self._folds, strict=True):
            others = np.setdiff1d(np.concatenate(self._folds), rows)
            tested[rows] = outputs[rows] @ self._weights(outputs[others], others, max_count)
        return tested

    def _weights(self, outputs: Floats, rows: Indices, max_count: int) -> Floats:
        errors = (outputs - self._wanted[rows, :, None]).reshape(-1, len(self._trials))
        return self._weigh(errors, count_samples(self._data.groups[rows]), max_count)

    def _chain(self, at: int) -> Chain:
        if at not in self._chains:
            candidate, _, chains = self._trials[at]
            if candidate.refits:
                rows = np.arange(len(self._data))
                chain, _ = candidate.prepare()(self._position, rows, rows[:1])
            else:
                chain = chains[self._position]
            self._chains[at] = fold(chain, self._data.spectra.values[:1])
        return self._chains[at]


def _bytes_of(heads: list[Head]) -> int:
    members: dict[str, bytes] = {}
    encode(heads, members)
    return sum(map(len, members.values()))
