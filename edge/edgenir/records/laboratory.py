"""Attaches the laboratory's values to records, as new entries, so that nothing is rewritten."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from edgenir.records.export import OWN_COLUMNS, PREDICTED, fruit_columns, laboratory_names
from edgenir.records.record import LABORATORY, SCAN, Record
from edgenir.records.selection import Selection
from edgenir.records.store import EVERYTHING, Records
from edgenir_devices.errors import InputError
from edgenir_devices.readers import find_column, to_floats
from edgenir_devices.readers.cells import SAMPLE_NAMES, is_number, label_key, plain_name
from edgenir_devices.units import split_unit

MAX_COLUMNS = 100

_POINT = re.compile(r"[\d.]+|(\S+ )?[\d.]+ ?(nm|cm-1)")


class Attached(NamedTuple):
    records: int
    analyses: list[str]
    unmatched: list[str]
    lookalikes: list[tuple[str, str]]


def attach(
    records: Records,
    table: Mapping[str, Sequence[str]],
    within: Selection = EVERYTHING,
    operator: str = "",
) -> Attached:
    """Rows are matched by their `record` or sample column. On an error nothing is attached."""
    key = find_column(table, "record", *SAMPLE_NAMES)
    if key is None:
        raise InputError(
            f"The table needs a column named sample_id or record. It has: {', '.join(table)}."
        )
    columns = _analyses(table, key, records)
    sample_key = find_column(table, *(name for name in SAMPLE_NAMES if "sample" in name))
    wanted: dict[int, tuple[Record, dict[str, str]]] = {}
    unmatched = []
    for row, name in enumerate(table[key]):
        values = {analysis: cells[row] for analysis, cells in columns.items() if cells[row]}
        if not (values and _is_chosen(key, name.strip(), within)):
            continue
        matches = _matches(records, key, name.strip(), within)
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
    known = laboratory_names(records, EVERYTHING)
    names = _stored_names(columns, known, _spellings(record for record, _ in wanted.values()))
    with records.database.transaction():
        for record, given in wanted.values():
            values = {names[analysis]: value for analysis, value in given.items()}
            if not values.items() <= record.laboratory.items():
                entry = Record(LABORATORY, record.sample, operator, simulated=record.simulated)
                records.add(entry._replace(about=record.number, details={"laboratory": values}))
    analyses = list(names.values())
    return Attached(len(wanted), analyses, unmatched, _lookalikes(analyses, known))


def _require_name(record: Record, name: str) -> None:
    """The laboratory, or another station, has record numbers of its own."""
    same_label = label_key(name) == label_key(record.sample)  # a spreadsheet turns 007 into 7
    if name and not same_label and plain_name(name) != plain_name(record.sample):
        raise InputError(
            f"Record {record.number} is of {record.sample!r}, and the table has {name!r} for it. "
            "If its record numbers are not from these records, remove that column."
        )


def _require_numbers(record: Record, values: Mapping[str, str]) -> None:
    words = {_bare(name): cell for name, cell in values.items() if not is_number(cell)}
    for result in record.results:
        for target, prediction in result.get("predictions", {}).items():
            # A refused or undetected value has no interval, and is a number all the same.
            numeric = any(prediction.get(part) is not None for part in ("low", "detected", "unit"))
            analysis = find_column(words, target)
            if analysis and numeric and not isinstance(prediction.get("raw"), str):
                raise InputError(f"{target} is a number, and {words[analysis][:40]!r} is not.")


def _analyses(
    table: Mapping[str, Sequence[str]], key: str, records: Records
) -> dict[str, list[str]]:
    """Without the columns of an export, so that one can be filled in and attached."""
    exported = (key, *OWN_COLUMNS, *SAMPLE_NAMES, *fruit_columns(records, EVERYTHING))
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


def _spellings(records: Iterable[Record]) -> set[tuple[str, ...]]:
    """The headers that mean one thing: each target alone, and with the unit that its model gave."""
    predictions = (result.get("predictions", {}) for each in records for result in each.results)
    units = {(name, each.get("unit")) for found in predictions for name, each in found.items()}
    return {(name, f"{name} ({unit})", f"{name} [{unit}]") for name, unit in units if unit}


def _stored_names(
    given: Collection[str], known: Sequence[str], spellings: set[tuple[str, ...]]
) -> dict[str, str]:
    """`fat` joins an earlier `Fat (%)`. As two columns, each would miss the other's corrections."""
    names: dict[str, str] = {}
    for name in given:
        same = [each for group in spellings if find_column(group, name) for each in group]
        free = [each for each in known if each not in (*given, *names.values())]
        names[name] = name if name in known else find_column(free, name, *sorted(same)) or name
    return names


def _lookalikes(names: Collection[str], known: Sequence[str]) -> list[tuple[str, str]]:
    """A new name and an old one that differ only by what is in brackets."""
    pairs = ((new, old) for new in names if new not in known for old in known)
    return [(new, old) for new, old in pairs if find_column([_bare(old)], _bare(new))]


def _bare(name: str) -> str:
    return split_unit(name)[0]


def _plain_cells(name: str, cells: Sequence[str]) -> list[str]:
    """Numbers get a decimal point, and a slip in a column of numbers is refused."""
    given = [cell for cell in cells if cell.strip()]
    if 2 * sum(map(is_number, given)) < len(given):
        return [cell.strip() for cell in cells]
    return [f"{value:.15g}".replace("nan", "") for value in to_floats(cells, name)]


def _record_number(cell: str) -> int:
    return int(cell) if cell.isdecimal() and len(cell) < 19 else 0


def _is_chosen(key: str, name: str, within: Selection) -> bool:
    """A filter on the very column that the rows are matched by chooses among the rows."""
    if find_column([key], "record"):
        return within.number in (None, _record_number(name))
    return within.sample is None or within.sample.strip().casefold() == name.casefold()


def _matches(records: Records, key: str, name: str, within: Selection) -> list[Record]:
    within = within._replace(kind=SCAN)
    if find_column([key], "record"):
        return records.latest(within._replace(number=_record_number(name)))
    matches = list(records.select(within._replace(sample=name)))
    # A farmer's number, say, comes back every day with other milk.
    if len({(record.local_time.date(), record.simulated) for record in matches}) > 1:
        first, last = matches[0], matches[-1]
        raise InputError(
            f"{name!r} may be more than one sample: see record {first.number} of "
            f"{first.local_time:%Y-%m-%d} and record {last.number} of {last.local_time:%Y-%m-%d}. "
            "Choose with --since and --until, or give record numbers."
        )
    return matches
