"""Verifies the hash chain: each record's hash covers its own cells and the hash before it."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from edgenir.records.record import COLUMNS, digest
from edgenir.records.store import Records

_MOST_PROBLEMS = 50
_BATCH = 500


class Verification(NamedTuple):
    """`head` is the last record's hash, which vouches for every record up to it."""

    records: int
    head: str
    problems: list[str]


def verify(
    records: Records, known_head: str = "", progress: Callable[[int], None] = lambda _: None
) -> Verification:
    """`known_head` is a head that was noted earlier, and must still be in the chain."""
    problems = list(islice(_storage_problems(records), _MOST_PROBLEMS))
    highest = records.last_number()
    count, last, head = 0, 0, ""
    known_head = known_head.strip().lower()
    head_found = not known_head
    for *cells, link in _rows(records):
        number = cells[0]
        if len(problems) < _MOST_PROBLEMS:
            if number > last + 1:
                problems.append(_missing(last + 1, number - 1))
            elif digest([head, *cells]) != link:
                problems.append(f"Record {number} has been changed.")
        count, last, head = count + 1, number, link
        head_found = head_found or link == known_head
        if count % _BATCH == 0:
            progress(count)
    if last < highest:
        problems.append(_missing(last + 1, highest))
    if not head_found:
        problems.append(
            f"No record has the hash {known_head}. These are other records, or they have been "
            "cut short or rewritten."
        )
    return Verification(count, str(head), problems)


def _rows(records: Records) -> Iterator[Any]:
    query = f"SELECT {COLUMNS}, hash FROM records WHERE number > ? ORDER BY number LIMIT {_BATCH}"
    after = float("-inf")
    while batch := records.database.rows(query, after):
        yield from batch
        after = batch[-1][0]


def _storage_problems(records: Records) -> Iterator[str]:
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
    if first == last:
        return f"Record {first} has been removed."
    return f"Records {first} to {last} have been removed."
