"""The one path from a data set to a validated model, whatever the method."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from edgenir.model import Model
from edgenir.modelfile.facts import Provenance
from edgenir.modelfile.manifest import Limit, Target
from edgenir_converters.building.assembly import build_model
from edgenir_converters.building.dataset import Dataset, require_enough
from edgenir_converters.building.gross_errors import report_gross_errors, without_spoilt
from edgenir_converters.building.limits import require_detectable, require_near_range
from edgenir_converters.building.samples import Indices
from edgenir_converters.building.targets import HeldOut, calibrate_targets
from edgenir_converters.preprocessing import describe_steps
from edgenir_models.evaluation.crossvalidation import fit_and_test
from edgenir_models.evaluation.scores import with_fold_intervals
from edgenir_models.evaluation.splits import make_split
from edgenir_models.methods import simca
from edgenir_models.methods.base import FitResult, Method, Settings, budget_of

_MIN_FOR_FITTING = 0.25  # of the budget, however slow the start was


class Calibration(NamedTuple):
    """A model, with the data that it was fitted on and its answers for held-out samples.

    `given` counts the rows of the table, `notices` are what was logged about them, and `folds`
    are rows of `held_out`.
    """

    model: Model
    data: Dataset
    held_out: HeldOut
    folds: Sequence[Indices]
    given: int = 0
    notices: Sequence[str] = ()


class _Part(NamedTuple):
    """Targets that one method fitted and tested together."""

    data: Dataset
    fitted: FitResult
    held_out: HeldOut
    targets: tuple[Target, ...]


def calibrate(
    name: str,
    data: Dataset,
    method: Method,
    settings: Settings,
    cv: Any = None,
    limits: Mapping[str, Limit] = {},
    screen_data: Dataset | None = None,
) -> Calibration:
    """Fit, cross-validate and build a model. With `screen_data`, a screen joins its targets."""
    require_near_range(limits, data)
    if cv is None and not data.targets[0].screen:
        data = data.with_batches()
    plain = Settings("simca", seed=settings.seed)
    screens = [_fit_part(screen_data, simca.fit, plain, None, {})] if screen_data else []
    calibration = _build(name, [_fit_part(data, method, settings, cv, limits), *screens], settings)
    sound = without_spoilt(data, calibration.model, calibration.held_out)
    if sound is not data:
        parts = [_fit_part(sound, method, settings, cv, limits), *screens]
        calibration = _build(name, parts, settings)
    require_detectable(calibration.model.targets)
    report_gross_errors(calibration.held_out)
    return calibration


def _fit_part(
    data: Dataset, method: Method, settings: Settings, cv: Any, limits: Mapping[str, Limit]
) -> _Part:
    require_enough(data)
    split = None if cv is None else make_split(cv, data, settings.seed)
    fitted = fit_and_test(method, data, _with_time_left(method, settings), split)
    assert fitted.held_out
    if split and len(split.folds) == 1:
        data = data[split.folds[0][0]]
    targets = calibrate_targets(data, fitted.held_out, limits)
    targets = with_fold_intervals(targets, fitted.held_out, fitted.folds)
    if targets[0].screen:
        data = data[np.flatnonzero(data.references[:, 0])]
        steps = describe_steps(simca.steps_for(data, settings))
        targets = (targets[0]._replace(metrics={**targets[0].metrics, "steps": steps}),)
    return _Part(data, fitted, fitted.held_out, targets)


def _with_time_left(method: Method, settings: Settings) -> Settings:
    """The checks and the report take about as long as starting and reading did, on any machine."""
    budget, now = budget_of(method, settings.budget), time.monotonic()
    spent = now - (settings.started or now)
    left = budget and max(budget - 2 * spent, _MIN_FOR_FITTING * budget)
    return settings._replace(budget=left, started=now)


def _build(name: str, parts: Sequence[_Part], settings: Settings) -> Calibration:
    """The first part's data calibrate the outlier checks."""
    data, fitted, held_out, _ = parts[0]
    heads = []
    targets: tuple[Target, ...] = ()
    for part in parts:
        first = sum(target.width for target in targets)
        for head in part.fitted.heads:
            heads.append(head._replace(columns=tuple(first + at for at in head.columns)))
        targets += part.targets
    origin = Provenance(
        method=settings.method, seed=settings.seed, samples=data.samples, scans=len(data)
    )
    model = build_model(name, data, heads, targets, origin | fitted.notes)
    model.attachments = fitted.attachments
    return Calibration(model, data, held_out, fitted.folds)
