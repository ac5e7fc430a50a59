"""Trains and tests a screen, to stand alone or to join another model's heads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgenir.modelfile.manifest import Head, Limit, Target
from edgenir.operators import run
from edgenir_converters.building.dataset import (
    Dataset,
    Notify,
    column_header,
    label,
    rising_wavelengths,
)
from edgenir_converters.building.detection import alarm_rates
from edgenir_converters.building.metrics import beats_chance
from edgenir_converters.building.samples import group_kfold
from edgenir_converters.preprocessing import Step, describe_steps, parse_steps
from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import is_unknown, label_key
from edgenir_devices.spectra import Spectra
from edgenir_models.screening.simca import fit_simca

MIN_AUTHENTIC = 8
_TEST_FOLDS = 15
_MARK = "authentic?"
_NAME = "authenticity"


class Screening(NamedTuple):
    """`authentic` is what the screen was fitted on."""

    head: Head
    target: Target
    authentic: Dataset


def screen_alone(
    spectra: Spectra,
    targets: Sequence[str],
    authentic: str | None,
    limits: Sequence[str],
    steps: list[Step] | None,
    group: str | None,
    notify: Notify,
) -> Screening:
    """A target column, if given, names the screen and says which rows are authentic."""
    if len(targets) > 1 or limits:
        raise InputError("A screen takes one target at most, and sets its own limit.")
    if targets and "=" not in (authentic or ""):
        authentic = f"{targets[0]}={authentic or _only_value(spectra, targets[0])}"
    data = _marked(spectra, authentic, group, notify)
    return _train(data, targets[0] if targets else _NAME, 0, steps, notify)


def screen_beside(
    spectra: Spectra, others: tuple[Target, ...], authentic: str, group: str | None, notify: Notify
) -> Screening:
    name = f"{_NAME} screen" if any(other.name == _NAME for other in others) else _NAME
    first_column = sum(other.width for other in others)
    data = _marked(spectra, authentic, group, lambda _: None)  # the others' rows were reported
    return _train(data, name, first_column, None, notify)


def _marked(spectra: Spectra, authentic: str | None, group: str | None, notify: Notify) -> Dataset:
    """`authentic` is `COLUMN=VALUE`, or None if every row is."""
    marked = spectra.replace(columns={**spectra.columns, _MARK: _marks(spectra, authentic)})
    return rising_wavelengths(label(marked, [_MARK], group=group, notify=notify))


def _train(
    data: Dataset, name: str, first_column: int, steps: list[Step] | None, notify: Notify
) -> Screening:
    """Rows that are not marked as authentic only test the screen."""
    adulterated = data.references[:, 0] == 0
    if mixed := set(data.groups[adulterated]) & set(data.groups[~adulterated]):
        raise InputError(
            f"{len(mixed)} samples have both authentic scans and others. "
            "Give each mixture its own sample name, or name that column with --group."
        )
    pure = data[np.flatnonzero(~adulterated)]
    if pure.samples < MIN_AUTHENTIC:
        raise InputError(
            f"A screen needs {MIN_AUTHENTIC} authentic samples, and there are {pure.samples}."
        )
    steps = _usual_steps(len(data.spectra.axis)) if steps is None else steps
    chain = fit_simca(pure.spectra, pure.groups, steps, notify)

    distances = run(chain, data.spectra.values)[:, 0]
    folds = group_kfold(pure.groups, _TEST_FOLDS, seed=1)
    for fit, held_out in folds:
        fold_chain = fit_simca(pure.spectra[fit], pure.groups[fit], steps)
        unseen = run(fold_chain, pure.spectra.values[held_out])[:, 0]
        distances[np.flatnonzero(~adulterated)[held_out]] = unseen
    metrics = {
        **alarm_rates(adulterated, distances - 1, data.groups),
        "steps": describe_steps(steps),
        "protocol": f"{len(folds)}-fold cross-validation of the authentic samples",
        "samples": data.samples,
        "scans": len(data),
    }
    blind = adulterated.any() and not beats_chance(
        1 * adulterated, 1 * (distances > 1), data.groups
    )
    limit = Limit("typical of authentic samples", high=1.0)
    target = Target(name, limit=limit, useless=bool(blind), metrics=metrics, screen=True)
    return Screening(Head(chain, (first_column, first_column + 1)), target, pure)


def _usual_steps(points: int) -> list[Step]:
    """Scatter and baseline say how a sample was presented, not what it is."""
    window = max(11, points // 50 | 1)
    return parse_steps(f"snv,savgol:window={window}:deriv=1" if points >= 2 * window else "snv")


def _marks(spectra: Spectra, authentic: str | None) -> list[str]:
    if authentic is None:
        return ["1"] * len(spectra)
    column, equals, value = (part.strip() for part in authentic.partition("="))
    if not equals:
        raise InputError(f"Write --authentic as COLUMN=VALUE, such as 'kind=pure'; not {column!r}.")
    cells = [cell.strip() for cell in spectra.columns[column_header(spectra, column)]]
    same = [label_key(cell) == label_key(value) for cell in cells]
    if not any(same):
        seen = ", ".join(list(dict.fromkeys(filter(None, cells)))[:8])
        raise InputError(f"No row has {column} = {value}. Its values include: {seen}.")
    pairs = zip(cells, same, strict=True)
    return ["1" if match else "" if is_unknown(cell) else "0" for cell, match in pairs]


def _only_value(spectra: Spectra, column: str) -> str:
    cells = (cell.strip() for cell in spectra.columns[column_header(spectra, column)])
    values = list({label_key(cell): cell for cell in cells if cell}.values())
    if len(values) != 1:
        raise InputError(
            f"Say which value of {column} marks authentic samples, with --authentic. "
            f"Its values include: {', '.join(values[:8])}."
        )
    return values[0]
