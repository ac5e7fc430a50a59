"""Runs a whole method, its search included, on each fold of a split."""

from typing import NamedTuple

import numpy as np

from edgenir_converters.building.assembly import run_heads
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import Indices, group_kfold
from edgenir_converters.building.targets import HeldOut
from edgenir_devices.signals import Floats
from edgenir_models.evaluation.splits import Split, k_fold
from edgenir_models.methods.base import FitResult, Method, Settings

_MANY_SCANS = 2000  # from here, five folds are as good as ten
_MANY_SAMPLES = 2000  # and from here, one of them
_PARTS = 5


class CVResult(NamedTuple):
    """`folds` has the rows of `held_out` in each fold, and `fits` what was fitted for each."""

    held_out: HeldOut
    folds: list[Indices]
    fits: list[FitResult]


def fit_and_test(fit: Method, data: Dataset, settings: Settings, split: Split | None) -> FitResult:
    """With a single test set, the model is the very one that was tested."""
    if split and len(split.folds) == 1:
        tested = cross_validate(fit, data, settings, split)
        return tested.fits[0]._replace(held_out=tested.held_out, folds=tested.folds)
    if split:
        settings = share_of_budget(settings, len(split.folds) + 1)._replace(tested_outside=True)
    fitted = fit(data, settings)
    if fitted.held_out and not split:
        return fitted._replace(folds=fitted.folds or parts_of(fitted.held_out.data))
    # The folds go exactly as far as the model did, and share no stored trials with it.
    again = settings._replace(candidates=fitted.notes.get("candidates"), storage=None, started=None)
    tested = cross_validate(fit, data, again, split or _usual_split(data, settings.seed))
    return fitted._replace(held_out=tested.held_out, folds=tested.folds)


def share_of_budget(settings: Settings, fits: int) -> Settings:
    return settings._replace(budget=settings.budget and settings.budget / fits)


def cross_validate(fit: Method, data: Dataset, settings: Settings, split: Split) -> CVResult:
    fits: list[FitResult] = []
    outputs: list[Floats] = []
    many, settings = len(split.folds) > 1, settings._replace(tested_outside=True)
    for fit_rows, held in split.folds:
        settings.progress("Cross-validating", len(fits), len(split.folds))
        each = settings._replace(progress=lambda task, done, total: None) if many else settings
        fits.append(fit(data[fit_rows], each))
        with np.errstate(all="ignore"):
            outputs.append(run_heads(fits[-1].heads, data.spectra.values[held]))
    rows = np.concatenate([held for _, held in split.folds])
    order = np.argsort(rows)
    held_out = HeldOut(data[rows[order]], np.concatenate(outputs)[order], split.protocol)
    folds = [np.searchsorted(rows[order], held) for _, held in split.folds]
    return CVResult(held_out, folds if many else parts_of(held_out.data), fits)


def parts_of(data: Dataset, count: int = _PARTS) -> list[Indices]:
    """A single test set is dealt into parts, which stand in for folds."""
    return [held for _, held in group_kfold(data.groups, count, 0, data.references[:, 0])]


def _usual_split(data: Dataset, seed: int) -> Split:
    split = k_fold(data, 10 if len(data) < _MANY_SCANS else 5, seed)
    if data.samples < _MANY_SAMPLES:
        return split
    return Split(split.folds[:1], "a fifth of the samples, held out from the whole search")
