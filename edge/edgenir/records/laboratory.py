"""Attaches the laboratory's values to records, as new entries, so that nothing is rewritten."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Unpack

import orjson

from edgenir.records.audit import Action, account_name
from edgenir.records.export import OWN_COLUMNS, PREDICTED, laboratory_names
from edgenir.records.record import LABORATORY, SCAN, Record
from edgenir.records.selection import Selection
from edgenir.records.store import EVERYTHING, Records
from edgenir_devices.errors import InputError
from edgenir_devices.readers import find_column, read_columns
from edgenir_devices.readers.cells import (
    SAMPLE_NAMES,
    is_bound,
    is_clear_number,
    is_doubtful,
    is_missing_label,
    is_number,
    label_key,
    plain_name,
    reference_values,
    split_quantity,
)
from edgenir_devices.readers.options import AnyPath, ReadOptions
from edgenir_devices.readers.references import match_rows, scan_names
from edgenir_devices.units import split_unit, unit_key

MAX_COLUMNS = 100

_KEYS = ("record", *SAMPLE_NAMES)
_POINT = re.compile(r"[\d.]+|(\S+ )?[\d.]+ ?(nm|cm-1)")


class Attached(NamedTuple):
    """What `attach` did. `unmatched` holds the rows for which no scan was found."""

    records: int
    analyses: list[str]
    unmatched: list[str]
    lookalikes: list[tuple[str, str]]


def read_table(path: AnyPath, **options: Unpack[ReadOptions]) -> dict[str, list[str]]:
    """Read a laboratory's table. Of a workbook, it is a sheet with a sample or record column."""
    return read_columns(path, lambda table: bool(find_column(table, *_KEYS)), **options)


def attach(
    records: Records,
    table: Mapping[str, Sequence[str]],
    within: Selection = EVERYTHING,
    operator: str = "",
    exported: Collection[str] = (),
) -> Attached:
    """Attach a table's values to the scans that its `record` or sample column names.

    Columns named in `exported`, or like an export's own, are ignored. A value such as `<0.5` is
    left out, with a note. On an error nothing is attached.
    """
    key = find_column(table, *_KEYS)
    if key is None:
        raise InputError(
            f"The table needs a column named sample_id or record. It has: {', '.join(table)}."
        )
    columns = analysis_columns(table, (key, *OWN_COLUMNS, *SAMPLE_NAMES, *exported))
    matched, unmatched = _match_scans(records, table, key, columns, within)
    known = laboratory_names(records, EVERYTHING)
    names = _stored_names(columns, known, _units(record for record, _ in matched))
    with records.database.transaction():
        entries = []
        for record, given in matched:
            values = as_corrections(record, {names[name]: value for name, value in given.items()})
            if not values.items() <= record.laboratory.items():
                entries.append(records.add(_entry(record, values, operator)).number)
        if entries:
            text = f"Attached {', '.join(names.values())} to {len(entries)} of the records."
            facts = {"first_entry": entries[0], "last_entry": entries[-1]}
            records.add(Action("attach", operator or account_name(), text, facts).to_record())
    analyses = list(names.values())
    return Attached(len(matched), analyses, unmatched, _lookalikes(analyses, known))


def _match_scans(
    records: Records,
    table: Mapping[str, Sequence[str]],
    key: str,
    columns: Mapping[str, Sequence[str]],
    within: Selection,
) -> tuple[list[tuple[Record, dict[str, str]]], list[str]]:
    """Return each scan that the column `key` names, with its values, and the names not found."""
    sample_key = find_column(table, *(name for name in SAMPLE_NAMES if "sample" in name))
    scans = within._replace(kind=SCAN)
    by_record = find_column([key], "record")
    stored = {} if by_record else _numbers_by_row(records, table[key], scans)
    wanted: dict[int, tuple[Record, dict[str, str]]] = {}
    unmatched = []
    for row, name in enumerate(table[key]):
        values = {analysis: cells[row] for analysis, cells in columns.items() if cells[row]}
        if not values:
            continue
        # A filter on the very column that the rows are matched by chooses among the rows.
        if by_record:
            number = _record_number(name.strip())
            if within.number not in (None, number):
                continue
            matches = records.latest(scans._replace(number=number))
        elif within.sample is None or row in stored or name == within.sample:
            matches = _scans_of(records, name, stored.get(row, []))
        else:
            continue
        if not matches:
            unmatched.append(name)
        for record in matches:
            _require_numbers(record, values)
            if sample_key and sample_key != key:
                _require_name(record, table[sample_key][row].strip())
            _, earlier = wanted.setdefault(record.number, (record._replace(scans=None), {}))
            if any(earlier.get(analysis, value) != value for analysis, value in values.items()):
                raise InputError(f"Two rows give different values for {name!r}. Keep one of them.")
            earlier |= values
    if not wanted:
        tried = f"for {unmatched[0]!r} or any other row" if unmatched else "to attach to"
        raise InputError(f"No scan was found {tried}. `edgenir records list` shows their names.")
    return list(wanted.values()), unmatched


def as_corrections(record: Record, values: Mapping[str, str]) -> dict[str, str]:
    """Put each value under the header that the record already has for it, to replace that one."""
    earlier, units = [name for name in record.laboratory if name not in values], _units([record])
    corrections: dict[str, str] = {}
    for name, value in values.items():
        own = [name] if name in record.laboratory else []
        corrections |= dict.fromkeys([*own, *_spellings(name, earlier, units)] or [name], value)
    return corrections


def _entry(record: Record, values: Mapping[str, str], operator: str) -> Record:
    """Return an entry that names its scan's model and instrument, so that an index finds it."""
    unnamed = {"device": record.device} if record.device and not record.instrument else {}
    return Record(
        LABORATORY,
        record.sample,
        operator,
        instrument=record.instrument,
        simulated=record.simulated,
        model=record.model,
        model_checksum=record.model_checksum,
        details={"laboratory": values, **unnamed},
        about=record.number,
    )


def _require_name(record: Record, name: str) -> None:
    """Refuse a row whose record has another name: the laboratory may number its own records."""
    same_label = label_key(name) == label_key(record.sample)  # a spreadsheet turns 007 into 7
    if name and not same_label and plain_name(name) != plain_name(record.sample):
        raise InputError(
            f"Record {record.number} is of {record.sample!r}, and the table has {name!r} for it. "
            "If its record numbers are not from these records, remove that column."
        )


def _require_numbers(record: Record, values: Mapping[str, str]) -> None:
    words = {_bare(name): cell for name, cell in values.items() if not is_clear_number(cell)}
    for result in record.results:
        for target, prediction in result.get("predictions", {}).items():
            # A refused or undetected value has no interval, and is a number all the same.
            numeric = any(prediction.get(part) is not None for part in ("low", "detected", "unit"))
            analysis = find_column(words, target)
            if analysis and numeric and not isinstance(prediction.get("raw"), str):
                cell = words[analysis][:40]
                doubt = " a clear one without --decimal" if is_doubtful(cell) else ""
                raise InputError(f"{target} is a number, and {cell!r} is not{doubt}.")


def analysis_columns(
    table: Mapping[str, Sequence[str]], exported: Sequence[str]
) -> dict[str, list[str]]:
    """Return the values without an export's columns, so that one can be filled in and attached."""
    columns = {}
    for name, cells in table.items():
        own = find_column(exported, name) or name.startswith(PREDICTED)
        if not own and not _POINT.fullmatch(name) and any(cell.strip() for cell in cells):
            columns[name] = _plain_cells(name, cells)
    if not 0 < len(columns) <= MAX_COLUMNS:
        raise InputError(
            f"There are {len(columns)} columns of laboratory values, and 1 to {MAX_COLUMNS} are "
            "needed. A column that is named like one of the export's own does not count."
        )
    return columns


def _units(records: Iterable[Record]) -> set[tuple[str, str]]:
    """Return each target that has a unit, with that unit."""
    predictions = (item for record in records for item in record.predictions.items())
    return {(target, unit) for target, each in predictions if (unit := each.get("unit"))}


def _spellings(name: str, headers: Sequence[str], units: set[tuple[str, str]]) -> list[str]:
    """Return the headers that mean `name`. A target may be alone, or with its model's unit."""
    meant = [each for each in units if _is_header_of(name, *each)]
    return [
        header
        for header in headers
        if find_column([header], name) or any(_is_header_of(header, *each) for each in meant)
    ]


def _is_header_of(header: str, target: str, unit: str) -> bool:
    name, stated = split_unit(header)
    in_that_unit = unit_key(stated or "") == unit_key(unit)
    return bool(find_column([header, name] if in_that_unit else [header], target))


def _stored_names(
    given: Collection[str], known: Sequence[str], units: set[tuple[str, str]]
) -> dict[str, str]:
    """Return each analysis's stored name: `fat` joins an earlier `Fat (%)`, to correct it."""
    names: dict[str, str] = {}
    for name in given:
        free = [each for each in known if each not in (*given, *names.values())]
        names[name] = name if name in known else [*_spellings(name, free, units), name][0]
    return names


def _lookalikes(names: Collection[str], known: Sequence[str]) -> list[tuple[str, str]]:
    """Return the pairs of a new name and an old one that differ only in their units."""
    pairs = ((new, old) for new in names if new not in known for old in known)
    return [(new, old) for new, old in pairs if find_column([_bare(old)], _bare(new))]


def _bare(name: str) -> str:
    return split_unit(name)[0]


def _plain_cells(name: str, cells: Sequence[str]) -> list[str]:
    """Return a column as it is stored, with decimal points. A slip among numbers is refused."""
    given = [cell.strip() for cell in cells if not is_missing_label(cell)]
    numbers = sum(is_number(split_quantity(cell)[0].lstrip("<>≤≥= ")) for cell in given)
    if 2 * numbers < sum(not (numbers and is_bound(cell)) for cell in given):
        # Stripping would lose the reader's note that a cell such as 1.234 is ambiguous.
        return [cell if is_doubtful(cell) else cell.strip() for cell in cells]
    return [f"{value:.15g}".replace("nan", "") for value in reference_values(cells, name)]


def _record_number(cell: str) -> int:
    return int(cell) if cell.isdecimal() and len(cell) < 19 else 0


def _numbers_by_row(
    records: Records, cells: Sequence[str], scans: Selection
) -> dict[int, list[int]]:
    """Return the numbers of the scans that each row of the table stands for."""
    where, parameters = scans.where()
    query = f"SELECT sample, json_group_array(number) FROM records WHERE {where} GROUP BY sample"
    named = records.database.rows(query, *parameters)
    matches = match_rows(cells, [scan_names(name) for name, _ in named])
    by_row: dict[int, list[int]] = {}
    for (_, numbers), rows in zip(named, matches, strict=True):
        for row in rows:
            by_row.setdefault(row, []).extend(orjson.loads(numbers))
    return by_row


def _scans_of(records: Records, name: str, numbers: list[int]) -> list[Record]:
    """Return a sample's scans. Raises InputError if they may be of different samples."""
    matches = [records.get(number) for number in sorted(numbers)]
    # A farmer's number, say, comes back with other milk.
    occasions = {(record.local_time.date(), record.simulated) for record in matches}
    if len(occasions) > 1 or (len(matches) > 1 and not _are_repeats(matches)):
        listed = [f"record {each.number} of {each.local_time:%Y-%m-%d %H:%M}" for each in matches]
        raise InputError(
            f"{name!r} may be more than one sample: see {', '.join(listed[:10])}. "
            "Choose with --record, or --since and --until, or give a column of record numbers."
        )
    return matches


def _are_repeats(scans: Sequence[Record]) -> bool:
    """Return whether scans show one sample: the same class, and each value in every interval."""
    answers: dict[tuple[str, str], list[Mapping[str, Any]]] = {}
    for record in scans:
        usable = [result for result in record.results if result.get("status") != "bad-scan"]
        if not record.results or any(not result.get("predictions") for result in usable):
            return False
        for result in usable:
            for target, prediction in result["predictions"].items():
                answers.setdefault((record.model, target), []).append(prediction)
    return len({model for model, _ in answers}) <= 1 and all(map(_agree, answers.values()))


def _agree(predictions: list[Mapping[str, Any]]) -> bool:
    values: list[Any] = [each.get("value") for each in predictions]
    if None in values or any(None in (each.get("low"), each.get("high")) for each in predictions):
        return len(set(values)) == 1
    lowest, highest = min(values), max(values)
    return all(each["low"] <= lowest and highest <= each["high"] for each in predictions)
