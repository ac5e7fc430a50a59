"""Dates as people type them."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from edgenir_devices.errors import InputError

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
)
_TIME = r"(?:[\s,]+|t)(?:at )?(\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?) ?([ap]m)? ?(z|utc|[+-][\d:]+)?$"
_WEEKDAY = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_MAX_LENGTH = 80


def parse_date(text: str) -> tuple[datetime, bool]:
    """Return the moment that `text` names, and whether it names a whole day.

    It takes ISO 8601, `31.5.2026`, `5/31/2026`, `31 May 2026`, `May 31st, 2026`, `today` and
    `yesterday`, each with or without a time. The moment is naive unless the text has a zone.

    Raises InputError if day and month could swap, as in `03/04/2026`.

    >>> parse_date("31 May 2026")
    (datetime.datetime(2026, 5, 31, 0, 0), True)
    >>> parse_date("5/31/2026 2:30 pm")
    (datetime.datetime(2026, 5, 31, 14, 30), False)
    """
    plain = " ".join(text[:_MAX_LENGTH].split())
    with suppress(ValueError):
        return datetime.combine(date.fromisoformat(plain), time()), True
    with suppress(ValueError):
        return datetime.fromisoformat(plain), False
    plain = plain.lower()
    clock = re.search(_TIME, plain)
    days: list[date] = []
    with suppress(ValueError, OverflowError):
        moment = _time(*clock.groups("")) if clock else time()
        days = sorted(_possible_days(plain[: clock.start()] if clock else plain))
    if not days:
        raise InputError(f"{text!r} is not a date. Write it like 2026-05-31 or 2026-05-31T14:00.")
    if len(days) > 1:
        first, second = (f"{day.day} {_MONTHS[day.month - 1].title()}" for day in days)
        raise InputError(
            f"{text!r} could be {first} or {second}, as day and month could swap. "
            f"Write {days[0]} or {days[1]}."
        )
    return datetime.combine(days[0], moment), not clock


def _time(digits: str, half: str, zone: str) -> time:
    hours, _, rest = digits.partition(":")
    hour = int(hours) % 12 + 12 * (half == "pm") if half else int(hours)
    return time.fromisoformat(f"{hour:02}:{rest}{'Z' if zone.isalpha() else zone}")


def _possible_days(text: str) -> set[date]:
    if text in ("today", "yesterday"):
        return {date.today() - timedelta(days=text == "yesterday")}
    text = re.sub(rf"{_WEEKDAY}|(?<=\d)(st|nd|rd|th)\b|\bof\b", "", text)
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text)
    numbers, words = re.findall(r"\d+", text), re.findall(r"[^\W\d]+", text)
    months = [
        str(number)
        for word in words
        for number, name in enumerate(_MONTHS, 1)
        if len(word) > 2 and name.startswith(word)
    ]
    if len(months) != len(words) or len(words) > 1 or len(numbers) + len(months) != 3:
        return set()
    if len(numbers[0]) == 4:
        orders = [(numbers[0], *months, *numbers[1:])]
    elif months:
        orders = [(numbers[1], months[0], numbers[0])]
    else:
        orders = [(numbers[2], numbers[1], numbers[0]), (numbers[2], numbers[0], numbers[1])]
    days = set()
    for year, month, day in orders:
        # 26-05-31 could start with its year, so a short year needs dots, slashes or a month's name.
        if len(year) == 4 or (len(year) == 2 and (months or "-" not in text)):
            with suppress(ValueError):
                days.add(date(int(year) + 2000 * (len(year) == 2), int(month), int(day)))
    return days
