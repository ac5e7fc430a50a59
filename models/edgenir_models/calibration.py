"""The one path from a data set to a validated model, whatever the method."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from edgenir.inference.pipeline import Pipeline
from edgenir.model import Model
from edgenir.modelfile.facts import Provenance
from edgenir.modelfile.manifest import Limit, PartChecks, Target
from edgenir_converters.building.assembly import build_model, make_probe
from edgenir_converters.building.dataset import Dataset, require_enough
from edgenir_converters.building.gross_errors import report_gross_errors, without_spoilt
from edgenir_converters.building.limits import (
    require_detectable,
    require_near,
    require_near_range,
)
from edgenir_converters.building.samples import Indices, count_samples
from edgenir_converters.building.targets import HeldOut, calibrate_targets
from edgenir_converters.notices import log
from edgenir_converters.preprocessing import describe_steps
from edgenir_devices.errors import InputError
from edgenir_models.evaluation.crossvalidation import fit_and_test, parts_of, share_of_budget
from edgenir_models.evaluation.scores import with_fold_intervals
from edgenir_models.evaluation.splits import make_split
from edgenir_models.methods import simca
from edgenir_models.methods.base import FitResult, Method, Settings
from edgenir_models.methods.parallel import one_thread
from edgenir_models.products import calculated
from edgenir_models.products.suspects import RobustFit, Suspect, robust_fit

_MIN_FOR_FITTING = 0.25  # of the budget, however slow the start was
_FOR_SECOND_FIT = 0.2  # of what is left, in case a spoilt scan must be taken out
_INSTANT = 1e-3  # seconds; a budget of 0 would mean none
_MAX_UNCOVERED = 0.1  # of the samples that have no value for a target


class Tested(NamedTuple):
    """One target's rows: all that have a value, those fitted on, and the held-out answers.

    `folds` has the rows of `held_out` in each fold.
    """

    usable: Dataset
    fitted: Dataset
    held_out: HeldOut
    folds: Sequence[Indices]


@dataclass(frozen=True)
class Calibration:
    """A model, with its data and its answers for held-out samples.

    Attributes
    ----------
    data
        The rows that any target was fitted on. A missing reference value is NaN.
    tested
        The rows and held-out answers of each target that has any, by its name.
    given, notices
        How many rows the table had, and what was logged about them.
    """

    model: Model
    data: Dataset
    tested: Mapping[str, Tested]
    given: int = 0
    notices: Sequence[str] = ()

    @property
    def held_out(self) -> HeldOut:
        """The first target's held-out answers."""
        return self.tested[self.model.targets[0].name].held_out

    @cached_property
    def robust_fits(self) -> dict[str, RobustFit]:
        """A robust fit of each measured number that has samples enough, by its name."""
        numbers = (t.name for t in self.model.targets if t.width == 1 and not t.formula)
        return {name: fit for name in numbers if (fit := robust_fit(self.tested[name].usable))}

    @property
    def suspects(self) -> list[Suspect]:
        """The reference values that the other samples speak against, worst first."""
        found = [suspect for fit in self.robust_fits.values() for suspect in fit.suspects()]
        return sorted(found, key=lambda suspect: -suspect.score)


class _Part(NamedTuple):
    """Targets that one method fitted on `data` and tested together."""

    usable: Dataset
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
    """Fit, cross-validate and build a model. With `screen_data`, a screen joins its targets.

    Each target learns from all the rows that have a value for it.
    """
    require_near_range(limits, data)
    plain = Settings("simca", seed=settings.seed)
    settings = _with_time_left(settings)
    with one_thread():
        screens = [_fit_part(screen_data, simca.fit, plain, None, {})] if screen_data else []
        parts = _fit_parts(data, method, _share(settings, 1 - _FOR_SECOND_FIT), cv, limits)
        calibration, sound = _build(name, data, parts, screens, settings), data
        for part in parts:
            sound = without_spoilt(sound, calibration.model, part.held_out)
        if sound is not data:
            parts = _fit_parts(sound, method, _share(settings, 1), cv, limits)
            calibration = _build(name, sound, parts, screens, settings)
    require_detectable(calibration.model.targets)
    for part in parts:
        report_gross_errors(part.held_out)
    return calibration


def with_formulas(
    calibration: Calibration, targets: Sequence[Target], limits: Mapping[str, Limit], model: Model
) -> Calibration:
    """Add calculated targets, tested on their inputs' held-out values, to the finished `model`."""
    tested, added = dict(calibration.tested), []
    measured = {target.name: target for target in calibration.model.targets}
    for target in targets:
        assert target.formula
        names = target.formula.inputs
        held_out = calculated.held_out_calculated(target, [tested[n].held_out for n in names])
        if held_out is None:
            log.warning(
                f"Too few held-out samples have a value for each of {', '.join(names)}, so the "
                f"interval of {target.name} allows for the worst case."
            )
            added.append(target._replace(limit=limits.get(target.name)))
            continue
        target = calculated.validated(held_out, [measured[name] for name in names], limits)
        folds = _same_folds(tested[names[0]], held_out.data)
        added += with_fold_intervals([target], held_out, folds)
        tested[target.name] = Tested(held_out.data, held_out.data, held_out, folds)
    model = calculated.add_calculated(model, added)
    for target in model.targets:
        if target.formula and target.limit and target.calibrated:
            require_near(target.name, target.limit, *target.calibrated)
    return replace(calibration, model=model, tested=tested)


def _same_folds(tested: Tested, data: Dataset) -> list[Indices]:
    """Deal `data` into the folds of `tested`. Folds that mixed its batches would agree too well."""
    rows = tested.held_out.data.rows
    folds = [np.flatnonzero(np.isin(data.rows, rows[fold])) for fold in tested.folds]
    folds = [fold for fold in folds if len(fold)]
    return folds if len(folds) > 1 else parts_of(data)


def _fit_parts(
    data: Dataset, method: Method, settings: Settings, cv: Any, limits: Mapping[str, Limit]
) -> list[_Part]:
    """Fit all the targets together if the same rows have their values, and else each alone."""
    if data.labelled() is data:
        return [_fit_part(data, method, settings, cv, limits)]
    alone = [data.only(at).labelled() for at in range(len(data.targets))]
    counts = ", ".join(f"{each.targets[0].name} {len(each)}" for each in alone)
    log.warning(f"Each target learns from the scans that have its value: {counts}.")
    settings = share_of_budget(settings, len(alone))
    parts: dict[int, _Part] = {}
    for at in np.argsort([-len(each) for each in alone], kind="stable").tolist():
        own = settings._replace(started=time.monotonic())
        try:
            parts[at] = _fit_part(alone[at], method, own, cv, limits)
        except InputError as error:
            raise InputError(f"Cannot learn {data.targets[at].name}. {error}") from error
        # All go as far as the largest did, so that one count of candidates repeats the model.
        if not settings.candidates:
            settings = settings._replace(candidates=parts[at].fitted.notes.get("candidates"))
    return [parts[at] for at in range(len(alone))]


def _fit_part(
    usable: Dataset, method: Method, settings: Settings, cv: Any, limits: Mapping[str, Limit]
) -> _Part:
    require_enough(usable)
    data = usable if cv is not None or usable.targets[0].screen else usable.with_batches()
    split = None if cv is None else make_split(cv, data, settings.seed)
    fitted = fit_and_test(method, data, settings, split)
    assert fitted.held_out
    if split and len(split.folds) == 1:
        data = data[split.folds[0][0]]
    targets = calibrate_targets(data, fitted.held_out, limits)
    targets = with_fold_intervals(targets, fitted.held_out, fitted.folds)
    if targets[0].screen:
        data = data[np.flatnonzero(data.references[:, 0])]
        steps = describe_steps(simca.steps_for(data, settings))
        targets = (targets[0]._replace(metrics={**targets[0].metrics, "steps": steps}),)
    return _Part(usable, data, fitted, fitted.held_out, targets)


def _with_time_left(settings: Settings) -> Settings:
    """The checks and the report take about as long as starting and reading did, on any machine."""
    budget, now = settings.budget, time.monotonic()
    spent = now - (settings.started or now)
    left = budget and max(budget - 2 * spent, _MIN_FOR_FITTING * budget)
    return settings._replace(budget=left, started=now)


def _share(settings: Settings, share: float) -> Settings:
    """Return the settings of a fit that starts now, and ends when `share` of the budget is gone."""
    budget, now = settings.budget, time.monotonic()
    left = budget and max(share * budget - (now - (settings.started or now)), _INSTANT)
    return settings._replace(budget=left, started=now)


def _build(
    name: str, data: Dataset, parts: Sequence[_Part], screens: Sequence[_Part], settings: Settings
) -> Calibration:
    """Build one model of all the parts. The rows that they were fitted on set its checks."""
    heads, tested = [], {}
    targets: tuple[Target, ...] = ()
    for part in (*parts, *screens):
        first = sum(target.width for target in targets)
        for head in part.fitted.heads:
            heads.append(head._replace(columns=tuple(first + at for at in head.columns)))
        targets += part.targets
        for at, target in enumerate(part.targets):
            tested[target.name] = Tested(
                part.usable.only(at), part.data.only(at), part.held_out.only(at), part.fitted.folds
            )
    if len(parts) == 1:
        data, notes, attachments = parts[0].data, parts[0].fitted.notes, parts[0].fitted.attachments
    else:
        data = data[np.flatnonzero(np.isin(data.rows, np.hstack([p.data.rows for p in parts])))]
        notes = _merged([part.fitted.notes for part in parts])
        attachments = {
            f".{number}{suffix}": content
            for number, part in enumerate(parts, 1)
            for suffix, content in part.fitted.attachments.items()
        }
    origin = Provenance(
        method=settings.method, seed=settings.seed, samples=data.samples, scans=len(data)
    )
    # The checks read only class labels, and no class is numbered -1.
    labelled = replace(data, references=np.nan_to_num(data.references, nan=-1))
    model = build_model(name, labelled, heads, targets, origin | notes)
    if len(parts) > 1 and not data.features:
        model = _with_part_checks(model, data, parts)
    model.attachments = attachments
    return Calibration(model, data, tested)


def _merged(notes: Sequence[Provenance]) -> Provenance:
    """Join what the parts' notes say of each target. Any other note is the first part's."""
    merged: Any = {}
    for key, value in (item for each in notes for item in each.items()):
        if key not in merged:
            merged[key] = value
        elif isinstance(value, dict):
            merged[key] = merged[key] | value
        elif isinstance(value, list):
            merged[key] = merged[key] + value
    merged.pop("keras_checksum", None)  # there is a file for each part
    return cast(Provenance, merged)


def _with_part_checks(model: Model, data: Dataset, parts: Sequence[_Part]) -> Model:
    """Give a target checks of its own, if its samples do not stand for those that lack it.

    Else a model of one season's protein would answer for every season that had a moisture value.
    """
    manifest, added = model.manifest, []
    for part in parts:
        others = np.flatnonzero(~np.isin(data.rows, part.usable.rows))
        if not len(others):
            continue
        alone = build_model(model.name, part.data, part.fitted.heads, part.targets, {})
        foreign = others[~alone.pipeline.passes_checks(data.X[others])]
        count = count_samples(data.groups[foreign])
        if count > max(1, _MAX_UNCOVERED * count_samples(data.groups[others])):
            name = part.targets[0].name
            log.warning(
                f"{count} samples with no {name} value are unlike all that have one (first: "
                f"{data.name_of(foreign[0])}), so the model refuses scans like them. Have their "
                f"{name} measured, or train {name} as a model of its own."
            )
            added.append(PartChecks((), alone.manifest.front[len(manifest.front) :], alone.checks))
    if not added:
        return model
    checks = manifest.checks._replace(parts=tuple(added))
    pipeline = Pipeline(manifest.front, checks, manifest.heads)
    probe = make_probe(pipeline, manifest.heads, manifest.targets, data.X)
    return Model.of(manifest._replace(checks=checks, probe=probe))
