"""The stations' records as lines of CSV, made one at a time so that memory stays flat."""

from collections.abc import Iterator

import sqlalchemy as sql

from edgenir.hub.database import Database
from edgenir.hub.schema import headers
from edgenir.hub.search import Search, latest, select
from edgenir.quality.performance import reference_values
from edgenir.records import export
from edgenir.records.record import SCAN, Axis, Record
from edgenir_devices.errors import InputError

OWN_COLUMNS = ("station", "place", *export.OWN_COLUMNS)


def csv_lines(database: Database, search: Search) -> Iterator[str]:
    """Yield a header, then a row for each record. It can be filled in and attached."""
    search.where()  # a bad date is refused before the first line
    targets = dict.fromkeys(header_names(database, "target"), export.ADULTERANT_PARTS)
    predicted = [f"{export.PREDICTED}{name}{part}" for name in targets for part in targets[name]]
    analyses = header_names(database, "analysis")
    yield export.csv_line([*OWN_COLUMNS, *predicted, *analyses]) + "\n"
    for station, place, record in select(database, search, spectra=True):
        cells = [station, place, *export.own_cells(record)]
        cells += [*export.predicted_cells(record, targets), *map(record.laboratory.get, analyses)]
        yield export.csv_line(cells) + "\n"


def update_lines(database: Database, search: Search) -> Iterator[str]:
    """Yield the table that `edgenir update` takes: each sound scan that has a laboratory value.

    Raises InputError before the first line if the scans cannot share one table.
    """
    search = search._replace(kind=SCAN, analysed=True)
    if search.simulated is None and latest(database, search._replace(simulated=False), 1):
        search = search._replace(simulated=False)
    axis, targets = _axis_and_targets(database, search)
    own = ("station", "record", "time", "sample_id", "instrument", "simulated")
    yield export.csv_line([*own, *targets, *export.point_headers(axis)]) + "\n"
    for station, _, record in select(database, search, spectra=True):
        scans, values = record.scans, _references(record)
        if not (scans and values and Axis.of(scans) == axis):
            continue
        # Stations number their samples alike, and scans of one name are taken for repeats.
        cells = [station, record.number, record.time, f"{station}/{record.sample or record.number}"]
        cells += [record.instrument, "yes" if record.simulated else "no"]
        start = export.csv_line([*cells, *map(values.get, targets)])
        for row, scan in enumerate(scans.values):
            if row not in scans.faults:
                yield f"{start},{','.join(map(repr, scan.tolist()))}\n"


def header_names(database: Database, kind: str) -> list[str]:
    query = sql.select(headers.c.name).where(headers.c.kind == kind).order_by(headers.c.name)
    return [name for (name,) in database.rows(query)]


def _axis_and_targets(database: Database, search: Search) -> tuple[Axis, list[str]]:
    found: dict[tuple[str, Axis], str] = {}
    targets: dict[str, float] = {}
    for station, _, record in select(database, search, spectra=True):
        if record.scans and (values := _references(record)):
            found[record.model, Axis.of(record.scans)] = station
            targets |= values
    if not found:
        raise InputError("None of these scans has a spectrum, and a laboratory value of a target.")
    if len(products := sorted({model for model, _ in found})) > 1:
        raise InputError(f"These scans are of {', '.join(products)}. Choose one product.")
    if len(found) > 1:
        raise InputError(
            f"A table has one axis, and these scans have {len(found)}, such as those from "
            f"{' and '.join(list(found.values())[:2])}. Export one station or instrument at a time."
        )
    return next(iter(found))[1], list(targets)


def _references(record: Record) -> dict[str, float]:
    """Return the laboratory's value of each target, however its station headed the column."""
    return {target: value for target, _, value in reference_values(record)}
