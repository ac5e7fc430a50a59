"""Verifies the hash chain: each record's hash covers its own cells and the hash before it."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

import orjson

from edgenir.records.database import DamagedRecordsError
from edgenir.records.record import COLUMNS, Kind, Row, digest
from edgenir.records.store import CLOCK_TOLERANCE, Records, numbered

_MAX_FINDINGS = 50
_BATCH = 500


class Verification(NamedTuple):
    """What `verify` found.

    `head` is the last record's hash, which vouches for every record up to it. `problems` are
    changed, missing or damaged records. `notes` are restores and steps back of the clock.
    """

    records: int
    head: str
    problems: list[str]
    notes: list[str]


def verify(
    records: Records, known_head: str = "", progress: Callable[[int], None] = lambda _: None
) -> Verification:
    """Check every record's hash. `known_head` is an earlier head, which must be in the chain."""
    problems: list[str] = []
    notes: list[str] = []
    gaps: list[str] = []
    count, last, head, last_time = 0, 0, "", ""
    known_head = known_head.strip().lower()
    head_found = not known_head
    try:
        problems += islice(_storage_problems(records), _MAX_FINDINGS)
        highest = records.last_number()
        for *cells, link in _rows(records):
            row = Row(*cells)
            intact = digest([head, *row]) == link
            if intact and row.kind == Kind.RESTORE:
                details = orjson.loads(row.details)
                notes.append(f"Record {row.number}: {details['reasons'][0]['text']}")
                if details["restored_until"] > last:
                    gaps.append(_missing(last + 1, details["restored_until"]))
                if details["salvaged"]:  # it accounts for the rows that the damage took
                    notes += [gap.replace("removed", "lost to damage") for gap in gaps]
                    gaps.clear()
            elif row.number > last + 1:
                gaps.append(_missing(last + 1, row.number - 1))
            elif not intact:
                problems.append(f"Record {row.number} has been changed.")
            if intact and row.time < last_time:
                notes += _clock_note(row, last_time)
            del problems[_MAX_FINDINGS:], gaps[_MAX_FINDINGS:], notes[:-_MAX_FINDINGS]
            count, last, head, last_time = count + 1, row.number, link, str(row.time)
            head_found = head_found or link == known_head
            if count % _BATCH == 0:
                progress(count)
    except DamagedRecordsError as error:
        return Verification(count, str(head), [str(error)], notes)
    problems += gaps
    if last < highest:
        problems.append(_missing(last + 1, highest))
    if lost_until := records.lost_until():
        lost = numbered(highest + 1, lost_until)
        notes.append(f"This is an older copy of the records, without {lost}.")
    if not head_found:
        problems.append(
            f"No record has the hash {known_head}. These are other records, or they have been "
            "cut short or rewritten."
        )
    return Verification(count, str(head), problems, notes)


def _clock_note(row: Row, last_time: str) -> Iterator[str]:
    with suppress(ValueError):  # an edited time is a problem already
        before, after = (
            datetime.fromisoformat(each).astimezone() for each in (last_time, row.time)
        )
        if before - after > CLOCK_TOLERANCE:
            yield (
                f"The clock went back at record {row.number}, from {before:%Y-%m-%d %H:%M} to "
                f"{after:%Y-%m-%d %H:%M}."
            )


def _rows(records: Records) -> Iterator[Any]:
    query = f"SELECT {COLUMNS}, hash FROM records WHERE number > ? ORDER BY number LIMIT {_BATCH}"
    after = float("-inf")
    while batch := records.database.rows(query, after):
        yield from batch
        after = batch[-1][0]


def _storage_problems(records: Records) -> Iterator[str]:
    records.database.require_whole()
    rows = records.database.rows
    for (finding,) in rows("PRAGMA integrity_check(5)"):
        if finding != "ok":
            yield f"The file is damaged: {finding}."
    intact = [name for name, *axis in rows("SELECT * FROM axes") if digest(axis) == name]
    for (name,) in rows("SELECT DISTINCT axis FROM records WHERE axis IS NOT NULL"):
        if name not in intact:
            first = rows("SELECT min(number) FROM records WHERE axis = ?", name)[0][0]
            yield f"The axis of record {first}, and of any like it, has been changed or removed."


def _missing(first: int, last: int) -> str:
    verb = "has" if first == last else "have"
    return f"{numbered(first, last).capitalize()} {verb} been removed."
