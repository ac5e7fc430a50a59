"""The numbers in a JCAMP-DX data table, plain or compressed.

The jcamp package drops points at repeat counts and reports failed checks only by printing them,
so the format's own checks are made here. Every fault is a ValueError.
"""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

# Whatever is neither a number nor a separator is found as "".
_PLAIN = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|\?)|[^\s,;]")
_COMPRESSED = re.compile(r"([@%A-Za-s][\d.]*|[+-]?[\d.]+(?:[eE][+-]\d+)?|\?)|[^\s,;]")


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
    return list(map(_value if "?" in line else float, _tokens(_PLAIN, line)))


def ordinates(lines: list[str], count: int) -> tuple[list[float], bool]:
    """Return the values of an (X++(Y..Y)) table, and whether its closing check value is right.

    Each line begins with its own x. A line that follows differences repeats the last value, as a
    check. Only the closing line may fail that check, since no values are built on it.
    """
    text = "\n".join(lines)
    if re.fullmatch(r"[-+0-9. \n]*", text):
        parted = text.replace("+", " ").replace("-", " -").split("\n")  # a sign parts numbers
        with suppress(ValueError):
            return [value for line in parted for value in [*map(float, line.split())][1:]], True
    if not re.search(r"[@%A-Za-s](?:(?<![eE])|\d*[eE])", text):
        return [value for line in lines for value in plain_numbers(line)[1:]], True
    values: list[float] = []
    repeats_last = False
    for number, line in enumerate(lines, 1):
        tokens = _tokens(_COMPRESSED, line)[1:]
        found, ends_in_difference = _expand(tokens, count + 1 - len(values))
        if repeats_last and found and not math.isclose(found.pop(0), values[-1], abs_tol=1e-6):
            if number == len(lines) and not found:
                return values, False
            raise ValueError(f"the check value of the line {line[:20]!r} is wrong")
        values += found
        repeats_last = ends_in_difference
    return values, True


def _tokens(pattern: re.Pattern[str], line: str) -> list[str]:
    tokens = pattern.findall(line)
    if "" in tokens:
        raise ValueError(f"the line {line[:40]!r} holds something other than numbers")
    return tokens


def _value(token: str) -> float:
    return math.nan if token == "?" else float(_VALUE.get(token[0], token[0]) + token[1:])


def _expand(tokens: Iterable[str], room: int) -> tuple[list[float], bool]:
    values: list[float] = []
    step: float | None = None
    for token in tokens:
        kind, number = _code(token)
        if kind is _VALUE:
            step = None
            values.append(number)
        elif kind is _DIFFERENCE and values:
            step = number
            values.append(values[-1] + step)
        elif values and len(values) + number - 1 <= room:
            for _ in range(int(number) - 1):
                values.append(values[-1] + (step or 0))
        else:
            raise ValueError(f"the code {token[:20]!r} does not fit where it stands")
    return values, step is not None


@lru_cache(maxsize=4096)
def _code(token: str) -> tuple[dict[str, str], float]:
    """Return a token's kind and its number. A spectrum uses the same few again and again."""
    letter, rest = token[0], token[1:]
    if letter in _REPEAT:
        return _REPEAT, int(_REPEAT[letter] + rest)
    if letter in _DIFFERENCE:
        return _DIFFERENCE, float(_DIFFERENCE[letter] + rest)
    return _VALUE, _value(token)
