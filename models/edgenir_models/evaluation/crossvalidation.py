"""Runs a whole method, its search included, on each fold of a split."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgenir_converters.building.assembly import run_heads
from edgenir_converters.building.batches import batch_folds, batch_hold_out
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import Indices, group_kfold
from edgenir_converters.building.targets import HeldOut
from edgenir_devices.signals import Floats
from edgenir_models.evaluation.splits import Split, default_split
from edgenir_models.methods.base import FitResult, Method, Settings, no_progress

_PARTS = 5


class CVResult(NamedTuple):
    """`folds` has the rows of `held_out` in each fold, and `fits` what was fitted for each."""

    held_out: HeldOut
    folds: list[Indices]
    fits: list[FitResult]


def fit_and_test(fit: Method, data: Dataset, settings: Settings, split: Split | None) -> FitResult:
    """Fit a method, and get outputs for samples that it has not seen.

    With a single test set, the model is the very one that was tested.
    """
    if split and len(split.folds) == 1:
        tested = cross_validate(fit, data, settings, split)
        return tested.fits[0]._replace(held_out=tested.held_out, folds=tested.folds)
    if split:
        settings = share_of_budget(settings, len(split.folds) + 1)._replace(tested_outside=True)
    fitted = fit(data, settings)
    if fitted.held_out and not split:
        if (
            data.batches is None
            or data.batch_protocol in fitted.held_out.protocol
            or not batch_folds(data.groups, data.batches)
        ):
            return fitted._replace(folds=fitted.folds or parts_of(fitted.held_out.data))
        # It mixed the batches, and is too slow to fit for each of them.
        split = Split([batch_hold_out(data.groups, data.batches)], data.batch_protocol)
    # The folds go exactly as far as the model did, and share no stored trials with it.
    again = settings._replace(candidates=fitted.notes.get("candidates"), storage=None, started=None)
    tested = cross_validate(fit, data, again, split or default_split(data, settings.seed))
    return fitted._replace(held_out=tested.held_out, folds=tested.folds)


def share_of_budget(settings: Settings, fits: int) -> Settings:
    return settings._replace(budget=settings.budget and settings.budget / fits)


def cross_validate(fit: Method, data: Dataset, settings: Settings, split: Split) -> CVResult:
    """Fit on each fold and answer its test rows. A row that several folds test is in each."""
    fits: list[FitResult] = []
    progress, many = settings.progress, len(split.folds) > 1
    settings = settings._replace(tested_outside=True)
    if many:
        settings = settings._replace(in_fold=True, progress=no_progress)
    for fit_rows, _ in split.folds:
        progress("Cross-validating", len(fits), len(split.folds))
        fits.append(fit(data[fit_rows], settings))
    rows = np.concatenate([held for _, held in split.folds])
    order = np.argsort(rows, kind="stable")
    held_out = HeldOut(data[rows[order]], fold_outputs(fits, split, data, data.X), split.protocol)
    folds = np.split(np.argsort(order), np.cumsum([len(held) for _, held in split.folds])[:-1])
    return CVResult(held_out, folds if many else parts_of(held_out.data), fits)


def fold_outputs(fits: Sequence[FitResult], split: Split, data: Dataset, X: Floats) -> Floats:
    """Return each fold's outputs for its test rows of `X`, in the order of the rows."""
    width = sum(target.width for target in data.targets)
    tests = [held for _, held in split.folds]
    with np.errstate(all="ignore"):
        outputs = [
            run_heads(fit.heads, X[held], width) for fit, held in zip(fits, tests, strict=True)
        ]
    return np.concatenate(outputs)[np.argsort(np.concatenate(tests), kind="stable")]


def parts_of(data: Dataset, count: int = _PARTS) -> list[Indices]:
    """Deal a single test set into parts, which stand in for folds."""
    return [held for _, held in group_kfold(data.groups, count, 0, data.references[:, 0])]
