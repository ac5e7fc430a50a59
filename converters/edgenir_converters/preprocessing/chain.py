"""Reads `--steps` text, and fits the steps in turn."""

from collections.abc import Sequence
from inspect import signature
from typing import Any, NamedTuple

import numpy as np

from edgenir.operators import Operator, run
from edgenir_converters.arguments import as_list
from edgenir_converters.preprocessing.library import STEPS, Stage, points_between
from edgenir_devices.errors import InputError
from edgenir_devices.spectra import Spectra

# Named chains, usable wherever a step is.
PRESETS = {
    "raw": "",
    "center": "centre",
    "sgs": "savgol:window=5:order=2",
    "mct": "centre",
    "hbd": "sgs,mct,snv",
    "puree": "savgol:window=3:order=2,meannorm,msc,offset",
}
MAX_STEPS = 32


class Step(NamedTuple):
    name: str
    options: dict[str, Any]

    def __str__(self) -> str:
        return ":".join([self.name, *(f"{key}={value}" for key, value in self.options.items())])


def parse_steps(text: str | Sequence[str]) -> list[Step]:
    """Read steps such as `snv,savgol:window=11:order=2:deriv=1`, or a list of such texts."""
    if not (isinstance(text, Sequence) and all(isinstance(part, str) for part in text)):
        raise InputError(
            "Give the steps as text, such as 'snv,savgol:deriv=1'. "
            "Transformers belong in a pipeline, given as the method."
        )
    text = ",".join(as_list(text))
    steps: list[Step] = []
    for written in filter(None, "".join(text.lower().split()).split(",")):
        name, *settings = written.split(":")
        if name in PRESETS and not settings:
            steps += parse_steps(PRESETS[name])
        elif name in STEPS:
            steps.append(Step(name, dict(_parse_option(name, setting) for setting in settings)))
        else:
            known = ", ".join([*STEPS, *PRESETS])
            raise InputError(f"There is no step {written!r}. The steps are: {known}.")
    if len(steps) > MAX_STEPS:
        raise InputError(f"That is {len(steps)} steps, and the limit is {MAX_STEPS}.")
    return steps


def _parse_option(step: str, setting: str) -> tuple[str, Any]:
    _, *parameters = signature(STEPS[step].fit).parameters.values()
    types = {parameter.name: parameter.annotation for parameter in parameters}
    key, _, value = setting.partition("=")
    if key not in types:
        raise InputError(f"{step} has no option {key!r}. It has: {', '.join(types) or 'none'}.")
    try:
        return key, types[key](value)
    except ValueError:
        wanted = "a whole number" if types[key] is int else "a number"
        raise InputError(f"{step}'s {key} must be {wanted}, not {value!r}.") from None


def usual_savgol(points: int) -> str | None:
    """Return the default Savitzky-Golay step for an axis, or None if the axis is too short."""
    window = max(11, points // 50 | 1)
    return f"savgol:window={window}:order=2" if points >= 2 * window else None


def describe_steps(steps: Sequence[Step]) -> str:
    return ",".join(map(str, steps)) or "raw"


def learns_from_data(steps: Sequence[Step]) -> bool:
    """Whether the steps must be fitted again for each fold."""
    return any(not STEPS[step.name].stateless for step in steps)


def take_leading_crops(steps: Sequence[Step], spectra: Spectra) -> tuple[list[Step], Spectra]:
    """Crop the data itself where that is the same, so that scans need cover only what is used."""
    if not isinstance(spectra, Spectra):
        raise InputError(
            f"The data must be Spectra, not {type(spectra).__name__}. Use edgenir.read(path), or "
            "edgenir.Spectra(axis, values, columns={'fat': references})."
        )
    remaining: list[Step] = []
    for step in steps:
        if step.name == "crop" and all(STEPS[earlier.name].pointwise for earlier in remaining):
            low, high = step.options.get("low", -np.inf), step.options.get("high", np.inf)
            try:
                kept = points_between(spectra.axis, spectra.axis_unit, low, high)
            except InputError as error:
                raise _cannot_apply(step, error) from error
            spectra = spectra.replace(axis=spectra.axis[kept], values=spectra.values[:, kept])
        else:
            remaining.append(step)
    return remaining, spectra


def fit_steps(steps: Sequence[Step], spectra: Spectra) -> tuple[Operator, ...]:
    """Fit each step on the data as the device's own operators deliver it."""
    stage = Stage(spectra.axis, spectra.axis_unit, spectra.signal, spectra.values)
    chain: list[Operator] = []
    pending: list[Operator] = []
    for position, step in enumerate(steps):
        try:
            after_cwt = any(earlier.name == "cwt" for earlier in steps[:position])
            if after_cwt and not STEPS[step.name].after_cwt:
                allowed = (name for name, kind in STEPS.items() if kind.after_cwt)
                raise InputError(f"only {' and '.join(allowed)} may follow cwt")
            with np.errstate(all="ignore"):
                stage = stage._replace(rows=run(pending, stage.rows))
            if not np.isfinite(stage.rows).all():
                raise InputError("the steps before it leave values that are not finite")
            pending, axis, signal = STEPS[step.name].fit(stage, **step.options)
        except InputError as error:
            raise _cannot_apply(step, error) from error
        stage = stage._replace(
            axis=stage.axis if axis is None else axis, signal=signal or stage.signal
        )
        chain += pending
    return tuple(chain)


def _cannot_apply(step: Step, error: InputError) -> InputError:
    return InputError(f"Cannot apply the step {step}: {error}.")
