"""Turns scikit-learn's X, y and groups into one table with named columns."""

import re
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_array, check_random_state

from edgenir_converters.arguments import as_list
from edgenir_converters.building.columns import Table, target_name
from edgenir_converters.building.dataset import Dataset
from edgenir_devices.errors import InputError
from edgenir_devices.features import Features
from edgenir_devices.readers.cells import find_column
from edgenir_devices.signals import UNKNOWN
from edgenir_devices.spectra import Spectra
from edgenir_models.features import feature_dataset

MAX_UNNAMED_FEATURES = 20  # more columns than this, with no axis, are surely a spectrum
_WAVELENGTH = re.compile(r"\s*(\d+\.?\d*)[\s_]*(nm|cm-1)?\s*", re.IGNORECASE)


def as_table(
    X: Any, axis: Any = None, axis_unit: str | None = None, signal: str | None = None
) -> Table:
    """Return Spectra if the columns have wavelengths, and else named features.

    `axis` is every column's wavelength, or the first and the last. It serves where X gives none.
    """
    if isinstance(X, Features):
        return X
    if isinstance(X, Spectra):
        return X.replace(axis_unit=axis_unit or X.axis_unit, signal=signal or X.signal)
    if hasattr(X, "columns") and list(X.columns) != list(range(X.shape[1])):
        return _from_frame(X, axis, axis_unit, signal or UNKNOWN)
    values = check_array(X, dtype=np.float64, ensure_all_finite=False, input_name="X")
    if axis is not None:
        return Spectra(_axis_of(axis, values.shape[1]), values, axis_unit, signal or UNKNOWN)
    if values.shape[1] > MAX_UNNAMED_FEATURES:
        raise InputError(
            f"X has {values.shape[1]} columns and no wavelengths. Give Calibrator(axis=...), "
            "a DataFrame headed by wavelengths, or edgenir.Spectra."
        )
    return Features({f"x{at}": column for at, column in enumerate(values.T)})


def with_targets(table: Table, y: Any, default_name: str) -> tuple[Table, list[str]]:
    """Return the table with y among its columns, and the targets' names. y may name columns."""
    if y is None:
        return table, []
    if isinstance(y, str):
        return table, [y]
    if isinstance(y, list | tuple) and len(y) != len(table) and all(isinstance(n, str) for n in y):
        return table, list(y)
    values = np.asarray(y, dtype=object)
    if not 1 <= values.ndim <= 2 or len(values) != len(table):
        raise InputError(f"X has {len(table)} rows, and y has the shape {values.shape}.")
    columns = values.reshape(len(values), -1).T
    if hasattr(y, "columns"):
        names = [name if isinstance(name, str) else f"y{name}" for name in y.columns]
    elif len(columns) == 1:
        names = [y.name if isinstance(getattr(y, "name", None), str) else default_name]
    else:
        names = [f"y{at}" for at in range(len(columns))]
    return _with_columns(table, dict(zip(names, columns, strict=True))), names


def with_groups(table: Table, groups: Any) -> tuple[Table, str | None]:
    """Return the table with `groups` among its columns, and that column's name."""
    if groups is None or isinstance(groups, str):
        return table, groups
    if len(groups) != len(table):
        raise InputError(f"X has {len(table)} rows, and groups has {len(groups)}.")
    return _with_columns(table, {"sample_id": groups}), "sample_id"


def dataset(
    table: Table,
    targets: Sequence[str],
    group: str | None,
    units: Mapping[str, str],
    classes: bool,
    features: Sequence[str],
    keep_partial: bool = False,
) -> Dataset:
    """Return the data set of a table of either kind."""
    if isinstance(table, Features):
        return feature_dataset(
            table, targets, as_list(features), group, units, classes, keep_partial
        )
    if features:
        raise InputError("--features is for a table with no spectrum.")
    return Dataset.from_table(
        table, targets, group=group, units=units, classes=classes, keep_partial=keep_partial
    )


def plain(value: Any) -> Any:
    """Return a NumPy number, as a parameter grid gives it, as Python's own."""
    return value.item() if isinstance(value, np.generic) else value


def seed(random_state: Any) -> int:
    """Return the seed for any `random_state` that scikit-learn takes. None is 0."""
    if random_state is None or isinstance(random_state, Integral):
        return int(random_state or 0)
    return int(check_random_state(random_state).randint(2**31 - 1))


def _with_columns(table: Table, added: Mapping[str, Any]) -> Table:
    names = list(map(target_name, added))
    kept = {
        h: cells for h, cells in table.columns.items() if not find_column(names, target_name(h))
    }
    return table.replace(columns=kept | {name: _texts(cells) for name, cells in added.items()})


def _from_frame(frame: Any, axis: Any, axis_unit: str | None, signal: str) -> Table:
    matches = [_WAVELENGTH.fullmatch(str(header)) for header in frame.columns]
    spectral = np.array([match is not None for match in matches])
    if not spectral.any() and axis is not None:
        spectral = np.array([dtype.kind == "f" for dtype in frame.dtypes])
    others = {str(header): _texts(cells) for header, cells in frame.loc[:, ~spectral].items()}
    samples = others.get(find_column(others, "sample_id") or "")
    if samples is None and frame.index.dtype.kind not in "iu":
        samples = _texts(frame.index)
    if not spectral.any():
        return Features(others, samples)
    found = list(filter(None, matches))
    points = (
        [float(match[1]) for match in found] if axis is None else _axis_of(axis, spectral.sum())
    )
    return Spectra(
        points,
        frame.loc[:, spectral].to_numpy(float, na_value=np.nan),
        axis_unit or (found[0][2].lower() if found and found[0][2] else None),
        signal,
        samples=samples,
        instruments=others.get(find_column(others, "instrument") or ""),
        columns=others,
    )


def _axis_of(axis: Sequence[float], points: int) -> Any:
    return np.linspace(axis[0], axis[1], points) if len(axis) == 2 else axis


def _texts(cells: Any) -> list[str]:
    """None, and pandas' own missing value, become an empty cell."""
    return ["" if cell is None or repr(cell) == "<NA>" else str(cell) for cell in cells]
