"""Which records are wanted."""

import re
from datetime import datetime, timedelta
from typing import NamedTuple

from edgenir.records.record import LABORATORY, timestamp
from edgenir_devices.errors import InputError

_CONDITIONS = {
    "number": "number = ?",
    "kind": "kind = ?",
    "sample": "sample = ?",
    "search": r"number IN (SELECT number FROM records WHERE sample LIKE ? ESCAPE '\')",
    "model": "model = ?",
    "model_checksum": "model_checksum = ?",
    "instrument": "instrument = ?",
    "operator": "operator = ?",
    "outcome": "outcome = ?",
    "simulated": "simulated = ?",
    "since": "time >= ?",
    "until": "time < ?",
    "after": "number > ?",
    "before": "number < ?",
}
# SQLite knows the case of ASCII letters only. These are slower, since they read every name.
_BEYOND_ASCII = {
    "sample": "number IN (SELECT number FROM records WHERE casefold(sample) = casefold(?))",
    "search": r"number IN (SELECT number FROM records "
    r"WHERE casefold(sample) LIKE casefold(?) ESCAPE '\')",
    "operator": "casefold(operator) = casefold(?)",
}


class Selection(NamedTuple):
    """Every condition that is given must hold.

    Laboratory entries appear within their records, and on their own only if `kind` asks.
    `since` and `until` are ISO dates or times, local unless they say otherwise.
    """

    number: int | None = None
    kind: str | None = None
    sample: str | None = None
    search: str | None = None  # a part of the sample's name
    model: str | None = None
    model_checksum: str | None = None
    instrument: str | None = None
    operator: str | None = None
    outcome: str | None = None
    simulated: bool | None = None
    since: str | None = None
    until: str | None = None
    after: int | None = None
    before: int | None = None

    def where(self) -> tuple[str, list[object]]:
        """An SQL condition and its parameters."""
        given = {name: value for name, value in self._asdict().items() if value is not None}
        if self.search is not None:
            given["search"] = "%" + re.sub(r"[%_\\]", r"\\\g<0>", self.search) + "%"
        if self.since is not None:
            given["since"] = _instant(self.since, end=False)
        if self.until is not None:
            given["until"] = _instant(self.until, end=True)
        conditions = [_condition(name, value) for name, value in given.items()]
        if self.kind is None:
            conditions.append(f"kind != '{LABORATORY}'")
        return " AND ".join(conditions), list(given.values())


def _condition(name: str, value: object) -> str:
    plain = name not in _BEYOND_ASCII or str(value).isascii()
    return _CONDITIONS[name] if plain else _BEYOND_ASCII[name]


def _instant(text: str, end: bool) -> str:
    """A date alone stands for its whole day."""
    try:
        moment = datetime.fromisoformat(text.strip())
        whole_day = len(text.strip()) <= len("2026-05-31")
        return timestamp(moment + timedelta(days=end and whole_day))
    except (ValueError, OverflowError, OSError):
        raise InputError(
            f"{text!r} is not a date. Write it like 2026-05-31 or 2026-05-31T14:00."
        ) from None
