"""The run rules of a control chart."""

from collections.abc import Sequence

WARNING, ACTION = 2, 3  # in standard deviations
RUN = 9
# Nine honest points on one side average 0.8. A run that hugs the centre is no drift.
_LEAST_SHIFT = 0.5


def broken_rule(scores: Sequence[float]) -> str | None:
    """The rule that the last point breaks. Scores are standard deviations from the centre."""
    side = 1 if scores[-1] > 0 else -1
    recent = [side * score for score in scores[-RUN:]]
    if not recent[-1] <= ACTION:
        return "action-limit"
    if recent[-1] > WARNING and any(score > WARNING for score in recent[-3:-1]):
        return "two-of-three"
    if len(recent) == RUN and min(recent) > 0 and sum(recent) / RUN > _LEAST_SHIFT:
        return "run-of-nine"
    return None
