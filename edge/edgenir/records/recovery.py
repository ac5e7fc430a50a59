"""Restores a backup, and rescues the sound records of a damaged file."""

import re
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from edgenir.records import chain
from edgenir.records.backup import Unpacked, back_up, unpack
from edgenir.records.database import DamagedRecordsError, RecordsError, in_use, sidecars
from edgenir.records.record import COLUMNS, Record, digest
from edgenir.records.store import INSERT, Records
from edgenir_devices.errors import InputError

_HASH = re.compile("[0-9a-f]{64}")
_MAX_UNREADABLE_RUN = 10_000  # rows in a row, before the rest of a file is given up


class Restored(NamedTuple):
    """The record that notes a restore, where any replaced file is now, and the settings' fate."""

    record: Record
    replaced: Path | None
    settings: Unpacked


def restore(records: Records, backup: Path | None = None, operator: str = "") -> Restored:
    """Replace the records by a backup or, without one, by what is sound in their damaged file.

    The replaced file is kept beside the new one. Numbering goes on after the highest number ever
    given, and verdicts wait for a check, since a failed one may have been lost.
    """
    path = records.database.path
    records.database.close()
    if in_use(path):
        raise RecordsError(f"The records in {path} are in use. Stop the kiosk or the scan first.")
    if backup is None and not records.database.is_damaged():
        raise InputError(f"{path} is not damaged. To go back to a backup, name its file.")
    records.database.close()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".restore-") as folder:
        draft = Path(folder, path.name)
        settings = Unpacked([], [])
        if backup:
            _copy_verified(backup, draft)
            settings = unpack(draft, records)
        else:
            salvage(path, draft)
        highest = max(records.high_water.read(), _highest_number(path))
        with Records(draft) as restored:
            record = restored.note_restore(highest, operator, salvaged=backup is None)
        # First, so that a power cut between the two moves is noticed as a restore too.
        records.high_water.raise_to(record.number)
        replaced = _move_aside(path)
        draft.replace(path)
    return Restored(record, replaced, settings)


@contextmanager
def sound_part(records: Records) -> Iterator[Records]:
    """Yield the records or, if their file is damaged, a temporary copy of the sound ones.

    Raises `DamagedRecordsError` afterwards in the second case, so that a loss is never silent.
    """
    if not records.database.is_damaged():
        yield records
        return
    path = records.database.path
    with TemporaryDirectory() as folder:
        count = salvage(path, Path(folder, path.name))
        with Records(Path(folder, path.name)) as copy:
            yield copy
    raise DamagedRecordsError(path, f"only its {count} sound records were read")


def salvage(damaged: Path, target: Path) -> int:
    """Copy every row that still matches its hash into a new file, and return their count."""
    count = 0
    with Records(target) as copy, copy.database.transaction(), _tolerant(damaged) as source:
        axes = set()
        for name, *axis in _readable_rows(source, "axes", "*"):
            if digest(axis) == name:
                axes.add(name)
                copy.database.rows("INSERT INTO axes VALUES (?,?,?,?)", name, *axis)
        last, head = 0, ""
        for *cells, link in _readable_rows(source, "records", f"{COLUMNS}, hash"):
            # The hash is a row's last cell, so a row that was cut short has lost it.
            if not _HASH.fullmatch(str(link)):
                continue
            number, axis_name = cells[0], cells[-2]
            unverifiable = number != last + 1  # the hash before it is lost
            if (unverifiable or digest([head, *cells]) == link) and axis_name in (None, *axes):
                copy.database.rows(INSERT, *cells, link)
                count += 1
            last, head = number, link
    return count


def _tolerant(path: Path) -> closing[sqlite3.Connection]:
    connection = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
    connection.text_factory = lambda cell: cell.decode(errors="replace")
    # This lets SQLite read a file that is shorter than its header says.
    connection.execute("PRAGMA writable_schema = ON")
    return closing(connection)


def _readable_rows(source: sqlite3.Connection, table: str, columns: str) -> Iterator[list[Any]]:
    query = f"SELECT rowid, {columns} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT 1"
    after = unreadable = 0
    while unreadable < _MAX_UNREADABLE_RUN:
        try:
            row = source.execute(query, (after,)).fetchone()
        except sqlite3.DatabaseError:
            after, unreadable = after + 1, unreadable + 1
            continue
        if row is None:
            return
        if row[0] > after:
            yield list(row[1:])
            after, unreadable = row[0], 0
        else:  # a zeroed row
            after, unreadable = after + 1, unreadable + 1


def _highest_number(path: Path) -> int:
    with suppress(sqlite3.Error), _tolerant(path) as source:
        return int(source.execute("SELECT max(seq) FROM sqlite_sequence").fetchone()[0] or 0)
    return 0


def _copy_verified(backup: Path, draft: Path) -> None:
    if not backup.is_file() or not backup.stat().st_size:  # opening it would make it a database
        raise InputError(f"Nothing was restored from {backup}. It holds no records.")
    with Records(backup) as source:
        if source.database.is_damaged():
            raise InputError(f"Nothing was restored from {backup}. It is damaged, or is no backup.")
        found = chain.verify(source)
        if found.problems or not found.records:
            problem = found.problems[0] if found.problems else "It holds no records."
            raise InputError(f"Nothing was restored from {backup}. {problem}")
        back_up(source, draft, with_pins=True)


def _move_aside(path: Path) -> Path | None:
    if not path.exists():
        for stray in sidecars(path):  # SQLite would apply an old log to the new file
            stray.unlink(missing_ok=True)
        return None
    aside = path.with_stem(f"{path.stem}-replaced-{datetime.now():%Y%m%d-%H%M%S-%f}")
    for old, new in zip((path, *sidecars(path)), (aside, *sidecars(aside)), strict=True):
        with suppress(FileNotFoundError):
            shutil.move(old, new)
    return aside
