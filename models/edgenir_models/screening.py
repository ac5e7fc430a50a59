"""The data set of a one-class screen: which rows are authentic, and what may pass beside it."""

from collections.abc import Sequence

import numpy as np

from edgenir.inference.decision import half_width
from edgenir.modelfile.manifest import Limit, Target
from edgenir_converters.building.columns import Table, cells_of, target_name
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import count_samples
from edgenir_converters.building.simca import MIN_AUTHENTIC
from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import distinct_labels, find_column, is_missing_label, label_key
from edgenir_devices.signals import Floats

SCREEN_NAME = "authenticity"
_LIMIT = Limit("typical of authentic samples", high=1.0)
IMPLIED_LIMITS = _NOT_DETECTED, _AUTHENTIC_KIND = "not detected", "the authentic kind"


def screen_dataset(table: Table, name: str, authentic: str | None, group: str | None) -> Dataset:
    """Give authentic rows the reference value 1, and others 0. Those others only test the screen.

    `authentic` is `COLUMN=VALUE`, or None if every row is authentic.
    """
    marks = np.ones(len(table)) if authentic is None else _marks(table, authentic)
    target = Target(name, limit=_LIMIT, screen=True)
    data = Dataset.from_references(table, (target,), marks[:, None], group).by_rising_wavelength()
    pure = data.references[:, 0] == 1
    if mixed := set(data.groups[pure]) & set(data.groups[~pure]):
        raise InputError(
            f"{len(mixed)} samples have both authentic scans and others. "
            "Give each mixture its own sample name, or name that column with --group."
        )
    if (count := count_samples(data.groups[pure])) < MIN_AUTHENTIC:
        raise InputError(
            f"A screen needs {MIN_AUTHENTIC} authentic samples, and there are {count}."
        )
    return data


def lone_screen_dataset(
    table: Table, targets: Sequence[str], authentic: str | None, group: str | None
) -> Dataset:
    """Build a lone screen's data. A target column may name it, and say which rows are authentic."""
    if targets and "=" not in (authentic or ""):
        authentic = f"{targets[0]}={authentic or _only_value(table, targets[0])}"
    return screen_dataset(table, targets[0] if targets else SCREEN_NAME, authentic, group)


def added_screen_dataset(
    others: Dataset, table: Table, authentic: str, group: str | None
) -> Dataset:
    """Build the data of a screen that joins the targets of `others`."""
    taken = any(target.name == SCREEN_NAME for target in others.targets)
    return screen_dataset(
        table, f"{SCREEN_NAME} screen" if taken else SCREEN_NAME, authentic, group
    )


def with_implied_limits(targets: tuple[Target, ...], authentic: str | None) -> tuple[Target, ...]:
    """Keep a screen from passing a sample in which the targets beside it find an adulterant.

    An adulterant's level that has no limit must be undetected. If no level is judged, the class
    that `authentic` names must be the authentic one.
    """
    if not authentic:
        return targets
    targets = tuple(map(_undetected, targets))
    if any(target.adulterant and target.limit for target in targets):
        return targets
    column, _, value = (part.strip() for part in authentic.partition("="))
    found = []
    for target in targets:
        labels = tuple(label for label in target.classes if label_key(label) == label_key(value))
        named = labels and find_column([target.name], target_name(column))
        if named and not (target.limit or target.useless):
            target = target._replace(limit=Limit(_AUTHENTIC_KIND, classes=labels))
        found.append(target)
    return tuple(found)


def with_renewed_limit(target: Target) -> Target:
    """Return the target with an implied limit that follows its new interval and decision limit."""
    implied = target.limit and target.limit.text == _NOT_DETECTED
    return _undetected(target._replace(limit=None)) if implied else target


def _undetected(target: Target) -> Target:
    """Limit an adulterant to the top of the interval of the highest value a blank might give."""
    if not (target.adulterant and (interval := target.interval)) or target.limit or target.useless:
        return target
    blank = target.detection.decision_limit if target.detection else half_width(interval, 0, 1)
    return target._replace(limit=Limit(_NOT_DETECTED, high=blank + half_width(interval, blank, 1)))


def _marks(table: Table, authentic: str) -> Floats:
    column, equals, value = (part.strip() for part in authentic.partition("="))
    if not equals:
        raise InputError(f"Write --authentic as COLUMN=VALUE, such as 'kind=pure'; not {column!r}.")
    cells = cells_of(table, column)
    same = np.array([label_key(cell) == label_key(value) for cell in cells])
    if not same.any():
        seen = ", ".join(list(dict.fromkeys(filter(None, cells)))[:8])
        raise InputError(f"No row has {column} = {value}. Its values include: {seen}.")
    return np.where(same, 1, np.where(list(map(is_missing_label, cells)), np.nan, 0))


def _only_value(table: Table, column: str) -> str:
    values = list(distinct_labels(list(filter(None, cells_of(table, column)))).values())
    if len(values) != 1:
        raise InputError(
            f"Say which value of {column} marks authentic samples, with --authentic. "
            f"Its values include: {', '.join(values[:8])}."
        )
    return values[0]
