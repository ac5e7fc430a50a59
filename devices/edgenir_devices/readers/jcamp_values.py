"""The numbers in a JCAMP-DX data table, plain or compressed.

The jcamp package drops points at repeat counts and reports failed checks only by printing them,
so the format's own checks are made here. Every fault is a ValueError.
"""

import math
import re
from collections.abc import Iterable

_PLAIN = r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?|\?"
_COMPRESSED = r"[@%A-Za-s][\d.]*|[+-]?[\d.]+(?:[eE][+-]\d+)?|\?"
_SEPARATORS = r"[\s,;]*"


def _digits(positive: str, negative: str) -> dict[str, str]:
    return {
        **{letter: str(digit) for digit, letter in enumerate(positive)},
        **{letter: str(-digit) for digit, letter in enumerate(negative, 1)},
    }


# A letter stands for a number's sign and first digit, and says what kind of number it is.
_VALUE = _digits("@ABCDEFGHI", "abcdefghi")
_DIFFERENCE = _digits("%JKLMNOPQR", "jklmnopqr")
_REPEAT = {letter: str(digit) for digit, letter in enumerate("STUVWXYZs", 1)}


def plain_numbers(line: str) -> list[float]:
    return [_value(token) for token in _tokens(_PLAIN, line)]


def ordinates(lines: list[str], count: int) -> list[float]:
    """The values of an (X++(Y..Y)) table, each line of which begins with its own x."""
    compressed = any(re.search(r"[@%A-DF-Za-df-s]|[eE]\d*[eE]", line) for line in lines)
    values: list[float] = []
    repeats_last = False
    for line in lines:
        tokens = _tokens(_COMPRESSED if compressed else _PLAIN, line)[1:]
        found, ends_in_difference = _expand(tokens, count + 1 - len(values))
        if repeats_last and found and not math.isclose(found.pop(0), values[-1], abs_tol=1e-6):
            raise ValueError(f"the check value of the line {line[:20]!r} is wrong")
        values += found
        repeats_last = ends_in_difference
    return values


def _tokens(pattern: str, line: str) -> list[str]:
    if not re.fullmatch(_SEPARATORS, re.sub(pattern, "", line)):
        raise ValueError(f"the line {line[:40]!r} holds something other than numbers")
    return re.findall(pattern, line)


def _value(token: str) -> float:
    return math.nan if token == "?" else float(_VALUE.get(token[0], token[0]) + token[1:])


def _expand(tokens: Iterable[str], room: int) -> tuple[list[float], bool]:
    values: list[float] = []
    step: float | None = None
    for token in tokens:
        letter, rest = token[0], token[1:]
        if letter not in _DIFFERENCE and letter not in _REPEAT:
            step = None
            values.append(_value(token))
            continue
        times = 1
        if letter in _DIFFERENCE:
            step = float(_DIFFERENCE[letter] + rest)
        else:
            times = int(_REPEAT[letter] + rest) - 1
        if not values or len(values) + times > room:
            raise ValueError(f"the code {token[:20]!r} does not fit where it stands")
        for _ in range(times):
            values.append(values[-1] + (step or 0))
    return values, step is not None
