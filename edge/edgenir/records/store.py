"""Adding records, and finding them again."""

import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import orjson

from edgenir.identity import Identity
from edgenir.records.database import Database, RecordsError
from edgenir.records.record import (
    COLUMNS,
    LABORATORY,
    Axis,
    Kind,
    Record,
    Row,
    digest,
    from_row,
    timestamp,
    to_row,
)
from edgenir.records.schema import CLOCK_BEHIND
from edgenir.records.selection import Selection
from edgenir_devices.errors import InputError
from edgenir_devices.spectra import Reason
from edgenir_devices.storage import home_folder, write_atomically

EVERYTHING = Selection()
INSERT = f"INSERT INTO records ({COLUMNS}, hash) VALUES ({'?, ' * len(Row._fields)}?)"
#: A smaller step back is a clock being corrected.
CLOCK_TOLERANCE = timedelta(minutes=2)

_HAS_ENTRIES = "EXISTS (SELECT 1 FROM records AS entry WHERE entry.about = records.number)"
_BATCH = 200
_SAME_SHIFT = timedelta(hours=12)


def default_path() -> Path:
    return home_folder() / "records.sqlite"


class HighWaterMark:
    """The highest record number, kept beside the records so that an older copy is noticed."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def read(self) -> int:
        try:
            with self._path.open("rb", buffering=0) as mark:
                return int(mark.read(32))
        except (OSError, ValueError):
            return 0

    def raise_to(self, number: int) -> None:
        """Overwrite it with no flush, since a mark that lags after a power cut is harmless."""
        if number <= self.read():
            return
        with suppress(OSError):
            file = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600)
            with os.fdopen(file, "wb", buffering=0) as mark:
                mark.write(b"%18d\n" % number)


class Records:
    """The records at `path`, or in the data folder. Any number of processes may share them."""

    def __init__(self, path: Path | None = None) -> None:
        path = path or default_path()
        self.database = Database(path)
        self.database.on_commit = lambda: self.high_water.raise_to(self.last_number())
        self.high_water = HighWaterMark(path.with_name(f"last-number-of-{path.stem}.txt"))
        self.models_folder = path.with_name("models")
        self.axis = lru_cache(maxsize=16)(self._read_axis)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def last_number(self) -> int:
        """Return the highest number that this file has given."""
        return int(self.database.rows("SELECT coalesce(max(seq), 0) FROM sqlite_sequence")[0][0])

    def last_ids(self, *kinds: Kind) -> tuple[str | None, ...]:
        """Return the id of the latest record of each kind, as a key for caches."""
        latest = "(SELECT id FROM records WHERE kind = ? ORDER BY number DESC LIMIT 1)"
        return tuple(self.database.rows(f"SELECT {', '.join([latest] * len(kinds))}", *kinds)[0])

    def lost_until(self) -> int | None:
        """Return the highest number given, if an older copy has just taken the file's place."""
        highest = self.high_water.read()  # first, since another process may add a record now
        return highest if highest > self.last_number() else None

    def next_number(self) -> int:
        """Return the number that the next scan will get."""
        lost_until = self.lost_until()
        return lost_until + 2 if lost_until else self.last_number() + 1  # after the restore's own

    def add(self, record: Record) -> Record:
        """Store a record, and return it with its number, id, time and hash, once on the disk."""
        with self.database.transaction():
            if lost_until := self.lost_until():
                self.note_restore(lost_until)
            return self._append(record, self.last_number() + 1)

    def keep_model(self, checksum: str, content: bytes) -> None:
        """Keep a copy of a model that a record will cite, in `models` beside the records."""
        path = self.models_folder / f"{checksum}.enir"
        try:
            if not path.exists():
                self.models_folder.mkdir(0o700, exist_ok=True)
                write_atomically(path, content)
        except (InputError, OSError) as error:
            raise RecordsError(f"Nothing was recorded. {error}") from error

    def add_incident(self, record: Record, reason: Reason) -> Record:
        """Store what went wrong after `record` was stored, and return that record with it."""
        entry = Record(Kind.INCIDENT, record.sample, record.operator, simulated=record.simulated)
        self.add(entry._replace(about=record.number).with_details(reasons=[reason._asdict()]))
        return self.get(record.number)

    def note_restore(self, highest: int, operator: str = "", salvaged: bool = False) -> Record:
        """Store that this file is an older copy of one that had given numbers up to `highest`."""
        with self.database.transaction():
            last = self.last_number()
            lost = f", without {numbered(last + 1, highest)}" if highest > last else ""
            copy = "the sound part of a damaged file" if salvaged else "an older copy"
            text = f"The records were replaced by {copy}{lost}. Verdicts wait for a check."
            record = Record(Kind.RESTORE, operator=operator).with_details(
                restored_until=last,
                salvaged=salvaged,
                reasons=[Reason("records-restored", text)._asdict()],
            )
            return self._append(record, max(highest, last) + 1)

    def find(self, number: int) -> Record | None:
        """Return the entry of any kind with this number, or None."""
        return next(iter(self.query("number = ?", [number])), None)

    def get(self, number: int) -> Record:
        """Return the scan or check with this number. Raises InputError if there is none."""
        for record in self.latest(Selection(number=number), 1):
            return record
        raise InputError(f"There is no scan or check with the record number {number}.")

    def latest(
        self, selection: Selection = EVERYTHING, count: int = 20, offset: int = 0
    ) -> list[Record]:
        """Return up to `count` records, newest first, after skipping `offset`."""
        return self.query(*selection.where(), count=count, offset=offset)

    def count(self, selection: Selection = EVERYTHING) -> int:
        where, parameters = selection.where()
        query = f"SELECT count(*) FROM records WHERE {where}"
        return int(self.database.rows(query, *parameters)[0][0])

    def days(self, count: int = 60, before: str | None = None) -> list[str]:
        """Return the latest local days that have records, as ISO dates, newest first."""
        query = "SELECT date(max(time), 'localtime') FROM records WHERE time < ? AND kind != ?"
        days: list[str] = []
        while len(days) < count:
            end = timestamp(datetime.fromisoformat(before)) if before else "9999"
            if not (before := self.database.rows(query, end, Kind.AUDIT)[0][0]):
                break
            days.append(before)
        return days

    def select(
        self, selection: Selection = EVERYTHING, newest_first: bool = False
    ) -> Iterator[Record]:
        """Yield the records that exist now, in batches, so that a slow reader holds up no one."""
        selection = self.frozen(selection)
        while batch := self.query(*selection.where(), count=_BATCH, newest_first=newest_first):
            yield from batch
            if newest_first:
                selection = selection._replace(before=batch[-1].number)
            else:
                selection = selection._replace(after=batch[-1].number)

    def frozen(self, selection: Selection) -> Selection:
        """Return the selection closed to later records, with its times narrowed to numbers."""
        selection = selection._replace(before=selection.before or self.last_number() + 1)
        if selection.since or selection.until:  # or every batch would search the whole period
            where, parameters = selection.where()
            query = f"SELECT min(number) - 1, max(number) + 1 FROM records WHERE {where}"
            after, before = self.database.rows(query, *parameters)[0]
            return selection._replace(after=after or 0, before=before or 1)
        return selection

    def delivered(self, destination: str) -> int:
        """Return the number of the last record that `destination` is known to have."""
        query = "SELECT coalesce(max(number), 0) FROM deliveries WHERE destination = ?"
        return int(self.database.rows(query, destination)[0][0])

    def mark_delivered(self, destination: str, number: int) -> None:
        with self.database.transaction():
            self.database.rows("REPLACE INTO deliveries VALUES (?, ?)", destination, number)

    def query(
        self,
        where: str,
        parameters: Sequence[object],
        count: int = 1,
        offset: int = 0,
        newest_first: bool = True,
    ) -> list[Record]:
        """Return the records that meet an SQL condition."""
        query = (
            f"SELECT {COLUMNS}, hash, {_HAS_ENTRIES} FROM records WHERE {where} "
            f"ORDER BY number {'DESC' if newest_first else 'ASC'} LIMIT ? OFFSET ?"
        )
        rows = self.database.rows(query, *parameters, count, offset)
        return [self._decoded(*cells) for cells in rows]

    def _append(self, record: Record, number: int) -> Record:
        now = datetime.now(UTC)
        query = f"SELECT hash, time, {CLOCK_BEHIND} FROM records ORDER BY number DESC LIMIT 1"
        head, *times = next(iter(self.database.rows(query)), ("", None, None))
        if later_time := _time_ahead_of(now, *times):
            record = record.with_details(clock_behind=later_time)
        with suppress(InputError):  # the link to the hub reports a damaged identity
            if identity := Identity.load():
                record = record.with_details(station=identity.station, place=identity.place)
        record = record._replace(number=number, id=str(uuid.uuid4()), time=timestamp(now))
        row = to_row(record)
        link = digest([head, *row])
        if record.scans:
            axis = Axis.of(record.scans)
            self.database.rows("INSERT OR IGNORE INTO axes VALUES (?,?,?,?)", row.axis, *axis)
        self.database.rows(INSERT, *row, link)
        return record._replace(hash=link)

    def _decoded(self, *cells: Any) -> Record:
        row, (link, has_entries) = Row(*cells[:-2]), cells[-2:]
        try:
            laboratory, incidents = self._entries(row.number) if has_entries else ({}, ())
            record = from_row(row, self.axis(row.axis) if row.axis else None, incidents)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise RecordsError(
                f"Record {row.number} is damaged or edited. Run `edgenir records verify`."
            ) from error
        own_values = record.details.get("laboratory", {})
        return record._replace(hash=link, laboratory=laboratory or own_values)

    def _entries(self, number: int) -> tuple[dict[str, str], tuple[Reason, ...]]:
        """Return a record's laboratory values, of which the latest count, and its incidents."""
        values: dict[str, str] = {}
        incidents: list[Reason] = []
        query = "SELECT kind, details FROM records WHERE about = ? ORDER BY number"
        for kind, details in self.database.rows(query, number):
            if kind == LABORATORY:
                values |= orjson.loads(details)["laboratory"]
            elif kind == Kind.INCIDENT:
                incidents += [Reason(**each) for each in orjson.loads(details)["reasons"]]
        return values, tuple(incidents)

    def _read_axis(self, name: str) -> Axis:
        query = "SELECT unit, signal, points FROM axes WHERE digest = ?"
        return Axis(*self.database.rows(query, name)[0])


def numbered(first: int, last: int) -> str:
    """Name a run of records, or the one record, by number."""
    return f"record {first}" if first == last else f"records {first} to {last}"


def _time_ahead_of(now: datetime, last_time: str | None, last_mark: str | None) -> str | None:
    """Return the time of an earlier record that the clock is now behind, if there is one.

    A mark is passed on while work goes on. It then lapses, or one wrong date far in the future
    would mark every record for good.
    """
    if not last_time:
        return None
    if last_mark and last_time > timestamp(now - _SAME_SHIFT):
        last_time = max(last_time, last_mark)
    return last_time if last_time > timestamp(now + CLOCK_TOLERANCE) else None
