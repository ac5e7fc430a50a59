"""Attaches the laboratory's values to records, as new entries, so that nothing is rewritten."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from edgenir.records.export import OWN_COLUMNS, PREDICTED, fruit_columns, laboratory_names
from edgenir.records.record import LABORATORY, SCAN, Record
from edgenir.records.selection import Selection
from edgenir.records.store import EVERYTHING, Records
from edgenir_devices.errors import InputError
from edgenir_devices.readers import find_column, to_floats
from edgenir_devices.readers.cells import SAMPLE_NAMES, is_number

MAX_COLUMNS = 100

_POINT = re.compile(r"(\S+ )?[\d.]+ ?(nm|cm-1)?")


class Attached(NamedTuple):
    records: int
    analyses: list[str]
    unmatched: list[str]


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
    wanted: dict[int, tuple[Record, dict[str, str]]] = {}
    unmatched = []
    for row, name in enumerate(table[key]):
        values = {analysis: cells[row] for analysis, cells in columns.items() if cells[row]}
        matches = _matches(records, key, name.strip(), within) if values else []
        if values and not matches:
            unmatched.append(name)
        for record in matches:
            _require_numbers(record, values)
            _, earlier = wanted.setdefault(record.number, (record._replace(scans=None), {}))
            if any(earlier.get(analysis, value) != value for analysis, value in values.items()):
                raise InputError(f"Two rows give different values for {name!r}. Keep one of them.")
            earlier |= values
    if not wanted:
        tried = f"for {unmatched[0]!r} or any other row" if unmatched else "to attach to"
        raise InputError(f"No scan was found {tried}. `edgenir records list` shows their names.")
    with records.database.transaction():
        for record, values in wanted.values():
            if not values.items() <= record.laboratory.items():
                entry = Record(LABORATORY, record.sample, operator, simulated=record.simulated)
                records.add(entry._replace(about=record.number, details={"laboratory": values}))
    return Attached(len(wanted), list(columns), unmatched)


def _require_numbers(record: Record, values: Mapping[str, str]) -> None:
    for result in record.results:
        for target, prediction in result.get("predictions", {}).items():
            analysis = find_column(values, target)
            if analysis and prediction["low"] is not None and not is_number(values[analysis]):
                raise InputError(f"{target} is a number, and {values[analysis][:40]!r} is not.")


def _analyses(
    table: Mapping[str, Sequence[str]], key: str, records: Records
) -> dict[str, list[str]]:
    """Without the columns of an export, so that one can be filled in and attached."""
    exported = (key, *OWN_COLUMNS, *SAMPLE_NAMES, *fruit_columns(records, EVERYTHING))
    known, columns = laboratory_names(records, EVERYTHING), {}
    for name, cells in table.items():
        own = find_column(exported, name) or name.startswith(PREDICTED)
        if not own and not _POINT.fullmatch(name) and any(cell.strip() for cell in cells):
            columns[find_column(known, name) or name] = _plain_cells(name, cells)
    if not 0 < len(columns) <= MAX_COLUMNS:
        raise InputError(
            f"There are {len(columns)} columns of laboratory values, and 1 to {MAX_COLUMNS} are "
            "needed. A column that is named like one of the export's own does not count."
        )
    return columns


def _plain_cells(name: str, cells: Sequence[str]) -> list[str]:
    """Numbers get a decimal point, and a slip in a column of numbers is refused."""
    given = [cell for cell in cells if cell.strip()]
    if 2 * sum(map(is_number, given)) < len(given):
        return [cell.strip() for cell in cells]
    return [f"{value:.15g}".replace("nan", "") for value in to_floats(cells, name)]


def _matches(records: Records, key: str, name: str, within: Selection) -> list[Record]:
    within = within._replace(kind=SCAN)
    if find_column([key], "record"):
        number = int(name) if name.isdecimal() and len(name) < 19 else 0
        return records.latest(within._replace(number=number))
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
