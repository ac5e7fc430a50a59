"""Tells an axis from other runs of numbers, and finds one along a header row."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise, takewhile
from typing import NamedTuple

import numpy as np

from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import is_doubtful, is_missing_number, is_number, number, numbers
from edgenir_devices.readers.words import signal_in, unit_in
from edgenir_devices.signals import UNKNOWN, Floats

LOWEST_POINT = 100  # below this, in nm or in cm-1, a number is a count or a measurement
LOWEST_END = 300
MIN_POINTS = 3
MANY_POINTS = 8
_SHORTEST_NM = 170
_MIN_CHANNELS = 20  # fewer numbered columns are more likely features
_SAME_POINT = 0.005  # as a share, which allows for three digits
_LEAP = 20  # in steps of the axis
_MAX_OVERLAP = 0.25  # of the range, where one detector takes over from another
_SPECTRAL_WORDS = r"^[xarw][\W_]*$|band|wave|wl|wn|wvl|spec|spc|nir|raw|lambda|λ"
_LABEL = re.compile(r"(\D{0,40}?)(\d[\d.,' \xa0]{0,30}(?:[eE][+-]?\d+)?)(\D{0,20}|\W{0,2}cm.{1,5})")


class RowAxis(NamedTuple):
    """An axis along a row."""

    positions: list[int]  # the column of each point
    axis: Floats
    words: str  # around each number, as in "abs_908.1 nm"
    repeats: tuple[int, ...] = ()  # further columns on the same axis, such as raw counts


def axis_point(cell: str) -> float | None:
    """Return a cell's number. No axis in nm or cm-1 has a point at 1.102, so that is 1102."""
    value = number(cell)
    if value is not None and value < LOWEST_POINT and is_doubtful(cell):
        return round(value * 1000)
    return value


def leading_points(cells: Iterable[str]) -> Floats:
    """Return the points with which some cells start."""
    return np.array(list(takewhile(lambda point: point is not None, map(axis_point, cells))))


def is_axis(points: Floats) -> bool:
    """Return whether nearly all steps go one way. A few may not, where detectors overlap."""
    if len(points) < MIN_POINTS or not np.isfinite(points).all():
        return False
    steps = points[1:] - points[:-1]
    back, forward = sorted((np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)))
    return bool(forward * 3 > len(steps) and back * 20 <= max(forward, 20 * (forward >= 8)))


def is_counter(points: Floats) -> bool:
    """Return whether whole numbers mostly rise by one or repeat, as sample numbers do."""
    if (points != points.round()).any():
        return False
    steps = np.abs(np.diff(points))
    return bool(np.count_nonzero(steps <= 1) * 2 > len(steps))


def is_even_axis(points: Floats) -> bool:
    """Return whether a run is long and even enough to be an axis, though nothing says so."""
    if len(points) < MANY_POINTS or points.min() < LOWEST_POINT or not is_axis(points):
        return False
    forms = np.abs(np.diff(points)), np.abs(np.diff(1 / points))  # in nm, and in cm-1
    return any(steps.max() <= 3 * steps.min() for steps in forms)


def restates(axis: Floats, values: Floats) -> bool:
    """Return whether `values` are the axis again: in any unit, or as channel numbers."""
    if values[0] in (0, 1) and len(values) >= MANY_POINTS and (np.diff(values) == 1).all():
        return True
    first, value = float(axis[0]), float(values[0])
    for scale in (1, 1e3, 1e-3):  # the same unit, or micrometres
        if math.isclose(value * scale, first, rel_tol=_SAME_POINT):
            return np.allclose(values * scale, axis, rtol=_SAME_POINT)
    for product in (1e7, 1e4, 1239.84):  # nm by cm-1, micrometres by cm-1, nm by eV
        if math.isclose(value * first, product, rel_tol=_SAME_POINT):
            return np.allclose(values * axis, product, rtol=_SAME_POINT)
    return False


def scan_length(axis: Floats) -> int:
    """Return the points in one spectrum, where an axis runs through them several times."""
    steps = np.diff(axis)
    if (steps > 0).all() or (steps < 0).all():
        return len(axis)
    steps *= 1 if (steps > 0).sum() >= (steps < 0).sum() else -1
    if np.count_nonzero(steps) < 0.7 * len(steps):
        raise InputError("Each point of the axis fills several rows. Sort by sample, then by axis.")
    if (steps < 0).sum() <= MIN_POINTS and -steps.min() < _MAX_OVERLAP * np.ptp(axis):
        return len(axis)
    points = int(np.argmax(steps < 0)) + 1
    if len(axis) % points or (axis.reshape(-1, points) != axis[:points]).any():
        raise InputError(
            f"The axis turns back from {axis[points - 1]:g} to {axis[points]:g}. Give spectra on "
            "different axes a file each."
        )
    return points


def is_spectral(words: str) -> bool:
    return not words or signal_in(words) != UNKNOWN or bool(re.search(_SPECTRAL_WORDS, words))


def axis_in_row(cells: list[str]) -> RowAxis | None:
    """Return the axis in a header: numbers that run one way, with the same words around each."""
    found = []
    for words, labels in _numbered_cells(cells):
        points = _points(labels, unit_in(words) == "um")
        axis = np.array(list(points.values()))
        if points and (unit_in(words) or _suits(words, axis)):
            found.append(RowAxis(list(points), axis, words))
    longest = max((len(each.axis) for each in found), default=0)
    found = [each for each in found if len(each.axis) * 2 > longest]
    found.sort(key=lambda each: bool(re.search("raw|ref(?!l)|dark|white|std", each.words)))
    repeats = tuple(position for each in found[1:] for position in each.positions)
    return found[0]._replace(repeats=repeats) if found else None


def channels_in_row(cells: list[str], min_count: int = _MIN_CHANNELS) -> RowAxis | None:
    """Return the longest run of headers that count channels, such as X1 to X700."""
    found = []
    for words, labels in _numbered_cells(cells):
        channels = np.fmax(numbers([*labels.values()]), 0)
        is_named = re.search("band|wave|wl|chan|pix", words) and len(labels) >= MANY_POINTS
        order = np.argsort(channels)  # they may have been sorted as text
        counts = is_counter(channels[order]) and np.diff(channels[order]).all()
        if counts and (len(labels) >= min_count or is_named):
            found.append(RowAxis(np.array(list(labels))[order].tolist(), channels[order], words))
    return max(found, key=lambda each: len(each.axis), default=None)


def _numbered_cells(cells: list[str]) -> Iterable[tuple[str, dict[int, str]]]:
    """Yield the words that stand around some numbers, and those numbers' text by position."""
    groups: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for position, cell in enumerate(cells):
        if cell.replace(".", "", 1).isdecimal() and cell[0] != "." != cell[-1] and len(cell) < 30:
            groups["", ""][position] = cell  # the usual case, in a third of the pattern's time
            continue
        if "_" in cell:  # R's janitor writes 908.1 as x908_1
            cell = re.sub(r"^(x\d+)_(?=\d+$)", r"\1.", cell)
        if label := _LABEL.fullmatch(cell):
            groups[label[1].lower(), label[3].lower()][position] = label[2].strip(" .")
    for (before, after), labels in groups.items():
        if len(labels) >= MIN_POINTS and before not in ("-", "."):
            yield f"{before} {after}".strip(), labels


def _suits(words: str, axis: Floats) -> bool:
    """Return whether headers are an axis, and not pixel numbers or names like apple 101."""
    if is_counter(axis) and (axis.min() < _SHORTEST_NM or not is_spectral(words)):
        return False
    return bool(axis.max() >= LOWEST_END)


def _points(labels: dict[int, str], in_micrometres: bool) -> dict[int, float]:
    """Return the points by position, in the axis's order; nothing if they are no axis."""
    points = dict(zip(labels, np.fmax(numbers([*labels.values()]), 0).tolist(), strict=True))
    if not in_micrometres and min(points.values()) < LOWEST_POINT:
        low = (at for at, point in points.items() if point < LOWEST_POINT)
        grouped = points | {at: axis_point(labels[at]) or 0 for at in low}
        # 1.102 is an absorbance, unless its row has plainly large numbers or is long and even.
        is_long = len(labels) >= 50 and is_even_axis(np.array(list(grouped.values())))
        points = grouped if is_long or max(points.values()) >= LOWEST_POINT else points
    lowest = 1e-3 if in_micrometres else LOWEST_POINT
    kept = [at for at, point in points.items() if point >= lowest]
    if len(labels) - len(kept) > min(2, len(labels) // 4):
        return {}
    texts = [labels[at] for at in kept]
    if texts == sorted(texts):  # as text, 1000 comes before 998
        kept.sort(key=points.__getitem__)
    for end, way in ((0, 1), (-1, -1)):
        while len(labels) - len(kept) < 4 and _is_stray([points[at] for at in kept[::way][:4]]):
            del kept[end]
    return {at: points[at] for at in kept} if is_axis(np.array([points[at] for at in kept])) else {}


def _is_stray(points: list[float]) -> bool:
    """Return whether the first is a column named, say, 2023 that stands beside the spectrum."""
    steps = [abs(after - before) for before, after in pairwise(points)]
    return len(points) == 4 and steps[0] > _LEAP * max(steps[1:]) > 0


def far_point(axis: Floats) -> int | None:
    """Return the index of a point that lies far from both its neighbours, as a slip would."""
    steps = np.diff(axis)
    turns = steps[:-1] * steps[1:] < 0
    if not turns.any():
        return None
    leaps = np.abs(steps) > _LEAP * np.sort(np.abs(steps))[len(steps) // 2]
    found = np.flatnonzero(leaps[:-1] & leaps[1:] & turns)
    return int(found[0]) + 1 if len(found) else None


def is_garbled_point(cell: str, words: str = "") -> bool:
    """Return whether a cell is more like a damaged point than a name."""
    is_value = is_missing_number(cell) or number(cell) is not None
    if is_value or re.search(r"^#[A-Z/0]+[!?]?$|\d{3}", cell):
        return True
    letters = sum(map(str.isalpha, cell)) - sum(map(str.isalpha, words))
    return letters <= 2 if sum(map(str.isdigit, cell)) >= 2 else not any(map(str.isalpha, cell))


def continues_spectra(runs: Iterable[list[str]]) -> bool:
    """Return whether most runs' first cells lie as near the second as the others do each other."""
    fits = []
    for cells in runs:
        if len(cells) > 2 and all(map(is_number, cells)):
            values = [number(cell) or 0 for cell in cells]
            step, *others = np.abs(np.diff(values))
            is_label = cells[0].isdigit() and not cells[1].isdigit()  # a row's number, or a class
            fits.append(not is_label and step <= 3 * max(others) + 0.02 * abs(values[1]))
    return bool(sum(fits) > 0.7 * len(fits))
