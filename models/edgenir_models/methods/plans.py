"""The folds on which a search chooses among its candidates, and tests that choice.

Choosing by cross-validated error and then quoting that error flatters the choice. So does choosing
on the other folds, because their models were fitted on the fold under test. A nested plan leaves
out every pair of folds as well, and the choice that is scored on a fold has never met that fold.
"""

from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np

from edgenir_converters.building.batches import batch_folds
from edgenir_converters.building.dataset import MIN_SAMPLES, Dataset
from edgenir_converters.building.intervals import CONFORMAL_SAMPLES
from edgenir_converters.building.samples import Indices, count_samples, group_kfold

_FOLDS = 5
_EIGHTHS = 8


class Plan(NamedTuple):
    """The (fit, held-out) rows of each fold, and which folds each fit leaves out.

    Without a `protocol`, it serves to choose, and cannot test the choice.
    """

    folds: list[tuple[Indices, Indices]]
    left_out: list[tuple[int, ...]]
    protocol: str | None

    def fit_rows(self, left_out: tuple[int, ...]) -> Indices:
        return reduce(np.intersect1d, [self.folds[at][0] for at in left_out])

    def held_rows(self, left_out: tuple[int, ...] | None = None) -> Indices:
        """Return the held-out rows of those folds, or of all."""
        return np.concatenate([self.folds[at][1] for at in left_out or range(len(self.folds))])


def nested_plan(data: Dataset, seed: int, tested_outside: bool = False) -> Plan:
    """Five folds of whole batches, or else of samples, and every pair of them.

    The pairs only test the choice, so they are spared if the caller will do that. It must, if
    there are batches but too few to nest.
    """
    if data.batches is not None:
        plan = _with_pairs(batch_folds(data.groups, data.batches, _FOLDS), data.batch_protocol)
        if _suffices(plan, data) and len(plan.held_rows()) >= len(data) / 2:
            return _without_pairs(plan) if tested_outside else plan
    folds = group_kfold(data.groups, _FOLDS, seed, data.references[:, 0])
    plan = _with_pairs(folds, f"{len(folds)}-fold cross-validation by sample")
    return _without_pairs(plan) if tested_outside or data.batches is not None else plan


def single_fit_plan(data: Dataset, seed: int) -> Plan:
    """Two folds of eight are held out, and each scores the choice made on the other."""
    if data.batches is not None:
        folds = batch_folds(data.groups, data.batches, _EIGHTHS)
        middle_and_last = folds[len(folds) // 2 - 1 :][:1] + folds[-1:]
        plan = Plan(middle_and_last, [(0, 1)], f"two folds of {data.batch_protocol}")
        if len(folds) > 3 and _suffices(plan, data):
            return plan
    folds = group_kfold(data.groups, _EIGHTHS, seed, data.references[:, 0])
    return Plan(folds[:2], [(0, 1)], "samples held out from fitting and from the choice")


def _with_pairs(folds: list[tuple[Indices, Indices]], protocol: str) -> Plan:
    numbers = range(len(folds))
    return Plan(folds, [*combinations(numbers, 2), *combinations(numbers, 1)], f"nested {protocol}")


def _without_pairs(plan: Plan) -> Plan:
    return Plan(plan.folds, [each for each in plan.left_out if len(each) == 1], None)


def _suffices(plan: Plan, data: Dataset) -> bool:
    """Return whether each fit, each choice and the test have samples enough, of every class."""
    if len(plan.folds) < 2:
        return False
    held, fits = plan.held_rows(), [plan.fit_rows(each) for each in plan.left_out]
    labels = [data.references[:, at] for at, target in enumerate(data.targets) if target.classes]
    return (
        count_samples(data.groups[held]) >= min(CONFORMAL_SAMPLES, data.samples)
        and all(np.isin(held, fit).any() for fit, _ in plan.folds)
        and all(
            count_samples(data.groups[rows]) >= max(MIN_SAMPLES, data.samples / 5) for rows in fits
        )
        and all(np.isin(each, each[rows]).all() for each in labels for rows in (*fits, held))
    )
