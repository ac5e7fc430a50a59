"""Stores what the stations send, verifies each chain as it grows, and keeps the running totals."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import orjson
import sqlalchemy as sql

from edgenir.fleet.protocol import Acknowledgement, Batch, Entry, Status, encode
from edgenir.hub import laboratory, schema
from edgenir.hub.database import now, storable, upsert
from edgenir.hub.findings import FindingKind, add_finding
from edgenir.hub.schema import chains, records, totals
from edgenir.hub.search import decode, sample_key, select_records
from edgenir.inference.decision import Outcome
from edgenir.records.record import Axis, Kind, Record, digest, from_row, timestamp
from edgenir_devices.errors import EdgenirError, InputError
from edgenir_devices.spectra import Reason

MAX_CHAINS = 100  # under one station's name

_COUNTED_AS: dict[str, str] = {
    Outcome.FAIL: "failed",
    Outcome.BAD_SCAN: "refused",
    Outcome.OUTLIER: "refused",
    Outcome.INCONCLUSIVE: "inconclusive",
}
_COUNTS = ("scans", "failed", "refused", "inconclusive")
_CHANGED = Reason("record-changed", "This record was changed after it was made.")
_UNREADABLE = (ArithmeticError, AttributeError, EdgenirError, LookupError, TypeError, ValueError)


def store_status(
    connection: sql.Connection, station: str, name: str, status: Status, retained: bool = False
) -> Acknowledgement:
    """Keep a station's status. One that the broker had `retained` counts as no contact."""
    chain = _find_or_add_chain(connection, station, name)
    cells = {"status": orjson.loads(encode(status)), "place": _stored_place(status.place)}
    contact = {} if retained else {"last_contact": now()}
    connection.execute(chains.update().where(chains.c.id == chain.id).values(cells | contact))
    return Acknowledgement(chain.last_number, chain.head)


def store_batch(
    connection: sql.Connection, station: str, name: str, batch: Batch
) -> Acknowledgement:
    """Store a batch if it starts at the chain's head, and return the head.

    A changed or unreadable record is stored too, with a finding, so that it holds up no other.
    """
    chain = _find_or_add_chain(connection, station, name)
    if (batch.after, batch.after_hash) != (chain.last_number, chain.head):
        return Acknowledgement(chain.last_number, chain.head)
    if any(entry.hash != storable(entry.hash) or len(entry.hash) > 200 for entry in batch.entries):
        raise InputError("The batch is malformed: a hash is not one.")
    first_hash = chain.first_hash or batch.entries[0].hash
    axes = _store_axes(connection, batch)
    changed = set(_verify(connection, chain.id, batch))
    copies = _find_copies(connection, chain, first_hash, batch.entries)
    rows, listed = [], []
    for entry in batch.entries:
        number = entry.row.number
        record = _readable_record(entry, axes, number in changed)
        if record is None and number not in changed:
            text = f"Record {number} cannot be read."
            add_finding(connection, chain.id, FindingKind.UNREADABLE, number, text)
        rows.append(_record_columns(chain, batch.place, entry, record, copies.get(number)))
        if record and number not in copies:
            listed.append(record)
    connection.execute(records.insert(), rows)

    scans = [record for record in listed if record.kind == Kind.SCAN]
    _add_to_totals(connection, chain.id, scans, 1)
    laboratory.add_headers(connection, "target", {n for each in listed for n in each.predictions})
    _apply_attached(connection, chain.id, listed)
    last = batch.entries[-1]
    connection.execute(
        chains.update().where(chains.c.id == chain.id),
        {
            "place": _stored_place(batch.place),
            "last_contact": now(),
            "last_record": rows[-1]["time"],
            "first_hash": first_hash,
            "head": last.hash,
            "last_number": last.row.number,
            "records": chain.records + len(rows) - len(copies),
            "scans": chain.scans + len(scans),
        },
    )
    return Acknowledgement(last.row.number, last.hash)


def heads(connection: sql.Connection, station: str) -> dict[str, Acknowledgement]:
    """Return the head of each of a station's chains, by the chain's name."""
    query = sql.select(*chains.c["name", "last_number", "head"]).where(chains.c.station == station)
    return {name: Acknowledgement(*head) for name, *head in connection.execute(query)}


def _find_or_add_chain(connection: sql.Connection, station: str, name: str) -> Any:
    """Return a chain's row. A station's second chain gets a label of its own, and a finding."""
    known = connection.execute(chains.select().where(chains.c.station == station)).all()
    for chain in known:
        if chain.name == name:
            return chain
    if len(known) >= MAX_CHAINS:
        raise InputError(f"{station} has sent {MAX_CHAINS} chains. Give each card its own name.")
    label = f"{station} ({len(known) + 1})" if known else station
    new = chains.insert().values(station=station, name=name, label=label, first_contact=now())
    chain = connection.execute(new.returning(chains)).one()
    if known:
        text = (
            f"Other records have come under the name {station}: from a cloned or new card, a "
            f"restored backup, or a rewritten file. They are kept apart, as {label}."
        )
        add_finding(connection, chain.id, FindingKind.FORK, 0, text)
    return chain


def _stored_place(place: str) -> str:
    return storable(place)[:200]


def _verify(connection: sql.Connection, chain: int, batch: Batch) -> Iterator[int]:
    """Note each gap, restore and changed record, and yield the numbers of the changed ones."""
    last, head = batch.after, batch.after_hash
    for entry in batch.entries:
        number, intact = entry.row.number, entry.follows(head)
        missing = f"Records {last + 1} to {number - 1} are"
        missing = f"Record {last + 1} is" if number == last + 2 else missing
        if intact and entry.row.kind == Kind.RESTORE:
            text = f"A backup was restored at record {number}."
            text += f" {missing} not in it." if number > last + 1 else ""
            add_finding(connection, chain, FindingKind.RESTORE, number, text)
        elif number > last + 1:
            add_finding(connection, chain, FindingKind.GAP, last + 1, f"{missing} missing.")
        elif not intact:
            text = f"Record {number} has been changed."
            add_finding(connection, chain, FindingKind.REWRITE, number, text)
            yield number
        last, head = number, entry.hash


def _find_copies(
    connection: sql.Connection, chain: Any, first_hash: str, entries: Sequence[Entry]
) -> dict[int, int]:
    """Map each record that another chain already has to that chain. Note any that differ."""
    query = sql.select(chains.c.id, chains.c.label).where(chains.c.id != chain.id)
    query = query.where((chains.c.first_hash == first_hash) | (chains.c.station == chain.station))
    if not (related := {each.id: each.label for each in connection.execute(query)}):
        return {}
    sent = {entry.row.number: entry for entry in entries}
    stored = sql.select(*records.c["chain", "number", "hash", "cells"]).order_by(records.c.number)
    stored = stored.where(records.c.chain.in_(related), records.c.copy_of.is_(None))
    copies, rewritten = {}, []
    for other, number, record_hash, cells in connection.execute(
        stored.where(records.c.number.in_(sent))
    ):
        # A rewritten record changes each hash after it, but they are still the same scans.
        if record_hash == sent[number].hash or orjson.loads(cells)[1] == sent[number].row.id:
            copies[number] = other
            if cells != orjson.dumps(sent[number].row[:-1]):
                rewritten.append((number, related[other]))
    for number, label in rewritten:
        text = f"Record {number} has been rewritten. The hub has it as first sent, under {label}."
        add_finding(connection, chain.id, FindingKind.REWRITE, number, text)
    if copies and not chain.last_number and chain.label == chain.station:
        text = f"The first records are those of {related[min(copies.values())]}: a cloned card."
        add_finding(connection, chain.id, FindingKind.FORK, 0, text)
    return copies


def _store_axes(connection: sql.Connection, batch: Batch) -> dict[str, Axis]:
    """Store the axes that match their digests, so that no station can replace another's."""
    axes = {name: axis for name, axis in batch.axes.items() if digest(axis) == name}
    if rows := [{"digest": name, **axis._asdict()} for name, axis in axes.items()]:
        connection.execute(upsert(connection, schema.axes).on_conflict_do_nothing(), rows)
    return axes


def _readable_record(entry: Entry, axes: dict[str, Axis], changed: bool) -> Record | None:
    """Return the record, or None if a list, an export or a bias could not make use of it."""
    row = entry.row
    try:
        axis = axes[row.axis] if row.axis else None
        record = from_row(row, axis, (_CHANGED,) if changed else ())
        texts = [text for reason in (*record.reasons, *record.warnings) for text in reason]
        texts += [result.get("adjustment") or "" for result in record.results]
        texts += record.details.get("laboratory", {}).values()
        "".join(texts)  # raises unless all are text, as `sum` does unless all are numbers
        for each in record.predictions.values():
            bounds = [each.get(part) for part in ("low", "high", "detection_limit")]
            if numbers := [bound for bound in bounds if bound is not None]:
                sum(numbers, each.get("value") or 0)
        return record._replace(time=timestamp(record.local_time))
    except _UNREADABLE:
        return None


def _record_columns(
    chain: Any, place: str, entry: Entry, record: Record | None, copy_of: int | None
) -> dict[str, Any]:
    row = entry.row
    words = (chain.label, place, row.sample, row.model, row.operator, row.note, row.instrument)
    incidents = [reason._asdict() for reason in record.incidents] if record else None
    return {
        "chain": chain.id,
        "number": row.number,
        "time": record.time if record else "",
        "kind": storable(row.kind),
        "outcome": storable(record.outcome if record else row.outcome),
        "model": storable(row.model),
        "model_checksum": storable(row.model_checksum),
        "instrument": storable(row.instrument),
        "sample_key": sample_key(row.sample),
        "words": storable(" ".join((*words, row.kind)).casefold()),
        "axis": storable(row.axis or ""),
        "hash": entry.hash,
        "simulated": bool(row.simulated),
        "listed": record is not None and copy_of is None,
        "copy_of": copy_of,
        "incidents": incidents or None,
        "cells": orjson.dumps(row[:-1]),
        "spectra": row.spectra,
    }


def _add_to_totals(
    connection: sql.Connection, chain: int, scans: Sequence[Record], step: int
) -> None:
    """Add scans to their days' totals, or take them out with a `step` of -1."""
    days: dict[str, Counter[str]] = defaultdict(Counter)
    for scan in scans:
        day = days[scan.time[:10]]
        day["scans"] += step
        day[_COUNTED_AS.get(scan.outcome, "")] += step
    rows = [{"chain": chain, "day": d, **{n: days[d][n] for n in _COUNTS}} for d in days]
    if rows:
        insert = upsert(connection, totals)
        sums = {name: totals.c[name] + insert.excluded[name] for name in _COUNTS}
        keys = ["chain", "day"]
        connection.execute(insert.on_conflict_do_update(index_elements=keys, set_=sums), rows)


def _apply_attached(connection: sql.Connection, chain: int, new: Sequence[Record]) -> None:
    """Carry laboratory values and incidents over to the records that they are about."""
    values: dict[tuple[int, int], dict[str, str]] = defaultdict(dict)
    for entry in new:
        if entry.about is None or not 0 < entry.about < entry.number or entry.incidents:
            continue
        numbered = records.c.number == entry.about
        query = sql.select(records.c.copy_of).where(records.c.chain == chain, numbered)
        owner = connection.scalar(query) or chain
        subject = (records.c.chain == owner) & numbered & records.c.listed
        if entry.kind == Kind.LABORATORY:
            values[owner, entry.about] |= entry.details.get("laboratory", {})
        elif entry.kind == Kind.INCIDENT:
            _add_incident(connection, subject, entry)
    if values:
        laboratory.add_values(connection, values)


def _add_incident(
    connection: sql.Connection, subject: sql.ColumnElement[bool], entry: Record
) -> None:
    if not (row := connection.execute(select_records().where(subject)).first()):
        return
    incidents = [reason._asdict() for reason in (*decode(row).record.incidents, *entry.reasons)]
    connection.execute(records.update().where(subject).values(incidents=incidents))
    before = decode(row).record._replace(time=row.time)
    after = decode(connection.execute(select_records().where(subject)).one()).record
    if after.outcome != before.outcome:
        connection.execute(records.update().where(subject).values(outcome=str(after.outcome)))
        _add_to_totals(connection, row.chain, [before], -1)
        _add_to_totals(connection, row.chain, [before._replace(outcome=after.outcome)], 1)
