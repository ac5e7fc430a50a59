"""Tells an axis from other runs of numbers, such as sample numbers or measurements."""

import re

import numpy as np

from edgenir_devices.readers.cells import is_doubtful, is_number, measurement, number
from edgenir_devices.signals import Floats

LOWEST_POINT = 100  # below this, in nm or in cm-1, a number is a count or a measurement
LOWEST_END = 300
FEWEST_POINTS = 3
MANY_POINTS = 8
WIDE_ROW = 50


def axis_point(cell: str) -> float | None:
    """No axis in nm or cm-1 has a point at 1.102, so there the mark groups thousands."""
    value = number(cell)
    if value is not None and value < LOWEST_POINT and is_doubtful(cell):
        return round(value * 1000)
    return value


def is_garbled_point(cell: str, words: str = "") -> bool:
    """Whether a cell is more like a damaged point than a name. `words` stand around each point."""
    if measurement(cell, ".") is not None or re.search(r"^#[A-Z/0]+[!?]?$|\d{3}", cell):
        return True
    letters = sum(map(str.isalpha, cell)) - sum(map(str.isalpha, words))
    return letters <= 2 if sum(map(str.isdigit, cell)) >= 2 else not any(map(str.isalpha, cell))


def continue_spectra(runs: list[list[str]]) -> bool:
    """Whether most runs' first cells go on with the spectra that the other cells begin."""
    fits = [_goes_on(run) for run in runs if len(run) > 2 and all(map(is_number, run))]
    return sum(fits) > 0.7 * len(fits)


def _goes_on(cells: list[str]) -> bool:
    """Whether the first number lies about as near to the second as the others do to each other."""
    if cells[0].isdigit() and not cells[1].isdigit():  # a row's number, or a class
        return False
    values = [number(cell) or 0 for cell in cells]
    step, *others = np.abs(np.diff(values))
    return bool(step <= 3 * max(others) + 0.02 * abs(values[1]))


def is_axis(points: Floats) -> bool:
    """Nearly all steps go one way; a few may not, where detectors overlap or text was sorted."""
    if len(points) < FEWEST_POINTS or not np.isfinite(points).all():
        return False
    steps = np.diff(points)
    forward, back = sorted(((steps > 0).sum(), (steps < 0).sum()), reverse=True)
    return bool(forward * 3 > len(steps) and back * 20 <= max(forward, 20 * (forward >= 8)))


def is_counter(points: Floats) -> bool:
    """Whole numbers that mostly rise by one or repeat, as sample numbers do."""
    return bool((points % 1 == 0).all() and (np.abs(np.diff(points)) <= 1).mean() > 0.5)


def is_even_axis(points: Floats) -> bool:
    if len(points) < MANY_POINTS or points.min() < LOWEST_POINT or is_counter(points):
        return False
    steps = np.abs(np.diff(points))
    return is_axis(points) and bool(steps.max() <= 3 * steps.min())
