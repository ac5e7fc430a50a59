"""Grading by a table of bounds, in which the worst measured feature decides."""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from math import inf
from pathlib import Path

import numpy as np

from edgenir.grading.fruit import REJECT, Fruit
from edgenir.grading.graders import Grader
from edgenir.inference.result import Result
from edgenir_devices.errors import InputError
from edgenir_devices.features import split_name
from edgenir_devices.readers import find_column, read_columns, to_floats
from edgenir_devices.readers.cells import is_number
from edgenir_devices.spectra import Reason

MAX_GRADES = 100
PRESETS = {path.stem: path for path in Path(__file__).parent.glob("*.csv")}


class Rules(Grader):
    """A row for each grade, the best first. An empty cell is no bound.

    A column holds upper bounds if it is a defect or starts with `max_`, and otherwise lower ones.
    """

    target = "grade"
    needs_all = False

    def __init__(self, name: str, table: Mapping[str, Sequence[str]]) -> None:
        key = find_column(table, "grade", "class")
        headers = [each for each in table if each != key and not _is_remark(each, table[each])]
        if key is None or not headers:
            raise InputError("Rules need a column named grade, and one of bounds for each feature.")
        self.name, self.grades = name, _checked_grades(table[key])
        # Upper bounds are negated, so that a feature always passes by being at least its bound.
        self._bounds: dict[tuple[str, int], list[float]] = {}
        for header in headers:
            feature, sign = _feature_and_sign(header)
            if (feature, sign) in self._bounds:
                raise InputError(f"Two columns have bounds for {feature}. Keep one.")
            self._bounds[feature, sign] = self._checked_bounds(header, table[header], sign)
        self.features = tuple(dict.fromkeys(feature for feature, _ in self._bounds))
        self.checksum = sha256(repr((self.grades, self._bounds)).encode()).hexdigest()

    def _checked_bounds(self, header: str, cells: Sequence[str], sign: int) -> list[float]:
        signed = sign * to_floats(cells, header)
        bounds: list[float] = np.where(np.isnan(signed), -inf, signed).tolist()
        for rank in range(1, len(bounds)):
            if bounds[rank] > bounds[rank - 1]:
                raise InputError(
                    f"Grade {self.grades[rank]} has a stricter {header} than grade "
                    f"{self.grades[rank - 1]}. List the best grade first. The column is read as "
                    f"{'lower' if sign > 0 else 'upper'} bounds: min_ or max_ before its name "
                    "sets that."
                )
        return bounds

    def _judge(self, fruit: Fruit, values: dict[str, float | None]) -> Result:
        ranks = {
            (name, sign): sum(sign * value < bound for bound in bounds)
            for (name, sign), bounds in self._bounds.items()
            if (value := values[name]) is not None
        }
        if not ranks:
            text = f"None of {', '.join(self.features)} was measured. Measure at least one."
            return self._result(fruit, None, "inconclusive", [Reason("not-measured", text)])
        worst = max(ranks, key=ranks.__getitem__)
        if ranks[worst] < len(self.grades):
            return self._result(fruit, self.grades[ranks[worst]], "pass", [])
        (name, sign), bounds = worst, self._bounds[worst]
        text = (
            f"The {name} is {values[name]:g}, and the lowest grade takes at "
            f"{'least' if sign > 0 else 'most'} {sign * bounds[-1]:g}. Reject the fruit."
        )
        return self._result(fruit, REJECT, "fail", [Reason("below-lowest-grade", text)])


def load_rules(source: str) -> Rules:
    """A preset's name, or the path of a table."""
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


def _is_remark(header: str, cells: Sequence[str]) -> bool:
    return not split_name(header)[1] and not any(map(is_number, cells))


def _feature_and_sign(header: str) -> tuple[str, int]:
    start = header[:4].casefold()
    if start in ("min_", "min ", "max_", "max "):
        return header[4:], 1 if start.startswith("min") else -1
    return header, -1 if split_name(header)[0].startswith("defect") else 1
