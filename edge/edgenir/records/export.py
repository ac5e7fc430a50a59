"""Records as lines of JSON or CSV, made one at a time so that memory stays flat."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from edgenir.formatting.text import csv_cell, escaped_json
from edgenir.records.record import LABORATORY, SCAN, Axis, Record, to_json
from edgenir.records.selection import Selection
from edgenir.records.store import Records
from edgenir_devices.signals import UNKNOWN

PREDICTED = "predicted_"  # so that `train --target fat` can only find the laboratory's value
OWN_COLUMNS = (
    *("record", "time", "kind", "sample_id", "operator", "note", "instrument", "simulated"),
    *("reference_age_s", "model", "model_checksum", "adjustment", "outcome", "reasons", "scans"),
    *("local_time", "warnings"),
)
_PARTS = {"": "value", "_low": "low", "_high": "high", "_unit": "unit", "_verdict": "verdict"}
ADULTERANT_PARTS = {**_PARTS, "_detection_limit": "detection_limit"}

_log = logging.getLogger(__name__)
_text_cell = lru_cache(maxsize=256)(csv_cell)  # most cells repeat from row to row


class Columns(NamedTuple):
    """Further columns of a CSV: their headers, and a function that gives a record's cells."""

    headers: Sequence[str] = ()
    cells: Callable[[Record], Sequence[object]] = lambda _: ()


ExtraColumns: TypeAlias = Callable[[Records, Selection], Columns]


def json_lines(
    records: Records,
    selection: Selection,
    spectra: bool = True,
    to_dict: Callable[[Record, bool], dict[str, Any]] = Record.to_dict,
) -> Iterator[str]:
    """Yield a line of JSON for each record."""
    for record in records.select(selection):
        yield escaped_json(to_json(to_dict(record, spectra)).decode()) + "\n"


def csv_lines(
    records: Records, selection: Selection, spectra: bool = True, extra: ExtraColumns | None = None
) -> Iterator[str]:
    """Yield a header, then a row for each record or, with spectra, for each of its scans."""
    selection = records.frozen(selection)
    targets, analyses = _target_parts(records, selection), laboratory_names(records, selection)
    of_kind = selection._replace(kind=selection.kind or SCAN)  # a standard is not a sample
    axis = _table_axis(records, of_kind) if spectra else None
    predicted = [f"{PREDICTED}{name}{part}" for name, parts in targets.items() for part in parts]
    more = extra(records, selection) if extra else Columns()
    points = point_headers(axis) if axis else []
    yield csv_line([*OWN_COLUMNS, *predicted, *more.headers, *analyses, *points]) + "\n"

    blank = "," * len(points)
    for record in records.select(selection):
        cells = [*own_cells(record), *predicted_cells(record, targets), *more.cells(record)]
        start = csv_line([*cells, *map(record.laboratory.get, analyses)])
        scans = record.scans
        if not (scans and record.kind == of_kind.kind and axis == Axis.of(scans)):
            yield f"{start}{blank}\n"
            continue
        for row, scan in enumerate(scans.values):
            numbers = "," + to_json(scan)[1:-1].decode().replace("null", "")
            yield f"{start}{blank if row in scans.faults else numbers}\n"


def laboratory_names(records: Records, selection: Selection) -> list[str]:
    where, parameters = selection.where()
    subject = "number" if selection.kind == LABORATORY else "about"
    query = (
        "SELECT DISTINCT name.key FROM records AS entry, "
        f"json_each(details, '$.laboratory') AS name WHERE entry.kind = '{LABORATORY}' "
        f"AND EXISTS (SELECT 1 FROM records WHERE number = entry.{subject} AND {where})"
    )
    return [name for (name,) in records.database.rows(query, *parameters)]


def _target_parts(records: Records, selection: Selection) -> dict[str, dict[str, str]]:
    """Return, for each target, its headers' endings and the prediction's field for each."""
    where, parameters = selection.where()
    query = (
        "SELECT DISTINCT target.key, json_extract(target.value, '$.detection_limit') IS NOT NULL "
        f"FROM (SELECT results FROM records WHERE {where}), "
        "json_each(results) AS result, json_each(result.value, '$.predictions') AS target"
    )
    found = records.database.rows(query, *parameters)
    return {name: ADULTERANT_PARTS if (name, 1) in found else _PARTS for name, _ in found}


def _table_axis(records: Records, selection: Selection) -> Axis | None:
    """Return the axis of the latest scan with a laboratory value, or else of the latest scan."""
    where, parameters = selection.where()
    having = f"FROM records WHERE {where} AND axis IS NOT NULL"
    latest = f"SELECT axis {having} {{}} ORDER BY number DESC LIMIT 1"
    labelled = f"AND number IN (SELECT about FROM records WHERE kind = '{LABORATORY}')"
    rows = records.database.rows
    found = rows(latest.format(labelled), *parameters) or rows(latest.format(""), *parameters)
    if not found:
        return None
    if others := rows(f"SELECT count(*) {having} AND axis != ?", *parameters, *found[0])[0][0]:
        _log.warning(
            f"A table has one axis and signal, so {others} records with another are written "
            "without their spectra. Choose with a filter such as --instrument, --real or --since, "
            "or export JSON."
        )
    return records.axis(found[0][0])


def point_headers(axis: Axis) -> list[str]:
    signal = "" if axis.signal == UNKNOWN else f"{axis.signal} "
    return [f"{signal}{point:.10g} {axis.unit}" for point in np.frombuffer(axis.points, "<f8")]


def own_cells(record: Record) -> list[Any]:
    return [
        *(record.number, record.time, record.kind, record.sample, record.operator, record.note),
        record.instrument,
        "yes" if record.simulated else "no",
        record.details.get("reference_age_s"),
        record.model,
        record.model_checksum,
        "; ".join(filter(None, (result.get("adjustment") for result in record.results))),
        record.outcome,
        " ".join(reason.code for reason in record.reasons),
        len(record.scans or ()),
        record.local_time.isoformat(" ", "seconds")[:19],
        " ".join(reason.code for reason in record.warnings),
    ]


def predicted_cells(record: Record, targets: dict[str, dict[str, str]]) -> Iterator[Any]:
    predictions = record.predictions
    for name, parts in targets.items():
        prediction = predictions.get(name, {})
        if prediction.get("detected") is False:
            prediction = {**prediction, "value": "not detected"}
        if record.kind != SCAN:  # the product's limit says nothing about a check
            prediction = {**prediction, "verdict": None}
        yield from map(prediction.get, parts.values())


def csv_line(cells: list[Any]) -> str:
    """Return a row that is safe in a spreadsheet, without its line ending."""
    texts = [
        "" if cell is None else f"{cell:.7g}" if isinstance(cell, float) else _text_cell(str(cell))
        for cell in cells
    ]
    return ",".join(texts)
