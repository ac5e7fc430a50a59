"""Lets a model recognise its training scans without holding them.

A scan's fingerprint is eight weighted sums of its values, each kept only as the remainder of a
division by a short period. A copy with fewer digits has nearly the same remainders.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from edgenir.modelfile.manifest import Fingerprints
from edgenir_devices.signals import Floats

MIN_TO_IDENTIFY = 3  # columns: with fewer, two samples are often equal
_SUMS = 8
_STEPS = 2**16  # to a period
_PERIOD = 0.5  # of the spread between scans
_MIN_TOLERANCE, _MAX_TOLERANCE = _STEPS / 2000, _STEPS / 12
_ROUNDING_ERRORS = 4.5 / 12**0.5  # standard deviations of a sum, in units of the last digit
_LARGEST = 12  # values of a row, whose digits are counted


def take_fingerprints(X: Floats) -> Fingerprints | None:
    """Return the rows' fingerprints in sorted order, or None if they would not tell rows apart."""
    spread = float(np.median((X - np.median(X[:: 1 + len(X) // 200], axis=0)).std(axis=1)))
    if X.shape[1] < MIN_TO_IDENTIFY or not spread > 0:
        return None
    period = _PERIOD * spread
    return Fingerprints(period, np.unique(_remainders(X, period).astype(np.uint16), axis=0))


def with_corrections(known: Fingerprints | None, X: Floats) -> Fingerprints | None:
    """Return the fingerprints, with those of the scans that a model was corrected on."""
    if known is None:
        own = take_fingerprints(X)
        return own and Fingerprints(own.period, own.remainders[:0], own.remainders)
    earlier = [] if known.corrections is None else [known.corrections]
    rows = np.vstack([*earlier, _remainders(X, known.period).astype(np.uint16)])
    return known._replace(corrections=np.unique(rows, axis=0))


def recognised(
    known: Fingerprints, X: Floats, resolution: Floats | float, corrections: bool = False
) -> NDArray[np.bool_]:
    """Return which rows are training scans or, with `corrections`, were used to correct the model.

    `resolution` is each row's last digit.
    """
    remainders = known.remainders
    if corrections and known.corrections is not None:
        remainders = np.unique(np.vstack([remainders, known.corrections]), axis=0)
    if not len(remainders):
        return np.zeros(len(X), bool)
    tree = KDTree(remainders, boxsize=_STEPS)
    distances, nearest = tree.query(_remainders(X, known.period), p=np.inf)
    tolerance = _ROUNDING_ERRORS * resolution / known.period * _STEPS
    # Where scans crowd within a digit of each other, a new one must not be taken for an old one.
    room = tree.query(tree.data[nearest], k=2, p=np.inf)[0][:, 1] / 3
    tolerance = np.clip(np.minimum(tolerance, room), _MIN_TOLERANCE, _MAX_TOLERANCE)
    return np.asarray(distances <= tolerance)


def last_digit(X: Floats) -> Floats:
    """Return the unit of the last decimal place that each row was saved with, or 0 if very fine."""
    largest = np.sort(np.abs(np.nan_to_num(X, posinf=0, neginf=0)), axis=1)[:, -_LARGEST:]
    units = np.zeros(len(X))
    for unit in 10.0 ** np.arange(-7, 1):
        units[(np.abs(largest / unit - np.rint(largest / unit)) < 0.01).all(axis=1)] = unit
    return units


def _remainders(X: Floats, period: float) -> Floats:
    # RandomState's numbers are the same in every version of NumPy, as stored models need.
    weights = np.random.RandomState(0).standard_normal((X.shape[1], _SUMS)) / X.shape[1] ** 0.5
    with np.errstate(all="ignore"):
        return np.asarray(np.nan_to_num(np.rint(X @ weights / period * _STEPS) % _STEPS))
