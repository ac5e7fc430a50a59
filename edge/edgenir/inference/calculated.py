"""Calculated targets: a formula's value, and the half-width that its inputs' errors give it.

Only arithmetic is used, so the same code serves floats, arrays and an exported graph's tensors.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgenir.modelfile.manifest import Formula

_TINY = 1e-30
_MIN_CLEARANCE = 1e-6  # of a divisor whose interval reaches zero


def propagate(
    formula: Formula, values: Sequence[Any], margins: Sequence[Any], widenings: Sequence[Any]
) -> tuple[Any, Any]:
    """Return a formula's value and its 95 % half-width.

    Each input has a value, its usual half-width at that value, and this scan's widening. The usual
    errors are correlated as they were in held-out samples. What a widening adds was never measured,
    and counts as independent. With no known correlation, the errors add up in the worst way.
    """
    # Each entry is a value, with its slope against each input that it depends on.
    stack: list[tuple[Any, dict[int, Any]]] = []
    for token in formula.program:
        if isinstance(token, float):
            stack.append((token, {}))
            continue
        if isinstance(token, int):
            stack.append((values[token], {token: 1.0}))
            continue
        (right, right_slopes), (left, left_slopes) = stack.pop(), stack.pop()
        if token == "+":
            value, by_left, by_right = left + right, 1.0, 1.0
        elif token == "-":
            value, by_left, by_right = left - right, 1.0, -1.0
        elif token == "*":
            value, by_left, by_right = left * right, right, left
        else:
            right = right + _TINY  # a float raises at exactly zero
            value, by_left = left / right, 1 / right
            if right_slopes:  # the slopes hold where the divisor's interval is nearest to zero
                doubt = _half_width(formula, right_slopes, margins, widenings) / abs(right)
                by_left = by_left / _at_least(1 - doubt, _MIN_CLEARANCE)
            by_right = -value * by_left
        slopes = {at: by_left * slope for at, slope in left_slopes.items()}
        for at, slope in right_slopes.items():
            slopes[at] = slopes.get(at, 0.0) + by_right * slope
        stack.append((value, slopes))
    ((value, slopes),) = stack
    return value, formula.scale * _half_width(formula, slopes, margins, widenings)


def _half_width(
    formula: Formula, slopes: dict[int, Any], margins: Sequence[Any], widenings: Sequence[Any]
) -> Any:
    errors = [(at, slope * margins[at] * widenings[at]) for at, slope in slopes.items()]
    if not (factor := formula.correlation_factor):
        return sum(abs(error) for _, error in errors)
    variance: Any = 0.0
    shared: list[Any] = [0.0] * len(factor)
    for at, error in errors:
        usual = error / _at_least(widenings[at], 1.0)
        variance = variance + (error - usual) * (error + usual)
        shared = [total + usual * weight for total, weight in zip(shared, factor[at], strict=True)]
    return (variance + sum(each * each for each in shared)) ** 0.5


def _at_least(value: Any, floor: float) -> Any:
    return max(value, floor) if isinstance(value, float) else np.maximum(value, floor)
