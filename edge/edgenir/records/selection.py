"""Which records are wanted."""

import re
from collections.abc import Mapping
from datetime import timedelta
from typing import NamedTuple

from edgenir.inference.decision import Outcome
from edgenir.records.record import SCAN, UNLISTED_KINDS, Kind, timestamp
from edgenir.records.schema import CLOCK_BEHIND, detail
from edgenir_devices.dates import parse_date
from edgenir_devices.errors import InputError

MAX_WORDS = 20

_HAS_INCIDENT = (
    "EXISTS (SELECT 1 FROM records AS entry "
    f"WHERE entry.about = records.number AND +entry.kind = '{Kind.INCIDENT}')"
)
# Python decides the few records for which the stored word may not be the final one.
_OUTCOME = (
    f"CASE WHEN kind = '{SCAN}' AND outcome IN ('{Outcome.OK}', '{Outcome.PASS}') "
    """AND (instr(results, '"code"') OR instr(details, '"lane"')) """
    f"THEN final_outcome(outcome, results, {detail('lane')}, {_HAS_INCIDENT}) ELSE outcome END"
)
_VALUES = (
    "SELECT group_concat(key || ' ' || json_extract(value, '$.text'), ' ') "
    f"FROM json_each({detail('shown')})"
)
# What a row of a list shows, the quickest to read first.
_SHOWN = (
    "sample || ' ' || model || ' ' || operator || ' ' || note || ' ' || kind || ' ' || number "
    "|| iif(simulated, ' simulated', '')",
    _OUTCOME,
    "strftime('%Y-%m-%d %H:%M:%S', time, 'localtime')",
    f"coalesce(({_VALUES}), '') || ' ' || coalesce({detail('lane')}, '') "
    f"|| iif({detail('video')}, ' video', '') || iif({_HAS_INCIDENT}, ' gate-missed', '')",
)
_CONDITIONS = {
    "number": "number = ?",
    "kind": "kind = ?",
    "sample": "sample = ?",
    "other_than": "sample != ?",
    "search": r"number IN (SELECT number FROM records WHERE sample LIKE ? ESCAPE '\')",
    "model": "model = ?",
    "model_checksum": "model_checksum = ?",
    "instrument": "instrument = ?",
    "operator": "operator = ?",
    "outcome": f"{_OUTCOME} = ?",
    "simulated": "simulated = ?",
    # A record from a clock that had gone back was made after the time that it went back from.
    # The first term only lets SQLite use the index of times.
    "since": f"time >= (SELECT min(?, coalesce(min(+time), ?)) FROM records "
    f"WHERE {CLOCK_BEHIND} >= ?) AND (time >= ? OR {CLOCK_BEHIND} >= ?)",
    "until": "time < ?",
    "after": "number > ?",
    "before": "number < ?",
}
# SQLite knows the case of ASCII letters only. These are slower, since they read every name.
_BEYOND_ASCII = {
    "sample": "number IN (SELECT number FROM records WHERE casefold(sample) = casefold(?))",
    "other_than": "casefold(sample) != casefold(?)",
    "search": r"number IN (SELECT number FROM records "
    r"WHERE casefold(sample) LIKE casefold(?) ESCAPE '\')",
    "operator": "casefold(operator) = casefold(?)",
}


class Selection(NamedTuple):
    """Which records are wanted. Every condition that is given must hold.

    Laboratory and incident entries appear within their records. They and audit records are
    listed only if `kind` asks. `since` and `until` are dates or times, local unless they say
    otherwise.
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
    other_than: str | None = None  # a sample's name
    words: str | None = None  # each must occur somewhere in what a list shows of the record
    labels: Mapping[str, str] = {}  # for `words`: the text that is shown for a stored word

    def where(self) -> tuple[str, list[object]]:
        """Return an SQL condition and its parameters."""
        given = {name: value for name in _CONDITIONS if (value := getattr(self, name)) is not None}
        if self.search is not None:
            given["search"] = _pattern(self.search)
        if self.since is not None:
            given["since"] = stored_time(self.since, end=False)
        if self.until is not None:
            given["until"] = stored_time(self.until, end=True)
        conditions, parameters = [], []
        for name, value in given.items():
            conditions.append(_condition(name, value))
            if name == "kind" and self.sample is not None:
                conditions[-1] = "+kind = ?"  # so that SQLite uses the index of names
            parameters += [value] * conditions[-1].count("?")
        if self.kind is None:
            conditions += [f"kind != '{kind}'" for kind in UNLISTED_KINDS]
        words = dict.fromkeys((self.words or "").casefold().split())
        if len(words) > MAX_WORDS:
            raise InputError(f"A search takes up to {MAX_WORDS} words, not {len(words)}.")
        for word in words:
            condition, patterns = _shows(word, self.labels)
            conditions.append(condition)
            parameters += patterns
        return " AND ".join(conditions), parameters


def _condition(name: str, value: object) -> str:
    plain = name not in _BEYOND_ASCII or str(value).isascii()
    return _CONDITIONS[name] if plain else _BEYOND_ASCII[name]


def _shows(word: str, labels: Mapping[str, str]) -> tuple[str, list[str]]:
    """Return the condition that a record shows this word, itself or as part of a label."""
    spellings = [word, re.sub(r"(?<=\d),(?=\d)", ".", word)]
    spellings += [stored.casefold() for stored, text in labels.items() if word in text.casefold()]
    tests = [
        (part if spelling.isascii() else f"casefold({part})", _pattern(spelling))
        for part in _SHOWN
        for spelling in dict.fromkeys(spellings)
    ]
    condition = " OR ".join(rf"({part}) LIKE ? ESCAPE '\'" for part, _ in tests)
    return f"({condition})", [pattern for _, pattern in tests]


def _pattern(part: str) -> str:
    return "%" + re.sub(r"[%_\\]", r"\\\g<0>", part) + "%"


def stored_time(text: str, end: bool) -> str:
    """Return a date or time as stored. A date alone stands for its whole day."""
    moment, whole_day = parse_date(text)
    try:
        return timestamp(moment + timedelta(days=end and whole_day))
    except (ValueError, OverflowError, OSError):
        raise InputError(f"The date {text!r} is too far away.") from None
