"""Attaches the laboratory's values to the stations' scans."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import sqlalchemy as sql

from edgenir.hub import schema
from edgenir.hub.audit import append_action
from edgenir.hub.bias import renew_biases
from edgenir.hub.database import Database, storable, upsert
from edgenir.hub.export import OWN_COLUMNS, header_names
from edgenir.hub.schema import chains, records
from edgenir.hub.search import Search, decode, sample_key, select_records, stored_row
from edgenir.records import LABORATORY, SCAN, Record, Records, Selection, laboratory
from edgenir.records.laboratory import Attached
from edgenir.records.store import INSERT
from edgenir_devices.errors import InputError
from edgenir_devices.readers import find_column
from edgenir_devices.readers.cells import SAMPLE_NAMES
from edgenir_devices.readers.references import match_rows, scan_names

MAX_ROWS = 10_000
MAX_CANDIDATES = 50_000


def attach(
    database: Database,
    table: Mapping[str, Sequence[str]],
    person: str,
    within: Search | None = None,
) -> Attached:
    """Attach a table from `read_table` to the scans that it names, by a station's own rules.

    A `station` column is needed where several stations have the same sample name or record number.
    On an error nothing is attached.
    """
    candidates = _candidates(database, table, (within or Search())._replace(kind=SCAN))
    known = header_names(database, "analysis")
    values: dict[tuple[int, int], Mapping[str, str]] = {}
    reports, matched = [], set()
    for chain, (rows, scans) in candidates.items():
        part = {name: [cells[row] for row in rows] for name, cells in table.items()}
        try:
            report, entries = _attach_as_station(part, scans, known)
        except InputError as error:
            raise InputError(f"At {scans[0].label}: {error}") from error
        reports.append(report)
        matched.update(rows)
        values |= {(chain, number): given for number, given in entries.items()}
    with database.write() as connection:
        add_values(connection, values)
        if values:
            labels = {chain: scans[0].label for chain, (_, scans) in candidates.items()}
            listed = [[labels[chain], number, given] for (chain, number), given in values.items()]
            text = f"Attached laboratory values to {len(values)} of the records."
            append_action(connection, person, "laboratory", text, values=listed)
    names = table[_key_column(table)]
    return Attached(
        sum(each.records for each in reports),
        list(dict.fromkeys(name for each in reports for name in each.analyses)),
        [names[row] for row in _rows_with_values(table) if row not in matched],
        list(dict.fromkeys(pair for each in reports for pair in each.lookalikes)),
    )


def add_values(
    connection: sql.Connection, values: Mapping[tuple[int, int], Mapping[str, str]]
) -> None:
    """Add values to the records with these chains and numbers, and renew their biases."""
    for (chain, number), given in values.items():
        this = (records.c.chain == chain) & (records.c.number == number)
        earlier = connection.scalar(sql.select(records.c.laboratory).where(this)) or {}
        if earlier.keys() - given:  # the station and the hub may head one analysis differently
            scan = decode(connection.execute(select_records().where(this)).one()).record
            given = laboratory.as_corrections(scan, given)
        connection.execute(records.update().where(this).values(laboratory={**earlier, **given}))
    add_headers(connection, "analysis", {name for given in values.values() for name in given})
    renew_biases(connection, {chain for chain, _ in values})


def add_headers(connection: sql.Connection, kind: str, names: Iterable[str]) -> None:
    """Remember the names of targets or analyses, which head the columns of an export."""
    if rows := [{"kind": kind, "name": storable(name)[:200]} for name in names]:
        connection.execute(upsert(connection, schema.headers).on_conflict_do_nothing(), rows)


def _key_column(table: Mapping[str, Sequence[str]]) -> str:
    if key := find_column(table, "record", *SAMPLE_NAMES):
        return key
    raise InputError(
        f"The table needs a column named sample_id or record. It has: {', '.join(table)}."
    )


def _rows_with_values(table: Mapping[str, Sequence[str]]) -> list[int]:
    own = (_key_column(table), *OWN_COLUMNS, *SAMPLE_NAMES)
    columns = laboratory.analysis_columns(table, own).values()
    return [row for row, cells in enumerate(zip(*columns, strict=True)) if any(cells)]


def _candidates(
    database: Database, table: Mapping[str, Sequence[str]], within: Search
) -> dict[int, tuple[list[int], list[Any]]]:
    """Return, for each chain, the table's rows that are its own, and the scans that they name."""
    key, station_column = _key_column(table), find_column(table, "station")
    if len(table[key]) > MAX_ROWS:
        raise InputError(f"A table has up to {MAX_ROWS} rows, and this has {len(table[key])}.")
    wanted, by_record = _rows_with_values(table), find_column([key], "record")
    names = [table[key][row].strip() for row in wanted]
    stations = [table[station_column][row].strip() if station_column else "" for row in wanted]
    condition: sql.ColumnElement[bool]
    if by_record:
        numbers = {int(name) for name in names if name.isdecimal() and len(name) < 19}
        condition = records.c.number.in_(numbers) & records.c.chain.in_(sql.select(chains.c.id))
    else:
        condition = records.c.sample_key.in_({sample_key(name) for name in names})
    query = select_records().where(condition, *within.where()).limit(MAX_CANDIDATES + 1)
    if all(stations):
        query = query.where(
            sql.func.lower(chains.c.label).in_({storable(s).lower() for s in stations})
        )
    if len(scans := database.rows(query)) > MAX_CANDIDATES:
        raise InputError("Too many scans have these names. Choose a station or a period.")

    owners: dict[int, Any] = {}
    found: dict[int, tuple[list[int], list[Any]]] = defaultdict(lambda: ([], []))
    known_as = [
        {str(s.number)} if by_record else scan_names(stored_row(s)[0].sample) for s in scans
    ]
    for scan, matches in zip(scans, match_rows(names, known_as), strict=True):
        rows = [at for at in matches if stations[at].casefold() in ("", scan.label.casefold())]
        for at in rows:
            if owners.setdefault(at, scan).chain != scan.chain:
                raise InputError(
                    f"{names[at]!r} is at both {owners[at].label} and {scan.label}. "
                    "Give the table a column named station."
                )
        if rows:
            found[scan.chain][1].append(scan)
    for at, scan in sorted(owners.items()):
        found[scan.chain][0].append(wanted[at])
    if not found:
        tried = f"for {names[0]!r} or any other row" if names else "to attach to"
        raise InputError(f"No scan was found {tried}. Its station may have yet to send it.")
    return found


def _attach_as_station(
    table: Mapping[str, Sequence[str]], scans: Sequence[Any], known: Sequence[str]
) -> tuple[Attached, dict[int, Mapping[str, str]]]:
    """Attach within a scratch copy of the scans, and return each one's new values."""
    with TemporaryDirectory() as folder, Records(Path(folder) / "scratch.sqlite") as copy:
        with copy.database.transaction():
            for scan in scans:
                copy.database.rows(INSERT, *stored_row(scan)[0]._replace(axis=None), scan.hash)
            copy.add(Record(LABORATORY, about=0).with_details(laboratory=dict.fromkeys(known, "")))
            for scan in scans:
                if scan.laboratory:
                    entry = Record(LABORATORY, about=scan.number)
                    copy.add(entry.with_details(laboratory=scan.laboratory))
        new = Selection(kind=LABORATORY, after=copy.last_number())
        report = laboratory.attach(copy, table, exported=("station", "place"))
        return report, {each.about or 0: each.details["laboratory"] for each in copy.select(new)}
