"""Finds the axis of a table: across a header row, or down a column."""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import SAMPLE_NAMES, find_column, is_doubtful, is_number, number
from edgenir_devices.readers.source import NotSpectraError
from edgenir_devices.readers.tables.grid import HEAD_ROWS, Grid
from edgenir_devices.readers.tables.numbers import used_width
from edgenir_devices.readers.words import names_axis, signal_in, unit_in
from edgenir_devices.signals import UNKNOWN, Floats

_LOWEST_POINT = 100  # below this, in nm or in cm-1, a number is a count or a measurement
_LOWEST_END = 300
_FEWEST_POINTS = 3
_MANY_POINTS = 8
_WIDE_ROW = 50
_PROBED_ROWS = 24
_MAX_HEADER_ROWS = 30
_STRAY_STEP = 20
_SPECTRAL_WORDS = r"^[xarw][\W_]*$|band|wave|wl|wn|wvl|spec|spc|nir|raw|lambda|λ"
_LABEL = re.compile(r"(\D{0,40}?)(\d[\d.,' \xa0]{0,30}(?:[eE][+-]?\d+)?)(\D{0,20}|\W{0,2}cm.{1,5})")


class Across(NamedTuple):
    """A spectrum in each row below `header`."""

    header: int
    positions: list[int]
    axis: Floats
    words: str  # around each number, as in "abs_908.1 nm"
    repeats: list[int]  # further columns on the same axis, such as raw counts


class Down(NamedTuple):
    """Spectra in columns, from row `first`. Rows from `header` up to there describe them."""

    header: int
    first: int
    column: int


def find_layout(grid: Grid) -> Across | Down:
    named: set[int] = set()
    for index in range(len(grid.head)):
        cells = grid.cells(index)
        down = _axis_down(grid, index, named)
        across = axis_across(cells, index)
        if across and not _heads_table(grid, across):
            across = None
        if across is None or across.positions[0] > 0:
            labels = cells[: across.positions[0]] if across else cells
            named.update(at for at, cell in enumerate(labels) if names_axis(cell))
        if across:
            corner = cells[0]
            if not down and (not corner or named):
                down = _axis_down(grid, index + 1, named)
            if down:
                return _choose(grid, across, down)
            if _numbers_samples(grid, across):
                raise _either_way(grid, across, 0)
            return across
        if down:
            return down
    raise _no_axis(grid)


def axis_point(cell: str) -> float | None:
    """No axis in nm or cm-1 has a point at 1.102, so there the mark groups thousands."""
    value = number(cell)
    if value is not None and value < _LOWEST_POINT and is_doubtful(cell):
        return round(value * 1000)
    return value


def axis_across(cells: list[str], index: int = 0) -> Across | None:
    """The axis in a header row: numbers with the same words around them, that run one way."""
    groups: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for position, cell in enumerate(cells):
        if label := _LABEL.fullmatch(cell):
            groups[label[1].lower(), label[3].lower()][position] = label[2].strip(" .")
    found = []
    for (before, after), labels in groups.items():
        if len(labels) < _FEWEST_POINTS:
            continue
        words = f"{before} {after}".strip()
        points = _points(labels, unit_in(words) == "um")
        axis = np.array(list(points.values()))
        if points and before not in ("-", ".") and _suits(words, axis):
            found.append(Across(index, list(points), axis, words, []))
    if not found:
        return None
    most = max(len(across.axis) for across in found)
    best = min(
        (across for across in found if len(across.axis) * 2 > most),
        key=lambda across: bool(re.search("raw|ref(?!l)|dark|white|std", across.words)),
    )
    others = [across for across in found if across is not best and len(across.axis) * 2 > most]
    return best._replace(repeats=[position for across in others for position in across.positions])


def _suits(words: str, axis: Floats) -> bool:
    """Whether headers are an axis, and not names such as apple 101, apple 102."""
    if unit_in(words):
        return True
    return bool(axis.max() >= _LOWEST_END and (_is_spectral(words) or not _is_counter(axis)))


def _is_spectral(words: str) -> bool:
    return not words or signal_in(words) != UNKNOWN or bool(re.search(_SPECTRAL_WORDS, words))


def _points(labels: dict[int, str], micrometres: bool) -> dict[int, float]:
    # 1.102 is an absorbance, unless its row has plainly large numbers or is long and even.
    plain = any((number(cell) or 0) >= _LOWEST_POINT for cell in labels.values())
    parse = axis_point if not micrometres and (plain or _long_and_even(labels)) else number
    lowest = 0 if micrometres else _LOWEST_POINT
    points = {
        at: value for at, cell in labels.items() if (value := parse(cell)) and value >= lowest
    }
    if len(labels) - len(points) > min(2, len(labels) // 4):
        return {}
    for end in (0, -1):
        while _is_stray(list(points.values())[:: end or 1][:4]) and len(labels) - len(points) < 4:
            del points[list(points)[end]]
    return points if is_axis(np.array(list(points.values()))) else {}


def _long_and_even(labels: dict[int, str]) -> bool:
    if len(labels) < _WIDE_ROW:
        return False
    steps = np.diff([axis_point(cell) or 0 for cell in labels.values()])
    return bool(np.abs(np.diff(steps)).max() < np.abs(steps).min())


def _is_stray(points: list[float]) -> bool:
    """Whether the first is a column named, say, 2023 that only stands beside the spectrum."""
    if len(points) < 4:
        return False
    step, *others = np.abs(np.diff(points))
    return bool(step > _STRAY_STEP * max(others) > 0)


def is_axis(points: Floats) -> bool:
    """Nearly all steps go one way; a few may not, where detectors overlap or text was sorted."""
    if len(points) < _FEWEST_POINTS or not np.isfinite(points).all():
        return False
    steps = np.diff(points)
    forward, back = sorted(((steps > 0).sum(), (steps < 0).sum()), reverse=True)
    return bool(forward * 3 > len(steps) and back * 20 <= max(forward, 20 * (forward >= 8)))


def _is_counter(points: Floats) -> bool:
    """Whole numbers that mostly rise by one or repeat, as sample numbers do."""
    return bool((points % 1 == 0).all() and (np.abs(np.diff(points)) <= 1).mean() > 0.5)


def _heads_table(grid: Grid, across: Across) -> bool:
    """A few numbers in a row may be a setting, such as the starts of a scan's sections."""
    if len(across.axis) >= _MANY_POINTS:
        return True
    cells = grid.cells(across.header)
    if cells[0].endswith(":"):
        return False
    below = grid.following(across.header + 1, _FEWEST_POINTS)
    return all(used_width(grid.cells(index)) <= len(cells) for index in below) and any(
        is_number(grid.cell(index, across.positions[-1])) for index in below
    )


def _probe(grid: Grid, first: int, column: int) -> Floats:
    """The numbers with which a column starts."""
    points = []
    for index in grid.following(first, _PROBED_ROWS):
        point = axis_point(grid.cell(index, column))
        if point is None:
            break
        points.append(point)
    return np.array(points)


def _axis_down(grid: Grid, first: int, named: set[int]) -> Down | None:
    if first == len(grid.head) or sum(map(bool, grid.cells(first))) < 2:
        return None
    leftmost = next(at for at, cell in enumerate(grid.cells(first)) if cell)
    for column in (*sorted(named), leftmost):
        if not is_number(grid.cell(first, column)):
            continue
        points = _probe(grid, first, column)
        # The column's start was tried with an earlier row.
        if not is_axis(points[:_MANY_POINTS]) or (
            first and is_number(grid.cell(first - 1, column))
        ):
            continue
        header = _header_above(grid, first, column)
        if _data_above(grid, header, column):
            continue
        label = grid.cell(header, column) if header < first else ""
        if names_axis(label):
            if (
                points.min() >= _LOWEST_POINT
                or unit_in(label)
                or is_doubtful(grid.cell(first, column))
            ):
                return Down(header, first, column)
        elif _passes_unnamed(grid, Down(header, first, column), points):
            return Down(header, first, column)
    return None


def _data_above(grid: Grid, header: int, column: int) -> bool:
    """Whether what looks like a header or a title is a damaged row, with data above it."""
    above = range(max(header - _FEWEST_POINTS, 0), header)
    return any(
        (number(grid.cell(index, column)) or 0) >= _LOWEST_POINT
        and is_number(grid.cell(index, column + 1))
        for index in above
    )


def _passes_unnamed(grid: Grid, down: Down, points: Floats) -> bool:
    """Without a name, only an even run tells an axis from a column of sample numbers."""
    start = number(grid.cell(down.first, down.column)) or 0
    if len(points) < _MANY_POINTS or max(start, points.min()) < _LOWEST_POINT:
        return False
    steps = np.abs(np.diff(points))
    if start < _LOWEST_POINT or steps.max() > 3 * steps.min() or not is_axis(points):
        return False
    if down.header < down.first:
        return not _is_counter(points) or (
            not grid.cell(down.header, down.column) and start >= _LOWEST_END
        )
    above = grid.cells(down.first - 1) if down.first else []
    width = used_width(grid.cells(down.first))
    if sum(map(bool, above)) > 1 and used_width(above) == width and not above[0].endswith(":"):
        return False  # the column has some other name
    return not _is_counter(points) or width - down.column <= 4


def _header_above(grid: Grid, first: int, column: int) -> int:
    """The row that names the columns, or `first` if there is none."""
    for index in range(first - 1, max(first - _MAX_HEADER_ROWS, -1), -1):
        label = grid.cell(index, column)
        is_title = label and sum(map(bool, grid.cells(index))) == 1
        if is_title or label.endswith(":"):
            break
        if names_axis(label) or not label or find_column([label], *SAMPLE_NAMES):
            upper = grid.cell(index - 1, column) if index else ":"
            two_rows = names_axis(upper) or find_column([upper], *SAMPLE_NAMES) or not upper
            same_width = used_width(grid.cells(index - 1)) == used_width(grid.cells(index))
            if two_rows and same_width and not upper.endswith(":") and (upper or unit_in(label)):
                return index - 1
            return index
    return first


def _choose(grid: Grid, across: Across, down: Down) -> Across | Down:
    """Numbers run along the header and down a column: one of the two names the samples."""
    points = _probe(grid, down.first, down.column)
    if not _is_spectral(across.words) and not unit_in(across.words):
        return down  # names such as S101, S102
    if _is_counter(points) != _is_counter(across.axis):
        return across if _is_counter(points) else down
    if down.first == across.header and len(across.axis) < _MANY_POINTS <= len(points):
        return down
    if points.max() < _LOWEST_END:
        return across
    raise _either_way(grid, across, down.column)


def _numbers_samples(grid: Grid, across: Across) -> bool:
    """Whether the header may name samples, beside an axis under a name that is not known."""
    if across.positions[0] == 0 or find_column(grid.cells(across.header)[:1], *SAMPLE_NAMES):
        return False
    if _is_spectral(across.words) and not _is_counter(across.axis):
        return False
    return _is_even_axis(_probe(grid, across.header + 1, 0))


def _is_even_axis(points: Floats) -> bool:
    if len(points) < _MANY_POINTS or points.min() < _LOWEST_POINT or _is_counter(points):
        return False
    steps = np.abs(np.diff(points))
    return is_axis(points) and bool(steps.max() <= 3 * steps.min())


def _either_way(grid: Grid, across: Across, column: int) -> InputError:
    return InputError(
        f"The axis could run across line {grid.head[across.header].line} or down column "
        f"{column + 1}. If the spectra are in rows, head their names with sample_id. If they are "
        "in columns, head the axis with wavelength, and give the samples names with letters."
    )


def _no_axis(grid: Grid) -> InputError:
    advice = (
        "Head each spectral column with its wavelength in nm or its wavenumber in cm-1, or put "
        f"the axis in a column headed 'wavelength', within the first {HEAD_ROWS} rows."
    )
    rows = [grid.cells(index) for index in range(len(grid.head))][-_PROBED_ROWS:]
    if any(sum(map(is_number, cells)) > _WIDE_ROW for cells in rows):
        return InputError(f"The table has no axis; column numbers such as X1 are not one. {advice}")
    if _is_even_axis(_probe(grid, max(len(grid.head) - _PROBED_ROWS, 1), 0)):
        return InputError(
            f"Column 1 looks like an axis, but its name or an early cell is wrong. {advice}"
        )
    return NotSpectraError(f"No spectra were found. {advice}")
