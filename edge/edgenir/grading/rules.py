"""Grading by a table of bounds, in which the worst measured feature decides."""

import re
from collections.abc import Mapping, Sequence
from hashlib import sha256
from math import inf
from pathlib import Path

import numpy as np

from edgenir.grading import REJECT
from edgenir.grading.fruit import Fruit, not_measured
from edgenir.grading.graders import MAX_SIZES, Grader
from edgenir.inference.decision import Verdict
from edgenir.inference.result import Result
from edgenir_devices.errors import InputError
from edgenir_devices.features import find_feature, split_name
from edgenir_devices.readers import find_column, read_columns, to_floats
from edgenir_devices.readers.cells import is_doubtful
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Reason

MAX_GRADES = 100
PRESETS = {path.stem: path for path in Path(__file__).parent.glob("*.csv")}

# A bound is multiplied by its direction, so that a feature always passes by being at least that.
_LOWER, _UPPER = 1, -1
_SIGNS = {"≥": _LOWER, ">=": _LOWER, "≤": _UPPER, "<=": _UPPER}
_SIGNED = re.compile(rf"\s*({'|'.join(_SIGNS)})\s*(.+?)\s*")
_PREFIXED = re.compile(r"(min|max)[_ ](.+)", re.IGNORECASE)
_REMARKS = ("note", "notes", "remark", "remarks", "comment", "comments", "description")


class Rules(Grader):
    """A table with a row for each grade, the best first, and a column of bounds for each feature.

    An empty cell is no bound. A fruit passes only if every bounded feature was measured. Rules
    that bound all of length, width, weight and volume take them as four ways to measure one thing,
    its size, so a line may do without some.
    """

    target = "grade"
    needs_all = False

    def __init__(self, name: str, table: Mapping[str, Sequence[str]]) -> None:
        key = find_column(table, "grade", "class")
        self._bounds: dict[tuple[str, int], list[float]] = {}
        headers = [
            header
            for header, cells in table.items()
            if header != key and not find_column(_REMARKS, header) and any(map(str.strip, cells))
        ]
        if key is None or not headers:
            raise InputError("Rules need a column named grade, and one of bounds for each feature.")
        self.name, self.grades = name, _checked_grades(table[key])
        for header in headers:
            feature, direction, bounds = _read_column(header, table[header])
            if (feature, direction) in self._bounds:
                raise InputError(f"Two columns have bounds for {feature}. Keep one.")
            self._bounds[feature, direction] = self._ordered(header, bounds, direction)
        self.features = tuple(dict.fromkeys(feature for feature, _ in self._bounds))
        sizes = {each: size for each in self.features if (size := split_name(each)[0]) in MAX_SIZES}
        if set(sizes.values()) == set(MAX_SIZES):
            self.optional = tuple(sizes)
        self.checksum = sha256(repr((self.grades, self._bounds)).encode()).hexdigest()

    def _ordered(self, header: str, given: Floats, direction: int) -> list[float]:
        bounds: list[float] = np.where(np.isnan(given), -inf, direction * given).tolist()
        for rank in range(1, len(bounds)):
            if bounds[rank] > bounds[rank - 1]:
                raise InputError(
                    f"Grade {self.grades[rank]} has a stricter {header} than grade "
                    f"{self.grades[rank - 1]}. List the best grade first. The column is read as "
                    f"{'lower' if direction == _LOWER else 'upper'} bounds: min_ or max_ before "
                    "its name sets that."
                )
        return bounds

    def _judge(self, fruit: Fruit, values: dict[str, float | None]) -> Result:
        ranks = {
            (name, direction): sum(direction * value < bound for bound in bounds)
            for (name, direction), bounds in self._bounds.items()
            if (value := values[name]) is not None
        }
        if not ranks:
            text = f"None of {', '.join(self.features)} was measured. Measure them."
            return self._refused(fruit, Reason("not-measured", text))
        worst = max(ranks, key=ranks.__getitem__)
        if ranks[worst] < len(self.grades):
            gaps = self._gaps(fruit, values)
            verdict = Verdict.INCONCLUSIVE if gaps else Verdict.PASS
            return self._result(fruit, self.grades[ranks[worst]], verdict, gaps)
        (name, direction), bounds = worst, self._bounds[worst]
        text = (
            f"The {name} is {values[name]:g}, and the lowest grade takes at "
            f"{'least' if direction == _LOWER else 'most'} {direction * bounds[-1]:g}. "
            "Reject the fruit."
        )
        return self._result(fruit, REJECT, Verdict.FAIL, [Reason("below-lowest-grade", text)])

    def _gaps(self, fruit: Fruit, values: dict[str, float | None]) -> list[Reason]:
        """Return a reason for each missing feature that could have lowered the grade."""
        has_size = any(values[name] is not None for name in self.optional)
        reasons = []
        for name in (name for name, value in values.items() if value is None):
            if gap := find_feature(tuple(fruit.gaps), name):
                reasons.append(fruit.gaps[gap[0]])
            elif not (has_size and name in self.optional):
                reasons.append(not_measured(name))
        return list(dict.fromkeys(reasons))


def load_rules(source: str) -> Rules:
    """Read the rules of a preset, by its name, or of a table, by its path."""
    path = PRESETS.get(source.lower(), Path(source))
    if not path.exists():
        raise InputError(f"{source} is neither a file nor a preset ({', '.join(PRESETS)}).")
    table = read_columns(path)
    try:
        return Rules(path.stem, table)
    except InputError as error:
        raise InputError(f"Cannot use the rules {source}. {error}") from error


def _checked_grades(cells: Sequence[str]) -> tuple[str, ...]:
    grades = tuple(cell.strip() for cell in cells)
    distinct = {grade.casefold() for grade in grades} - {"", REJECT}
    if not 0 < len(distinct) == len(grades) <= MAX_GRADES:
        raise InputError(
            f"There must be 1 to {MAX_GRADES} grades, each with a name of its own. Leave out "
            f"{REJECT}: that is what a fruit below the last grade gets."
        )
    return grades


def _read_column(header: str, cells: Sequence[str]) -> tuple[str, int, Floats]:
    """Return a column's feature, its direction and its bounds."""
    # A cell with no sign goes on as the reader gave it, which may have marked it as doubtful.
    parts = [found.groups() if (found := _SIGNED.fullmatch(cell)) else ("", cell) for cell in cells]
    for sign, number in parts:
        if sign and is_doubtful(number):
            raise InputError(
                f"The mark in {sign}{number} could group thousands. "
                "Leave it out, or add a 0 at the end."
            )
    try:
        bounds = to_floats([number for _, number in parts], header)
    except InputError as error:
        raise InputError(
            f"{error} A bound is a number, perhaps after ≤ or ≥. Name a column of remarks 'note'."
        ) from error
    feature, stated = header, {_SIGNS[sign] for sign, _ in parts if sign}
    if prefixed := _PREFIXED.fullmatch(header):
        feature = prefixed[2]
        stated.add(_LOWER if prefixed[1].casefold() == "min" else _UPPER)
    if len(stated) > 1:
        raise InputError(f"{header} has both lower and upper bounds. Give each its own column.")
    return feature, stated.pop() if stated else _evident_direction(feature, bounds), bounds


def _evident_direction(feature: str, bounds: Floats) -> int:
    quantity, given = split_name(feature)[0], bounds[~np.isnan(bounds)]
    if quantity.startswith("defect"):
        return _UPPER
    if quantity in MAX_SIZES or (len(given) and given[0] > given[-1]):
        return _LOWER
    raise InputError(
        f"It is not clear whether {feature} holds lower or upper bounds. Name it min_{feature} or "
        f"max_{feature}."
    )
