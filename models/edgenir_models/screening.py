"""The data set of a one-class screen: which rows are authentic."""

from collections.abc import Sequence

import numpy as np

from edgenir.modelfile.manifest import Limit, Target
from edgenir_converters.building.columns import Table, cells_of
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import count_samples
from edgenir_converters.building.simca import MIN_AUTHENTIC
from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import distinct_labels, is_missing_label, label_key
from edgenir_devices.signals import Floats

SCREEN_NAME = "authenticity"
_LIMIT = Limit("typical of authentic samples", high=1.0)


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
    """The same, where a target column may name the screen and say which rows are authentic."""
    if targets and "=" not in (authentic or ""):
        authentic = f"{targets[0]}={authentic or _only_value(table, targets[0])}"
    return screen_dataset(table, targets[0] if targets else SCREEN_NAME, authentic, group)


def beside(others: Dataset, table: Table, authentic: str, group: str | None) -> Dataset:
    """The same, for a screen that joins the targets of `others`."""
    taken = any(target.name == SCREEN_NAME for target in others.targets)
    return screen_dataset(
        table, f"{SCREEN_NAME} screen" if taken else SCREEN_NAME, authentic, group
    )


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
