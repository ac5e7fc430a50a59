"""Estimators that were fitted on a table, and so know their columns by name."""

import re
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from edgenir.operators import Operator, Resample
from edgenir_devices.errors import ModelError
from edgenir_devices.signals import Floats

_NUMBER_IN_A_NAME = re.compile(r"\D*?(\d+(?:[.,]\d+)?)(?:\D*|\W*cm\W*1\W*)")
_MIN_ON_AN_AXIS = 300  # smaller numbers count the columns, as in x0, x1, ...
_ROUNDING = 0.51  # of a name that was cut to a whole number, or of the step between names


def as_fitted(estimator: Any, rows: Floats) -> Any:
    """Give the rows the column names that the estimator knows, as a step may pick by them."""
    names = getattr(estimator, "feature_names_in_", ())
    if len(names) != rows.shape[1] or not find_spec("pandas"):
        return rows
    return import_module("pandas").DataFrame(rows, columns=names)


def picking(columns: Any) -> Operator:
    points = np.array([columns], dtype=np.intp)
    return Resample(points, np.ones(points.shape))


def column_order(estimator: Any, axis: Floats) -> list[Operator]:
    """Return what puts the data's columns in the order of the estimator's named wavelengths."""
    names = list(map(str, getattr(estimator, "feature_names_in_", ())))
    matches = filter(None, map(_NUMBER_IN_A_NAME.fullmatch, names))
    fitted = np.array([float(match[1].replace(",", ".")) for match in matches])
    if not len(fitted) == len(names) == len(axis) or fitted.min() < _MIN_ON_AN_AXIS:
        return []
    ranks = np.argsort(np.argsort(fitted, kind="stable"))
    for given in (axis, 1e7 / axis):
        rising = np.sort(given)
        if (np.abs(np.sort(fitted) - rising) <= _ROUNDING * np.gradient(rising).clip(1)).all():
            points = np.argsort(given)[ranks]
            return [] if (np.diff(points) == 1).all() else [picking(points)]
    raise ModelError(
        f"The model was fitted on the columns {names[0]} to {names[-1]}, and the data's axis, "
        f"{axis[0]:g} to {axis[-1]:g}, has other points. Give --data on the model's own grid."
    )
