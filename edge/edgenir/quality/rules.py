"""The run rules of a control chart."""

from collections.abc import Sequence
from enum import StrEnum

WARNING, ACTION = 2, 3  # in standard deviations
RUN = 9
# Nine honest points on one side average 0.8. A run that hugs the centre is no drift.
_MIN_SHIFT = 0.5


class Rule(StrEnum):
    """A rule's value is the code of the reason that it gives."""

    ACTION_LIMIT = "action-limit"
    TWO_OF_THREE = "two-of-three"
    RUN_OF_NINE = "run-of-nine"


def broken_rule(scores: Sequence[float]) -> Rule | None:
    """Return the rule that the last point breaks. Scores are in SDs from the centre."""
    side = 1 if scores[-1] > 0 else -1
    recent = [side * score for score in scores[-RUN:]]
    if not recent[-1] <= ACTION:
        return Rule.ACTION_LIMIT
    if recent[-1] > WARNING and any(score > WARNING for score in recent[-3:-1]):
        return Rule.TWO_OF_THREE
    if len(recent) == RUN and min(recent) > 0 and sum(recent) / RUN > _MIN_SHIFT:
        return Rule.RUN_OF_NINE
    return None
