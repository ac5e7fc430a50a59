"""Finds the rows, such as Mean and SD, that a spreadsheet or an instrument adds to the scans."""

import re
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from edgenir_devices.signals import Floats

_PLAIN = (
    r"mean|average|avg|median|s\.?d|std?\.? ?dev|std|standard deviation|variance|rsd"
    r"|mittelwert|standardabweichung|moyenne|[ée]cart[ -]type|promedio"
)
_NAME = re.compile(rf"({_PLAIN})[.:]?", re.IGNORECASE)
_WORD = re.compile(rf"(?<![a-z])({_PLAIN}|min(imum)?|max(imum)?|media)(?![a-z])", re.IGNORECASE)
_STATISTICS = (np.mean, np.median, np.std, partial(np.std, ddof=1), np.min, np.max)
_TOLERANCE = 0.05  # of the spread among the rows that are summed up


def summary_rows(
    X: Floats, names: Sequence[str], columns: Iterable[Sequence[str]]
) -> NDArray[np.bool_]:
    """Return which rows are statistics of others.

    A sample's name may say so outright. Any other label, such as `A mean` or the origin `SD`,
    counts only if the row is that statistic of all the scans, or of those just above it.
    """
    found = np.zeros(len(X), dtype=bool)
    for cells in (names, *columns):
        words = set(filter(_WORD.search, set(cells)))
        if words and words != set(cells):
            found |= _are_statistics(X, np.array([cell in words for cell in cells]))
            if cells is names:
                found |= [bool(_NAME.fullmatch(name.strip())) for name in names]
    return found


def _are_statistics(X: Floats, suspects: NDArray[np.bool_]) -> NDArray[np.bool_]:
    found = np.zeros(len(X), dtype=bool)
    overall = _statistics(X[~suspects])
    edges = np.flatnonzero(np.diff(suspects, prepend=False, append=False)).reshape(-1, 2)
    for above, (start, stop) in zip([0, *edges[:, 1]], edges, strict=False):
        for values, tolerance in (*overall, *_statistics(X[above:start])):
            found[start:stop] |= np.linalg.norm(X[start:stop] - values, axis=1) < tolerance
    return found


def _statistics(rows: Floats) -> list[tuple[Floats, float]]:
    """Return each statistic of the rows, with how far from it a rounded copy may be."""
    rows = rows[np.isfinite(rows).all(axis=1)]
    if len(rows) < 2:
        return []
    tolerance = _TOLERANCE * float(np.linalg.norm(rows.std(axis=0)))
    return [(np.asarray(statistic(rows, axis=0)), tolerance) for statistic in _STATISTICS]
