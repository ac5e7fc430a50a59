"""Adding records, and finding them again."""

import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import orjson

from edgenir.records.database import Database, RecordsError
from edgenir.records.record import (
    COLUMNS,
    Axis,
    Record,
    Row,
    digest,
    from_row,
    timestamp,
    to_row,
)
from edgenir.records.selection import Selection
from edgenir_devices.errors import InputError
from edgenir_devices.storage import atomic_path, home_folder

EVERYTHING = Selection()

_INSERT = f"INSERT INTO records ({COLUMNS}, hash) VALUES ({'?, ' * len(Row._fields)}?)"
_HAS_LABORATORY = "EXISTS (SELECT 1 FROM records AS entry WHERE entry.about = records.number)"
_BATCH = 200


class Records:
    """The records at `path`, or in the data folder. Any number of processes may share them."""

    def __init__(self, path: Path | None = None) -> None:
        self.database = Database(path or home_folder() / "records.sqlite")
        self.axis = lru_cache(maxsize=16)(self._read_axis)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def last_number(self) -> int:
        """The highest number ever given."""
        return int(self.database.rows("SELECT coalesce(max(seq), 0) FROM sqlite_sequence")[0][0])

    def add(self, record: Record) -> Record:
        """The record with its number, id, time and hash. It is on the disk when this returns."""
        with self.database.transaction():
            record = record._replace(
                number=self.last_number() + 1,
                id=str(uuid.uuid4()),
                time=timestamp(datetime.now(UTC)),
            )
            row = to_row(record)
            previous = self.database.rows("SELECT hash FROM records ORDER BY number DESC LIMIT 1")
            link = digest([previous[0][0] if previous else "", *row])
            if record.scans:
                axis = Axis.of(record.scans)
                self.database.rows("INSERT OR IGNORE INTO axes VALUES (?,?,?,?)", row.axis, *axis)
            self.database.rows(_INSERT, *row, link)
        return record._replace(hash=link)

    def get(self, number: int) -> Record:
        for record in self.latest(Selection(number=number), 1):
            return record
        raise InputError(f"There is no scan or check with the record number {number}.")

    def latest(self, selection: Selection = EVERYTHING, count: int = 20) -> list[Record]:
        """The newest first."""
        return self._page(selection, "DESC", count)

    def select(
        self, selection: Selection = EVERYTHING, newest_first: bool = False
    ) -> Iterator[Record]:
        """Those that exist now, a batch at a time, so that a slow reader holds up no one."""
        selection = self.frozen(selection)
        while batch := self._page(selection, "DESC" if newest_first else "ASC", _BATCH):
            yield from batch
            if newest_first:
                selection = selection._replace(before=batch[-1].number)
            else:
                selection = selection._replace(after=batch[-1].number)

    def frozen(self, selection: Selection) -> Selection:
        """The same selection, closed to later records, and by number wherever it gives times."""
        selection = selection._replace(before=selection.before or self.last_number() + 1)
        if selection.since or selection.until:  # or every batch would search the whole period
            where, parameters = selection.where()
            query = f"SELECT min(number) - 1, max(number) + 1 FROM records WHERE {where}"
            after, before = self.database.rows(query, *parameters)[0]
            return selection._replace(after=after or 0, before=before or 1)
        return selection

    def back_up(self, path: Path) -> None:
        """A whole and consistent copy, even while others write."""
        if not self.last_number():  # most likely another user's data folder, or a lost file
            raise InputError(f"There are no records in {self.database.path} to back up.")
        if path.exists():
            raise InputError(f"{path} exists already. Give each backup a new name.")
        with atomic_path(path) as draft, self.database.connection() as source:
            try:
                with closing(sqlite3.connect(draft)) as copy:
                    source.backup(copy)
            except sqlite3.Error as error:
                raise RecordsError(f"Cannot write the backup {path}: {error}.") from error

    def delivered(self, destination: str) -> int:
        """The number of the last record that `destination` is known to have."""
        query = "SELECT coalesce(max(number), 0) FROM deliveries WHERE destination = ?"
        return int(self.database.rows(query, destination)[0][0])

    def mark_delivered(self, destination: str, number: int) -> None:
        self.database.rows("REPLACE INTO deliveries VALUES (?, ?)", destination, number)

    def _page(self, selection: Selection, order: str, count: int) -> list[Record]:
        where, parameters = selection.where()
        query = (
            f"SELECT {COLUMNS}, hash, {_HAS_LABORATORY} FROM records WHERE {where} "
            f"ORDER BY number {order} LIMIT ?"
        )
        return [self._decoded(*cells) for cells in self.database.rows(query, *parameters, count)]

    def _decoded(self, *cells: Any) -> Record:
        row, (link, has_laboratory) = Row(*cells[:-2]), cells[-2:]
        try:
            record = from_row(row, self.axis(row.axis) if row.axis else None)
            laboratory = self._laboratory(row.number) if has_laboratory else {}
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise RecordsError(
                f"Record {row.number} is damaged or edited. Run `edgenir records verify`."
            ) from error
        return record._replace(hash=link, laboratory=laboratory)

    def _laboratory(self, number: int) -> dict[str, str]:
        """A later entry corrects an earlier one."""
        values: dict[str, str] = {}
        query = "SELECT details FROM records WHERE about = ? ORDER BY number"
        for (details,) in self.database.rows(query, number):
            values |= orjson.loads(details)["laboratory"]
        return values

    def _read_axis(self, name: str) -> Axis:
        query = "SELECT unit, signal, points FROM axes WHERE digest = ?"
        return Axis(*self.database.rows(query, name)[0])
