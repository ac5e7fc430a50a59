"""Reads `--exclude`, and takes what it names out of a table."""

from collections.abc import Sequence
from typing import Any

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

_FORMS = "Write a sample's name, SAMPLE:TARGET for one value, COLUMN=VALUE, or 'row 12'."


def excluding(
    table: Table, texts: Sequence[str], targets: Sequence[str], group: str | None
) -> tuple[Table, Indices, int]:
    """Return the table without what `texts` name, the rows that are left, and how many changed."""
    names = sample_names(table, group)
    rows_named: dict[Any, list[int]] = {}
    for column in ([f"row {row + 1}" for row in range(len(table))], names, table.samples or ()):
        for row, name in enumerate(column):
            rows_named.setdefault(name.strip().casefold(), []).append(row)

    dropped, blanked = np.zeros((2, len(table)), bool)
    columns = dict(table.columns)
    for text in [texts] if isinstance(texts, str) else texts:
        # `a,b` is two samples, unless one has that very name.
        whole = text.strip().casefold() in rows_named or "=" in text
        for item in filter(None, map(str.strip, [text] if whole else text.split(","))):
            sample, _, target = (part.strip() for part in item.rpartition(":"))
            column, equals, value = (part.strip() for part in item.partition("="))
            if rows := rows_named.get(item.casefold()):
                dropped[rows] = True
            elif find_column(map(target_name, targets), target) and (
                rows := rows_named.get(sample.casefold())
            ):
                header, chosen = column_header(table, target), set(rows)
                columns[header] = [
                    "" if at in chosen else c for at, c in enumerate(columns[header])
                ]
                blanked[rows] = True
            elif equals and label_key(value) in (
                keys := [*map(label_key, cells_of(table, column))]
            ):
                dropped |= np.array([key == label_key(value) for key in keys])
            else:
                raise InputError(f"Cannot exclude {item!r:.80}: no row matches it. {_FORMS}")
    if dropped.all():
        raise InputError("Every row is excluded, so there is nothing to learn from.")
    blanked &= ~dropped
    if (dropped | blanked).any():
        values = f", and a value from {blanked.sum()} more" if blanked.any() else ""
        log.warning(f"Excluded {dropped.sum()} of {len(table)} scans{values}, as asked.")
    kept = np.flatnonzero(~dropped)
    return table.replace(columns=columns)[kept], kept, int(np.sum(dropped | blanked))
