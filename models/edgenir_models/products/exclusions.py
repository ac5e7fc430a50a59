"""Reads `--exclude`, and takes what it names out of a table."""

import hashlib
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from edgenir_converters.building.columns import (
    Table,
    cells_of,
    column_header,
    sample_names,
    target_name,
)
from edgenir_converters.building.samples import Indices
from edgenir_converters.notices import log
from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import find_column, label_key
from edgenir_devices.spectra import Spectra

_FORMS = "Write a sample's name, SAMPLE:TARGET for one value, COLUMN=VALUE, or 'row 12'."


class Exclusion(NamedTuple):
    """What is left of a table, the places of those rows in it, and how many rows were changed.

    `items` is what was excluded, in words that still hold if the rows are sorted or added to.
    """

    table: Table
    kept: Indices
    changed: int
    items: list[str]


def excluding(
    table: Table,
    texts: Sequence[str],
    targets: Sequence[str],
    group: str | None,
    inherited: Sequence[str] = (),
) -> Exclusion:
    """Take what `texts` name out of the table. Those `inherited` from a parent need not match."""
    if not texts:
        return Exclusion(table, np.arange(len(table)), 0, [])
    rows_named: dict[str, list[int]] = {}
    places, scans = [f"row {row + 1}" for row in range(len(table))], _scan_names(table)
    for column in (places, scans, sample_names(table, group), table.samples or ()):
        for row, name in enumerate(column):
            rows_named.setdefault(name.strip().casefold(), []).append(row)

    dropped, blanked = np.zeros((2, len(table)), bool)
    columns, items, applied = dict(table.columns), [], []
    for item in _items(texts, rows_named):
        name, _, target = (part.strip() for part in item.rpartition(":"))
        if item.casefold() in rows_named or not find_column(map(target_name, targets), target):
            name, target = item, ""
        rows = rows_named.get(name.casefold()) or _rows_with_value(table, item, item in inherited)
        if not rows and item not in inherited:
            raise InputError(f"Cannot exclude {item!r:.80}: no row matches it. {_FORMS}")
        if target and name.casefold() in rows_named:
            header, chosen = column_header(table, target), set(rows)
            columns[header] = ["" if at in chosen else c for at, c in enumerate(columns[header])]
            blanked[rows] = True
        else:
            dropped[rows] = True
        suffix = f":{target}" * bool(target)
        by_place = rows and name.casefold() in (places[rows[0]], scans[rows[0]])
        items.append(scans[rows[0]] + suffix if by_place else item)
        if rows and item in inherited:
            applied.append(places[rows[0]] + suffix if by_place else item)
    if dropped.all():
        raise InputError("Every row is excluded, so there is nothing to learn from.")
    blanked &= ~dropped
    if changed := int(np.sum(dropped | blanked)):
        values = f", and a value from {blanked.sum()} more" if blanked.any() else ""
        log.warning(f"Excluded {dropped.sum()} of {len(table)} scans{values}, as asked.")
    if applied:
        log.warning(
            f"The old model's exclusions still hold: {', '.join(applied):.200}. "
            "--exclude '' drops them."
        )
    kept = np.flatnonzero(~dropped)
    return Exclusion(table.replace(columns=columns)[kept], kept, changed, [*dict.fromkeys(items)])


def _items(texts: Sequence[str], names: Container[str]) -> Iterator[str]:
    for text in texts:
        # `a,b` is two samples, unless one has that very name.
        whole = "=" in text or any(
            each.strip().casefold() in names for each in (text, text.rpartition(":")[0])
        )
        yield from filter(None, map(str.strip, [text] if whole else text.split(",")))


def _scan_names(table: Table) -> list[str]:
    """Return a name for each row that follows from its content alone."""
    rows = (
        map(bytes, np.ascontiguousarray(table.values))
        if isinstance(table, Spectra)
        else (repr(cells).encode() for cells in zip(*table.columns.values(), strict=True))
    )
    return [f"scan {hashlib.sha256(row).hexdigest()[:12]}" for row in rows]


def _rows_with_value(table: Table, item: str, optional: bool) -> list[int]:
    """Return the rows that `COLUMN=VALUE` names."""
    column, equals, value = (part.strip() for part in item.partition("="))
    if not equals or (optional and not find_column(table.columns, column)):
        return []
    wanted = label_key(value)
    return [row for row, cell in enumerate(cells_of(table, column)) if label_key(cell) == wanted]
