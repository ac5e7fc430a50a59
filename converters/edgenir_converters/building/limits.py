"""Reads `--limit` text, and refuses a limit that the model could not judge."""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

from edgenir.modelfile.manifest import Limit, Target
from edgenir_converters.arguments import as_list
from edgenir_converters.building.dataset import Dataset
from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import label_key

_FORMS = "Write it like 'fat<=20', '10<=protein<=14' or 'grade=A|B'."
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def parse_limits(texts: Sequence[str], classes: Mapping[str, tuple[str, ...]]) -> dict[str, Limit]:
    """Read limits such as `fat<=20`, and return them by target.

    `classes` has every target's name, with its labels if it is a class.
    """
    limits: dict[str, Limit] = {}
    names = {name.casefold(): name for name in classes}
    for text in as_list(texts):
        parts = [part.strip() for part in re.split(r"(<=|>=|==?|<|>)", text)]
        position = next(
            (at for at in (0, 2) if "".join(parts[at : at + 1]).casefold() in names), None
        )
        if position is None or len(parts) not in (3, 3 + position):
            known = ", ".join(classes)
            raise InputError(f"The limit {text!r} must compare a target ({known}). {_FORMS}")
        name = names[parts[position].casefold()]
        conditions = [(_MIRRORED.get(parts[1], parts[1]), parts[0])] if position else []
        if len(parts) > position + 1:
            conditions.append((parts[position + 1], parts[position + 2]))
        for relation, bound in conditions:
            limit = limits.get(name, Limit(""))
            try:
                limit = _narrowed(limit, relation, bound, classes[name])
            except ValueError as error:
                raise InputError(f"Cannot use the limit {text!r}: {error}. {_FORMS}") from None
            condition = f"{name} {relation} {bound}"
            limits[name] = limit._replace(text=" and ".join(filter(None, [limit.text, condition])))
    return limits


def require_near_range(limits: Mapping[str, Limit], data: Dataset) -> None:
    """Refuse a limit so far from the reference values that its unit must be wrong."""
    for target, values in zip(data.targets, data.references.T, strict=True):
        values = values[np.isfinite(values)]
        if target.name in limits and np.ptp(values):
            require_near(target.name, limits[target.name], values.min(), values.max())


def require_near(name: str, limit: Limit, low: float, high: float) -> None:
    """Refuse a limit that lies far outside the target's range, `low` to `high`."""
    reach = max(high - low, abs(high) / 2)
    bounds = [bound for bound in (limit.low, limit.high) if bound is not None]
    # 0.2 for 20 % lies within reach of values from 1 to 49, so the ratio counts too.
    far = [not low - reach <= bound <= high + reach or bound < low / 2 > 0 for bound in bounds]
    if far and all(far):
        raise InputError(
            f"The limit {limit.text} lies far outside the data, where {name} runs from "
            f"{low:g} to {high:g}. Check its unit, or add samples near the limit."
        )


def require_detectable(targets: Sequence[Target]) -> None:
    """Refuse a limit under the detection limit, where no result can show that it is met."""
    for target in targets:
        limit, detection = target.limit, target.detection
        if (
            limit
            and detection
            and limit.high is not None
            and limit.high < detection.detection_limit
        ):
            raise InputError(
                f"The limit {limit.text} is under the model's detection limit, "
                f"{detection.detection_limit:.3g}, so a pass could not be trusted. Raise the "
                "limit, try another method, or leave it out and read `detected`."
            )


def _narrowed(limit: Limit, relation: str, bound: str, labels: tuple[str, ...]) -> Limit:
    if labels:
        known = {label_key(label): label for label in labels}
        wanted = [label_key(label) for label in bound.split("|")]
        if relation in _MIRRORED or limit.classes or not set(wanted) <= set(known):
            raise ValueError(f"name the classes that pass, once, from {', '.join(labels)}")
        return limit._replace(classes=tuple(known[label] for label in wanted))
    if relation not in _MIRRORED or not re.fullmatch(r"[+-]?\d*\.?\d+([eE][+-]?\d\d?)?", bound):
        raise ValueError("a number is compared by <, <=, > or >= with a plain number such as 2.5")
    below, value = relation[0] == "<", float(bound)
    if (limit.high if below else limit.low) is not None:
        raise ValueError("that side already has a limit")
    if not relation.endswith("="):
        value = math.nextafter(value, -math.inf if below else math.inf)
    limit = limit._replace(high=value) if below else limit._replace(low=value)
    if limit.low is not None and limit.high is not None and limit.low > limit.high:
        raise ValueError("no value could pass")
    return limit
