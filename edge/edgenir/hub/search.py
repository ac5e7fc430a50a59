"""Finds the stations' records."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sql

from edgenir.hub.database import Database, storable
from edgenir.hub.schema import IS_ANALYSED, IS_CHECK, axes, chains, records
from edgenir.records.record import CHECK, UNLISTED_KINDS, Axis, Record, Row, from_row
from edgenir.records.selection import MAX_WORDS, stored_time
from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import plain_name
from edgenir_devices.readers.references import scan_names
from edgenir_devices.spectra import Reason

_BATCH = 500
_ORDER = (records.c.time, records.c.chain, records.c.number)


class Search(NamedTuple):
    """Which records are wanted. Every condition that is given must hold.

    Each of `words` must occur in the station, place, sample, model, operator, note, instrument,
    kind or outcome. `analysed` says whether the record has a laboratory value.
    """

    station: str | None = None
    number: int | None = None
    kind: str | None = None
    model: str | None = None
    model_checksum: str | None = None
    instrument: str | None = None
    outcome: str | None = None
    simulated: bool | None = None
    analysed: bool | None = None
    since: str | None = None
    until: str | None = None
    words: str | None = None

    def where(self) -> list[sql.ColumnElement[bool]]:
        conditions: list[sql.ColumnElement[bool]] = [records.c.listed]
        conditions += [
            records.c[name] == (storable(value) if isinstance(value, str) else value)
            for name, value in self._asdict().items()
            if value is not None and name in records.c and name != "words"
        ]
        if self.station is not None:
            chain = sql.select(chains.c.id).where(chains.c.label == storable(self.station))
            conditions.append(records.c.chain == chain.correlate(None).scalar_subquery())
        if self.kind is None:
            conditions.append(records.c.kind.not_in(list(map(str, UNLISTED_KINDS))))
        if self.kind == CHECK:
            conditions.append(IS_CHECK)
        if self.analysed is not None:
            conditions.append(IS_ANALYSED if self.analysed else ~IS_ANALYSED)
        if self.since:
            conditions.append(records.c.time >= stored_time(self.since, end=False))
        if self.until:
            conditions.append(records.c.time < stored_time(self.until, end=True))
        words = storable(self.words or "").casefold().split()
        if len(words) > MAX_WORDS:
            raise InputError(f"A search takes up to {MAX_WORDS} words, not {len(words)}.")
        return conditions + [
            records.c.words.contains(word, autoescape=True)
            | records.c.outcome.contains(word, autoescape=True)
            for word in words
        ]


class Found(NamedTuple):
    """A record, and where it was made."""

    station: str
    place: str
    record: Record

    def to_dict(self, spectra: bool = False) -> dict[str, Any]:
        return {**self.record.to_dict(spectra), "station": self.station, "place": self.place}


def latest(
    database: Database, search: Search, count: int = 50, offset: int = 0, spectra: bool = False
) -> list[Found]:
    """Return up to `count` records, newest first, after skipping `offset`."""
    order = _ORDER if search.station is None else (records.c.number,)
    query = select_records(spectra).where(*search.where()).order_by(*map(sql.desc, order))
    return [decode(row) for row in database.rows(query.limit(count).offset(offset))]


def select(database: Database, search: Search, spectra: bool = False) -> Iterator[Found]:
    """Yield the records, oldest first, in batches, so that a slow reader holds up no one."""
    query = select_records(spectra).where(*search.where()).order_by(*_ORDER).limit(_BATCH)
    batch = database.rows(query)
    while batch:
        yield from map(decode, batch)
        last = batch[-1].time, batch[-1].chain, batch[-1].number
        batch = database.rows(query.where(sql.tuple_(*_ORDER) > last))


def select_records(spectra: bool = False) -> sql.Select[Any]:
    """Return the query whose rows `decode` reads."""
    own = records.c["time", "chain", "number", "cells", "hash", "laboratory", "incidents"]
    query: sql.Select[Any] = sql.select(*own, chains.c.label, chains.c.place)
    query = query.join_from(records, chains, chains.c.id == records.c.chain)
    if spectra:
        query = query.add_columns(records.c.spectra, *axes.c["unit", "signal", "points"])
        query = query.outerjoin(axes, axes.c.digest == records.c.axis)
    return query


def stored_row(row: Any) -> tuple[Row, Axis | None]:
    """Return a row of `select_records` in the form in which its station stores it."""
    has_axis = getattr(row, "points", None) is not None
    cells = Row._make([*orjson.loads(row.cells), getattr(row, "spectra", None)])
    return cells, Axis(row.unit, row.signal, row.points) if has_axis else None


def decode(row: Any) -> Found:
    record = from_row(*stored_row(row), tuple(Reason(**each) for each in row.incidents or ()))
    return Found(
        row.label, row.place, record._replace(hash=row.hash, laboratory=row.laboratory or {})
    )


def sample_key(sample: str) -> str:
    """Return a form of a name that all its spellings share. Other names may share it too."""
    typed = min(scan_names(sample), key=len).strip().removesuffix(".0")
    return plain_name(typed).lstrip("0")[:100]
