"""The records that wait to be sent. They are their own queue, so nothing waits only in memory."""

from collections.abc import Sequence
from contextlib import closing

from edgenir.fleet.protocol import MAX_BATCH_RECORDS, Acknowledgement, Batch, Entry, encode
from edgenir.records import Kind, Records
from edgenir.records.record import Axis, Row

_BATCH_BYTES = 256 * 2**10  # small enough for a slow line
_INTEGERS = ("number", "about", "simulated")


def _typed(name: str) -> str:
    """Return SQL for a cell as its proper type, so that an edited record stops no later one."""
    kind = "INTEGER" if name in _INTEGERS else "BLOB" if name == "spectra" else "TEXT"
    return f"CAST({name} AS {kind})"


_AFTER = (
    f"SELECT {', '.join(map(_typed, [*Row._fields, 'hash']))} FROM records "
    f"WHERE number > ? ORDER BY number LIMIT {MAX_BATCH_RECORDS}"
)
_AXIS = "SELECT CAST(unit AS TEXT), CAST(signal AS TEXT), CAST(points AS BLOB) FROM axes"


def count_after(records: Records, number: int, kinds: Sequence[str] = tuple(Kind)) -> int:
    """Count the later records of those kinds, from the index alone."""
    marks = ", ".join("?" * len(kinds))
    query = f"SELECT count(*) FROM records WHERE kind IN ({marks}) AND number > ?"
    return int(records.database.rows(query, *kinds, number)[0][0])


def count_between(records: Records, after: int, until: int) -> int:
    query = "SELECT count(*) FROM records WHERE number > ? AND number <= ?"
    return int(records.database.rows(query, after, until)[0][0])


def mark_delivered(records: Records, number: int, *destinations: str) -> None:
    with records.database.transaction():
        if lost_until := records.lost_until():  # any write would wipe out the sign of it
            records.note_restore(lost_until)
        for destination in destinations:
            records.mark_delivered(destination, number)


def has_head(records: Records, head: Acknowledgement) -> bool:
    """Say whether the hub's chain is the start of these records."""
    query = "SELECT 1 FROM records WHERE number = ? AND CAST(hash AS TEXT) = ?"
    return not head.number or bool(records.database.rows(query, head.number, head.hash))


def next_batch(records: Records, head: Acknowledgement, place: str, max_bytes: int) -> bytes | None:
    """Return the message with the next records after `head`, or None if there are none."""
    entries = _entries_after(records, head.number)
    while entries:
        axes = {
            name: Axis(*cells)
            for name in {entry.row.axis for entry in entries}
            if name
            for cells in records.database.rows(f"{_AXIS} WHERE digest = ?", name)
        }
        payload = encode(Batch(place, head.number, head.hash, tuple(entries), axes))
        if len(payload) <= max_bytes or len(entries) == 1:
            return payload
        del entries[len(entries) // 2 :]
    return None


def _entries_after(records: Records, number: int) -> list[Entry]:
    entries: list[Entry] = []
    size = 0
    with records.database.connection() as connection:
        # Text that is damaged goes too. The hub will find that its hash is wrong.
        connection.text_factory = lambda text: text.decode(errors="replace")
        try:
            with closing(connection.execute(_AFTER, [number])) as cursor:
                for *cells, record_hash in cursor:
                    row = Row(*cells)
                    entries.append(Entry(row, record_hash))
                    size += len(row.results) + len(row.details) + len(row.spectra or b"")
                    if size > _BATCH_BYTES:
                        break
        finally:
            connection.text_factory = str
    return entries
