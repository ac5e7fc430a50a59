"""Calculated targets, such as protein on a dry basis, from the outputs for the measured ones."""

import operator
from collections.abc import Sequence
from math import nan
from typing import Any

import numpy as np

from edgenir.inference.pipeline import OUTPUTS
from edgenir.modelfile.manifest import Formula, Target, target_columns
from edgenir_devices.signals import Floats

OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def evaluate(formula: Formula, values: Sequence[Any]) -> Any:
    """Return a formula's value. Its inputs' `values` may be floats, arrays or a graph's tensors."""
    stack: list[Any] = []
    for token in formula.program:
        if isinstance(token, str):
            right = stack.pop()
            stack[-1] = OPERATIONS[token](stack[-1], right)
        else:
            stack.append(values[token] if isinstance(token, int) else token)
    return stack[0]


class Calculator:
    """Puts the calculated targets' outputs into a pipeline's readings, after the measured ones.

    `first` is the first such output column. `formulas` has each formula with its inputs' columns.
    """

    def __init__(self, targets: tuple[Target, ...]) -> None:
        spans = zip(targets, target_columns(targets), strict=True)
        columns = {target.name: span.start for target, span in spans}
        self.first = sum(target.width for target in targets if not target.formula)
        self.formulas = [
            (target.formula, [columns[name] for name in target.formula.inputs])
            for target in targets
            if target.formula
        ]

    def one(self, readings: list[float]) -> None:
        """Insert the values among one scan's readings."""
        for place, (formula, columns) in enumerate(self.formulas, OUTPUTS + self.first):
            try:
                value = evaluate(formula, [readings[OUTPUTS + column] for column in columns])
            except ZeroDivisionError:
                value = nan
            readings.insert(place, value)

    def many(self, readings: Floats) -> Floats:
        """Return the readings of a batch, with a row more for each formula."""
        outputs, place = readings[OUTPUTS:], OUTPUTS + self.first
        with np.errstate(all="ignore"):
            values = [evaluate(formula, list(outputs[at])) for formula, at in self.formulas]
        return np.vstack([readings[:place], *values, readings[place:]])
