"""Stores the options that a model was trained with, and reads them back for `train --like`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from edgenir.model import Model
from edgenir.modelfile.facts import Provenance, TrainingOptions
from edgenir.modelfile.manifest import FeatureInput, Target
from edgenir_converters.arguments import as_list
from edgenir_converters.building.columns import Table, target_name
from edgenir_converters.notices import log
from edgenir_devices.axes import convert_axis
from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import find_column
from edgenir_devices.signals import UNKNOWN
from edgenir_devices.spectra import Spectra
from edgenir_models.inputs import plain
from edgenir_models.methods.base import OPTIONS
from edgenir_models.screening import IMPLIED_LIMITS, SCREEN_NAME

# The protocols that show which split was asked for.
_SPLITS = {
    r"the test rows of the column (.+)": r"column:\1",
    r"leaving out each of \d+ values of (.+)": r"batch:\1",
    r"Kennard-Stone split by sample": "kennard-stone",
    r"Kennard-Stone split by sample within each level": "within-level",
}
_TRANSFER = "transfer of "
_SEARCHED_STEPS = re.compile(r"raw|snv|(snv,)?savgol[^,]*deriv=[12][^,]*")


def stored_options(parameters: Mapping[str, Any]) -> TrainingOptions:
    """Return those of a Calibrator's parameters that a model file keeps.

    `storage` is not among them, as it may hold a password.
    """
    stored: dict[str, Any] = {}
    for name in TrainingOptions.__annotations__:
        value = plain(parameters.get(name))
        if name in ("steps", "exclude") and isinstance(value, list | tuple):
            stored |= {name: list(value)} if value or name == "steps" else {}
        elif isinstance(value, str | int | float):
            stored |= {name: value} if value else {}
        elif value is not None:
            stored.setdefault("not_stored", []).append(name)
    if not isinstance(parameters["method"], str):
        stored.setdefault("not_stored", []).append("method")
    return cast(TrainingOptions, stored)


def transferred_origin(origin: Provenance) -> Provenance:
    """Return the origin of a transferred model, which keeps what training it again would need."""
    method = origin.get("method", "a model").removeprefix(_TRANSFER)
    new = Provenance(method=_TRANSFER + method)
    lost = ["method"] if "source" in origin or "parts" in origin else []
    lost += ["interference"] * ("interference" in origin)
    if "options" in origin or lost:
        options = origin.get("options", TrainingOptions()).copy()
        if lost := sorted({*options.get("not_stored", []), *lost}):
            options["not_stored"] = lost
        new["options"] = options
    return new


def stored_exclusions(model: Model | None) -> list[str]:
    """Return what was excluded when a model was trained."""
    return model.manifest.origin.get("options", {}).get("exclude", []) if model else []


def measured_names(model: Model) -> list[str]:
    """Return the columns that a model learned. A screen's is named by `authentic`."""
    return [target.name for target in model.targets if not (target.screen or target.formula)]


def parameters_like(
    model: Model, changes: Mapping[str, Any], targets: Sequence[str] = ()
) -> dict[str, Any]:
    """Return the Calibrator's parameters that train a model like this one, but for `changes`.

    A new limit, unit or formula replaces only that of its own target. New exclusions join the old
    ones, unless one is empty. If `targets` are given, what concerns the model's others is dropped.
    """
    origin = model.manifest.origin
    if "parts" in origin:
        raise InputError(
            f"{model.name} was joined from other models. Train each again, and join the new ones."
        )
    options: dict[str, Any] = dict(origin["options"] if "options" in origin else _inferred(model))
    lost = options.pop("not_stored", [])
    lost += ["interference"] * ("interference" in origin) + ["method"] * ("source" in origin)
    if (
        any(t.screen for t in model.targets)
        and measured_names(model)
        and "authentic" not in options
    ):
        lost.append("authentic")
    if lost := [name for name in dict.fromkeys(lost) if name not in changes]:
        flags = " and ".join("--split" if name == "cv" else f"--{name}" for name in lost)
        raise InputError(f"{model.name} was made with what its file does not hold. Give {flags}.")
    options.pop("group", None)
    method = re.sub(f"^({_TRANSFER})+", "", origin.get("method", ""))
    if changes.get("method", method) != method:
        options = {name: value for name, value in options.items() if name not in OPTIONS}
    if "budget" in changes:  # a count of candidates would overrule it
        options.pop("candidates", None)

    names = [target_name(name) for name in targets or measured_names(model)]
    kept = [t for t in model.targets if all(find_column(names, n) for n in _learned_from(t))]
    new_limits, new_formulas = (as_list(changes.get(name, ())) for name in ("limits", "calculate"))
    limited = [part.strip() for text in new_limits for part in re.split("[<>=]+", text)]
    redefined = [target_name(text.partition("=")[0]) for text in new_formulas]
    formulas = [_formula(t) for t in kept if t.formula and not find_column(redefined, t.name)]
    limits = [text for t in kept if not find_column(limited, t.name) for text in _limits(t)]
    units = {t.name: t.unit for t in kept if t.unit and not t.formula}
    exclusions = as_list(changes.get("exclude", ()))
    if "" not in exclusions:
        exclusions = options.get("exclude", []) + exclusions
    wanted, measured = model.manifest.input, [t for t in kept if not t.formula]
    return {
        "method": method,
        "name": model.name,
        "random_state": origin.get("seed", 0),
        "classes": bool(measured) and all(target.classes for target in measured),
        "adulterants": [target.name for target in kept if target.adulterant],
        "features": wanted.names if isinstance(wanted, FeatureInput) else (),
        **options,
        **changes,
        "exclude": exclusions,
        "limits": limits + new_limits,
        "calculate": formulas + new_formulas,
        "units": units | dict(changes.get("units") or {}),
        "parent": model,
    }


def as_for_parent(
    parent: Model, table: Table, y: Any, groups: Any, steps: Any
) -> tuple[Table, Any, Any]:
    """Return the table, y and groups, with the parent's wherever they leave something open."""
    origin, wanted = parent.manifest.origin, parent.manifest.input
    if y is None:  # a screen that stands alone may be named after its column
        first = parent.targets[0].name
        y = measured_names(parent) or (None if first == SCREEN_NAME else [first])
    if groups is None:
        groups = origin.get("options", {}).get("group")
    if isinstance(table, Spectra) and not isinstance(wanted, FeatureInput):
        if table.signal == UNKNOWN:
            table = table.replace(signal=wanted.signal)
        if "options" not in origin and "crop" not in str(steps):  # only its axis shows a crop
            nm = convert_axis(wanted.axis, wanted.axis_unit, "nm")
            own = convert_axis(table.axis, table.axis_unit, "nm")
            slack = np.ptp(nm) / len(nm) / 2
            kept = (nm.min() - slack <= own) & (own <= nm.max() + slack)
            if kept.sum() > 1:
                table = table.replace(axis=table.axis[kept], values=table.values[:, kept])
    return table, y, groups


def _learned_from(target: Target) -> Sequence[str]:
    return target.formula.inputs if target.formula else [target.name]


def _limits(target: Target) -> list[str]:
    if not (limit := target.limit) or limit.text in IMPLIED_LIMITS:
        return []
    if limit.classes:
        return [f"{target.name} = {'|'.join(limit.classes)}"]
    return re.split(f" and (?={re.escape(target.name)} [<>])", limit.text)


def _formula(target: Target) -> str:
    assert target.formula
    unit = f" ({target.unit})" if target.unit else ""
    return f"{target.name}{unit} = {target.formula.expression}"


def _inferred(model: Model) -> TrainingOptions:
    """Return what the card of a file that stores no options still shows of them."""
    origin, options = model.manifest.origin, TrainingOptions()
    if "source" in origin:
        return options
    protocol = model.targets[0].metrics.get("protocol", "")
    for pattern, split in _SPLITS.items():
        if found := re.fullmatch(pattern, protocol):
            options["cv"] = found.expand(split)
    if steps := _given_steps(origin):
        options["steps"] = steps
    found_too = "".join(f", with {value}" for value in options.values())
    log.warning(
        f"The file of {model.name} does not store its options. Its method, targets, units, limits "
        f"and wavelengths are kept{found_too}. Give any other option again."
    )
    return options


def _given_steps(origin: Provenance) -> str | None:
    """Steps that the search could have chosen are left to it again."""
    chosen = {each.get("steps", "") for each in origin.get("hyperparameters", {}).values()}
    if len(chosen) == 1 and not _SEARCHED_STEPS.fullmatch(steps := chosen.pop()):
        return steps
    return origin.get("steps")
