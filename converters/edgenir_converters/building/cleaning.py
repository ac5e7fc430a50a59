"""Finds the rows of a table that cannot be learned from: faulty ones, and those such as Mean."""

import re
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from edgenir_converters.building.columns import Table, row_name
from edgenir_converters.building.samples import Indices
from edgenir_converters.notices import log
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra

_PLAIN = (
    r"mean|average|avg|median|s\.?d|std?\.? ?dev|std|standard deviation|variance|rsd"
    r"|mittelwert|standardabweichung|moyenne|[ée]cart[ -]type|promedio"
)
_NAME = re.compile(rf"({_PLAIN})[.:]?", re.IGNORECASE)
_WORD = re.compile(rf"(?<![a-z])({_PLAIN}|min(imum)?|max(imum)?|media)(?![a-z])", re.IGNORECASE)
_STATISTICS = (np.mean, np.median, np.std, partial(np.std, ddof=1), np.min, np.max)
_TOLERANCE = 0.05  # of the spread among the rows that are summed up


def usable_rows(
    table: Table,
    summary: NDArray[np.bool_],
    unlabelled: NDArray[np.bool_],
    faulty: NDArray[np.bool_],
) -> Indices:
    """Return the rows that are none of these, and log the others."""
    spectral = isinstance(table, Spectra)
    fault = "are faulty, flat, far out of scale or miss a number" if spectral else "lack a feature"
    for rows, cause in [
        (summary, "are a mean, an SD or the like"),
        (unlabelled & ~summary, "have no reference value"),
        (faulty & ~unlabelled & ~summary, fault),
    ]:
        if rows.any():
            first = row_name(table, int(rows.argmax()))
            log.warning(
                f"Left out {rows.sum()} of {len(table)} scans that {cause} (first: {first})."
            )
    if (summary | unlabelled | faulty).all():
        raise InputError(
            "No row has both a sound spectrum and every reference value. "
            "If some wavelengths are empty throughout, cut them off with --steps crop:low=:high=."
        )
    return np.flatnonzero(~(summary | unlabelled | faulty))


def faulty_rows(table: Table, X: Floats) -> NDArray[np.bool_]:
    """Return which rows miss a number, or are spectra that are faulty, flat or far out of scale."""
    with np.errstate(all="ignore"):
        spread = X.std(axis=1)
    faulty: NDArray[np.bool_] = ~np.isfinite(spread)
    if isinstance(table, Spectra) and not faulty.all():
        usual = np.median(spread[~faulty])
        faulty = ~((spread > usual / 1000) & (spread < usual * 1000))
        faulty[list(table.faults)] = True
    return faulty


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
