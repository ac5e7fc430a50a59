"""How each model agrees with the laboratory on each instrument, and the alarms that follow."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sql

from edgenir.hub.database import Database, storable
from edgenir.hub.schema import IS_ANALYSED, agreements, chains, records
from edgenir.hub.search import decode, select_records
from edgenir.quality import performance
from edgenir.quality.hub_alarms import MAX_SENT, HubAlarm
from edgenir.quality.model_status import MAX_ANALYSED
from edgenir.records import Record

_MAX_READ = 5 * MAX_ANALYSED  # of a station's latest analysed scans, over all its products

_later, _later_chain = agreements.alias(), chains.alias()
# A chain has been silent since a later one began, whose figures include its values.
_IS_CONTINUED = sql.exists().where(
    _later_chain.c.station == chains.c.station,
    _later_chain.c.id > chains.c.id,
    _later_chain.c.first_contact >= chains.c.last_contact,
    _later.c.chain == _later_chain.c.id,
    *(_later.c[name] == agreements.c[name] for name in HubAlarm._fields),
)
_ALARMS = (
    sql.select(*agreements.c[HubAlarm._fields])
    .join_from(agreements, chains, chains.c.id == agreements.c.chain)
    .where(agreements.c.alarm, ~_IS_CONTINUED)
)
_STATION_ALARMS = (
    _ALARMS.where(chains.c.station == sql.bindparam("station"))
    .order_by(agreements.c.current.desc(), chains.c.id.desc())
    .limit(MAX_SENT)
)


class Bias(NamedTuple):
    """How one model file agrees with the laboratory on one instrument.

    `bias` is the median of model minus laboratory. `alarm` says that the intervals no longer hold,
    and `current` that this file gave the product's latest analysed scan on the instrument.
    """

    station: str
    instrument: str
    model: str
    model_checksum: str
    target: str
    unit: str
    simulated: bool
    samples: int
    missed: int
    bias: float | None
    alarm: bool
    current: bool


def biases(database: Database, station: str | None = None, current: bool = True) -> list[Bias]:
    """Return the bias of each instrument. Without `current`, that under earlier models too."""
    query = sql.select(chains.c.label, *agreements.c[Bias._fields[1:]])
    query = query.join_from(agreements, chains, chains.c.id == agreements.c.chain)
    if station is not None:
        query = query.where(chains.c.label == storable(station))
    if current:
        query = query.where(agreements.c.current)
    return [Bias(*row) for row in database.rows(query.order_by(*query.selected_columns[:5]))]


def alarms(connection: sql.Connection, station: str) -> tuple[HubAlarm, ...]:
    """Return a station's alarms, from all its chains, so that a new card is told of them too."""
    rows = connection.execute(_STATION_ALARMS, {"station": station})
    return tuple(dict.fromkeys(HubAlarm(*row) for row in rows))


def fleet_alarms(database: Database) -> set[tuple[str, HubAlarm]]:
    """Return every alarm, with its station's name."""
    rows = database.rows(_ALARMS.add_columns(chains.c.station))
    return {(station, HubAlarm(*cells)) for *cells, station in rows}


def renew_biases(connection: sql.Connection, changed: Collection[int]) -> None:
    """Work out again the figures of the chains with new values, and of their stations' later ones.

    A station's history goes on through a restore or a new card, so a chain's values are followed
    by those that its earlier chains have for the same model and instrument.
    """
    names = sql.select(chains.c.station).where(chains.c.id.in_(changed)).correlate(None)
    query = sql.select(chains.c.id, chains.c.station).where(chains.c.station.in_(names))
    histories: dict[str, list[int]] = defaultdict(list)
    for chain, station in connection.execute(query.order_by(chains.c.id)).all():
        histories[station].append(chain)
        if any(each in changed for each in histories[station]):
            _renew_chain(connection, chain, histories[station])


def _renew_chain(connection: sql.Connection, chain: int, history: Sequence[int]) -> None:
    query = select_records().where(records.c.chain.in_(history), IS_ANALYSED)
    query = query.where(records.c.kind == "scan")
    query = query.order_by(records.c.chain.desc(), records.c.number.desc()).limit(_MAX_READ)
    groups: dict[tuple[str, bool, str, str], list[Record]] = defaultdict(list)
    for row in connection.execute(query):
        scan = decode(row).record
        key = scan.instrument or scan.device, scan.simulated, scan.model, scan.model_checksum
        if row.chain == chain or key in groups:
            groups[key].append(scan)
    connection.execute(agreements.delete().where(agreements.c.chain == chain))
    newest: dict[object, str] = {}
    for (instrument, simulated, model, checksum), scans in groups.items():
        current = newest.setdefault((instrument, simulated, model), checksum) == checksum
        for target, samples, missed, bias, alarm in performance.agreements(scans[:MAX_ANALYSED]):
            unit = scans[0].predictions.get(target, {}).get("unit") or ""
            texts = map(storable, (instrument, model, checksum, target, str(unit)))
            cells = (chain, *texts, simulated, samples, missed, bias, bool(alarm), current)
            connection.execute(agreements.insert().values(cells))
