"""From labelled spectra to a model that is ready for the device."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from edgenir.model import Model
from edgenir_converters.building.assembly import build_model
from edgenir_converters.building.dataset import Dataset, Notify, label, rising_wavelengths
from edgenir_converters.building.detection import mark_adulterants
from edgenir_converters.building.gross_errors import report_gross_errors, without_spoilt
from edgenir_converters.building.limits import parse_limits
from edgenir_converters.building.samples import Indices
from edgenir_converters.building.targets import HeldOut, calibrate_targets
from edgenir_converters.preprocessing import parse_steps, take_leading_crops
from edgenir_devices.errors import InputError
from edgenir_devices.readers.source import notify as log_warning
from edgenir_devices.spectra import Spectra
from edgenir_models.evaluation.crossvalidation import fit_and_test
from edgenir_models.evaluation.scores import with_fold_intervals
from edgenir_models.evaluation.splits import parse_split
from edgenir_models.methods import budget_for, find_method
from edgenir_models.methods.base import Progress, Settings
from edgenir_models.screening.screens import screen_alone, screen_beside

MIN_SAMPLES = 6
_MIN_FOR_FITTING = 0.25  # of the budget, however slow the start was
_FAINTEST = 0.2  # of the faintest calibration scan's amplitude


class Trained(NamedTuple):
    """A model, with what a report on it needs. `attachments` are files to keep beside it."""

    model: Model
    data: Dataset
    held_out: HeldOut | None  # a screen on its own has its rates in its target's figures
    attachments: Mapping[str, bytes]
    folds: Sequence[Indices] = ()  # rows of `held_out`


def train(spectra: Spectra, targets: str | Sequence[str], **options: Any) -> Model:
    """The model alone. The options are those of `train_in_full`."""
    return train_in_full(spectra, targets, **options).model


def train_in_full(
    spectra: Spectra,
    targets: str | Sequence[str],
    *,
    method: str = "auto",
    steps: str | None = None,
    limits: Sequence[str] = (),
    units: Mapping[str, str] = {},
    group: str | None = None,
    classes: bool = False,
    split: str | None = None,
    authentic: str | None = None,
    adulterants: Sequence[str] = (),
    epochs: int | None = None,
    budget: float | None = None,
    candidates: int | None = None,
    augment: str | None = None,
    trials: int = 0,
    storage: str | None = None,
    precision: str | None = None,
    seed: int = 0,
    name: str = "model",
    started: float | None = None,
    notify: Notify = log_warning,
    progress: Progress = lambda task, done, total: None,
) -> Trained:
    """`targets` and `group` name columns of `spectra`. `notify` hears of rows left out.

    `started` is when the budget began, by `time.monotonic`, if that was before this call.
    """
    started = started or time.monotonic()
    parsed, spectra = take_leading_crops(parse_steps(steps or ""), spectra)
    targets = [targets] if isinstance(targets, str) else targets
    if method == "simca":
        own_steps = None if steps is None else parsed
        screen = screen_alone(spectra, targets, authentic, limits, own_steps, group, notify)
        pure = screen.authentic
        origin = {"method": method, "samples": pure.samples, "scans": len(pure)}
        return Trained(
            build_model(name, pure, [screen.head], (screen.target,), origin), pure, None, {}
        )
    fit = find_method(method)
    classes = classes or method == "pls-da"
    data = label(spectra, targets, group=group, units=units, classes=classes, notify=notify)
    data = mark_adulterants(rising_wavelengths(data), adulterants)
    screens = [screen_beside(spectra, data.targets, authentic, group, notify)] if authentic else []
    parsed_limits = parse_limits(limits, {target.name: target.classes for target in data.targets})
    settings = Settings(
        steps=None if steps is None else parsed,
        epochs=epochs,
        seed=seed,
        progress=progress,
        candidates=candidates,
        augment=augment,
        trials=trials,
        storage=storage,
        precision=precision,
    )

    def train_on(data: Dataset) -> Trained:
        require_enough(data)
        left = _left_for_fitting(budget_for(method, budget), started)
        timed = settings._replace(budget=left, started=time.monotonic())
        chosen_split = parse_split(split, data, seed, notify) if split else None
        fitted = fit_and_test(fit, data, timed, chosen_split)
        if chosen_split and len(chosen_split.folds) == 1:
            data = data[chosen_split.folds[0][0]]
        origin = {"method": method, "seed": seed, "samples": data.samples, "scans": len(data)}
        calibrated = calibrate_targets(data, fitted.held_out, parsed_limits)
        if fitted.held_out:
            calibrated = with_fold_intervals(calibrated, fitted.held_out, fitted.folds)
        heads = [*fitted.heads, *(screen.head for screen in screens)]
        calibrated += tuple(screen.target for screen in screens)
        model = build_model(name, data, heads, calibrated, {**origin, **fitted.notes})
        model = _refusing_faint_scans(model, data)
        return Trained(model, data, fitted.held_out, fitted.attachments, fitted.folds)

    trained = train_on(data)
    if trained.held_out:
        sound = without_spoilt(data, trained.model, trained.held_out, notify)
        trained = trained if sound is data else train_on(sound)
    if trained.held_out:
        report_gross_errors(trained.held_out, notify)
    return trained


def _left_for_fitting(budget: float | None, started: float) -> float | None:
    """The checks and the report take about as long as starting and reading did, on any machine."""
    return budget and max(budget - 2 * (time.monotonic() - started), _MIN_FOR_FITTING * budget)


def _refusing_faint_scans(model: Model, data: Dataset) -> Model:
    """On unnormalised spectra, a nearly flat line can lie within T² and Q, whatever its shape."""
    manifest = model.manifest
    if manifest.checks.snv or manifest.front:
        return model
    floor = _FAINTEST**2 * float(data.spectra.values.var(axis=1).min())
    checks = manifest.checks._replace(min_variance=max(floor, manifest.checks.min_variance))
    return Model.of(manifest._replace(checks=checks))


def require_enough(data: Dataset) -> None:
    if data.samples < MIN_SAMPLES:
        raise InputError(
            f"The data hold {data.samples} physical samples, and validating a model takes at "
            f"least {MIN_SAMPLES}. Scans with one name or the same spectrum count as one."
        )
    for target, values in zip(data.targets, data.references.T, strict=True):
        if values.min() == values.max():
            raise InputError(f"Every sample has the same {target.name}: there is nothing to learn.")
