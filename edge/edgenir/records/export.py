"""Records as lines of JSON or CSV, made one at a time so that memory stays flat."""

import csv
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from edgenir.formatting.text import spreadsheet_safe
from edgenir.records.record import LABORATORY, SCAN, Axis, Record, to_json
from edgenir.records.selection import Selection
from edgenir.records.store import Records
from edgenir_devices.signals import UNKNOWN

PREDICTED = "predicted_"  # so that `train --target fat` can only find the laboratory's value
OWN_COLUMNS = (
    *("record", "time", "kind", "sample_id", "operator", "note", "instrument", "simulated"),
    *("reference_age_s", "model", "model_checksum", "adjustment", "outcome", "reasons", "scans"),
)
_PARTS = {"": "value", "_low": "low", "_high": "high", "_unit": "unit", "_verdict": "verdict"}
_ADULTERANT_PARTS = {**_PARTS, "_detection_limit": "detection_limit"}


def json_lines(records: Records, selection: Selection, spectra: bool = True) -> Iterator[str]:
    for record in records.select(selection):
        yield to_json(record.to_dict(spectra)).decode() + "\n"


def csv_lines(
    records: Records,
    selection: Selection,
    spectra: bool = True,
    notify: Callable[[str], None] = lambda _: None,
) -> Iterator[str]:
    """With spectra, a row for each scan, as `train` reads it. Else one for each record."""
    selection = records.frozen(selection)
    targets, analyses = _target_parts(records, selection), laboratory_names(records, selection)
    of_kind = selection._replace(kind=selection.kind or SCAN)  # a standard is not a sample
    axis = _table_axis(records, of_kind, notify) if spectra else None
    predicted = [f"{PREDICTED}{name}{part}" for name, parts in targets.items() for part in parts]
    fruit = fruit_columns(records, selection)
    points = _point_headers(axis) if axis else []
    yield _line([*OWN_COLUMNS, *predicted, *fruit, *analyses, *points]) + "\n"

    blank = "," * len(points)
    for record in records.select(selection):
        cells = [*_own_cells(record), *_predicted_cells(record, targets)]
        if fruit:
            known = {**record.details.get("features", {}), "lane": record.details.get("lane")}
            cells += map(known.get, fruit.values())
        values = record.laboratory or record.details.get("laboratory", {})
        start = _line([*cells, *map(values.get, analyses)])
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


def fruit_columns(records: Records, selection: Selection) -> dict[str, str]:
    """The header for each measurement of a graded fruit, and for its lane."""
    where, parameters = selection.where()
    query = (
        f"SELECT DISTINCT feature.key FROM (SELECT details FROM records WHERE {where} "
        "AND instr(details, '\"features\"')), json_each(details, '$.features') AS feature"
    )
    names = [name for (name,) in records.database.rows(query, *parameters)]
    return {f"fruit_{name}": name for name in [*names, "lane"] if names}


def _target_parts(records: Records, selection: Selection) -> dict[str, dict[str, str]]:
    """For each target, the ending of each of its headers, and the prediction's field for it."""
    where, parameters = selection.where()
    query = (
        "SELECT DISTINCT target.key, json_extract(target.value, '$.detection_limit') IS NOT NULL "
        f"FROM (SELECT results FROM records WHERE {where}), "
        "json_each(results) AS result, json_each(result.value, '$.predictions') AS target"
    )
    found = records.database.rows(query, *parameters)
    return {name: _ADULTERANT_PARTS if (name, 1) in found else _PARTS for name, _ in found}


def _table_axis(
    records: Records, selection: Selection, notify: Callable[[str], None]
) -> Axis | None:
    """That of the latest scan with a laboratory value, or else of the latest scan."""
    where, parameters = selection.where()
    having = f"FROM records WHERE {where} AND axis IS NOT NULL"
    latest = f"SELECT axis {having} {{}} ORDER BY number DESC LIMIT 1"
    labelled = "AND number IN (SELECT about FROM records WHERE about IS NOT NULL)"
    rows = records.database.rows
    found = rows(latest.format(labelled), *parameters) or rows(latest.format(""), *parameters)
    if not found:
        return None
    if others := rows(f"SELECT count(*) {having} AND axis != ?", *parameters, *found[0])[0][0]:
        notify(
            f"A table has one axis and signal, so {others} records with another are written "
            "without their spectra. Choose with a filter such as --instrument, --real or --since, "
            "or export JSON."
        )
    return records.axis(found[0][0])


def _point_headers(axis: Axis) -> list[str]:
    signal = "" if axis.signal == UNKNOWN else f"{axis.signal} "
    return [f"{signal}{point:.10g} {axis.unit}" for point in np.frombuffer(axis.points, "<f8")]


def _own_cells(record: Record) -> list[Any]:
    explained = [record.details["check"]] if "check" in record.details else record.results
    return [
        *(record.number, record.time, record.kind, record.sample, record.operator, record.note),
        record.instrument,
        "yes" if record.simulated else "no",
        record.details.get("reference_age_s"),
        record.model,
        record.model_checksum,
        "; ".join(filter(None, (result.get("adjustment") for result in record.results))),
        record.outcome,
        " ".join(reason["code"] for each in explained for reason in each.get("reasons", ())),
        len(record.scans or ()),
    ]


def _predicted_cells(record: Record, targets: dict[str, dict[str, str]]) -> Iterator[Any]:
    predictions: dict[str, Any] = {}
    for result in reversed(record.results):
        predictions |= result.get("predictions", {})
    for name, parts in targets.items():
        prediction = predictions.get(name, {})
        if prediction.get("detected") is False:
            prediction = {**prediction, "value": "not detected"}
        yield from map(prediction.get, parts.values())


class _Returned:
    """Makes a CSV writer return its line."""

    write = staticmethod(str)


def _line(cells: list[Any]) -> str:
    texts = (f"{cell:.7g}" if isinstance(cell, float) else cell for cell in cells)
    safe = [spreadsheet_safe(text) if isinstance(text, str) else text for text in texts]
    line: str = csv.writer(_Returned).writerow(safe)
    return line.removesuffix("\r\n")
