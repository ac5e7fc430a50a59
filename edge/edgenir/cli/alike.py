"""Finds the results of a batch that differ only in their names and numbers.

A `Result` for each row costs more than reading and predicting it. So a printer words the first row
of each kind, and fills in the other rows' numbers.
"""

from typing import NamedTuple

import numpy as np

from edgenir.inference.decision import NOTABLE_WIDENING, OK
from edgenir.inference.prediction import prediction_columns
from edgenir.inference.result import Result
from edgenir.inference.results import Results
from edgenir.model import Model

_MIN_ROWS = 50  # below this, the arrays cost more than they save


class Alike(NamedTuple):
    """A batch as a few worded results, and the numbers of all the others.

    `examples` are results by row, in order. `example_rows` gives the one that each row is like.

    `numbers` holds the columns of value, low, high and raw of each target. They apply to the rows
    that are not examples.
    """

    examples: dict[int, Result]
    example_rows: list[int]
    numbers: dict[str, list[list[float]]]


def find_alike(model: Model, results: Results, *, worded_notes: bool) -> Alike | None:
    """Return None unless the batch is large, and every target is a number with an interval.

    A refusal or a caution names its own scan's cause, as a note does if `worded_notes`. Such a row
    is like no other.
    """
    are_numbers = all(
        target.interval and not (target.classes or target.screen or target.detection)
        for target in model.targets
    )
    if not are_numbers or len(results) < _MIN_ROWS or results.source.repeats:
        return None
    readings, status = results.table()
    is_wide = results.widening > NOTABLE_WIDENING
    kinds, numbers = is_wide.astype(int), {}
    for target, span in model.output_spans:
        verdicts = results.verdicts(target.name)
        kinds = 3 * kinds + (verdicts == "pass") + 2 * (verdicts == "fail")
        kinds = np.unique(kinds, return_inverse=True)[1]
        columns = prediction_columns(target, readings, span, status)
        numbers[target.name] = [columns[end].tolist() for end in ("", "_low", "_high", "_raw")]
    is_unique = (status != OK) | results.source.cautioned() | (is_wide & worded_notes)
    kinds[is_unique] = -1 - np.flatnonzero(is_unique)
    _, firsts, kinds = np.unique(kinds, return_index=True, return_inverse=True)
    if len(firsts) * 2 > len(results):
        return None
    examples = {row: results[row] for row in sorted(firsts.tolist())}
    return Alike(examples, firsts[kinds].tolist(), numbers)
