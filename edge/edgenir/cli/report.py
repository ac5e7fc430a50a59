"""Prints a report: nested facts as JSON or CSV, or as tables for a person."""

import csv
import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from edgenir.formatting.text import spreadsheet_safe


def print_report(
    facts: Mapping[str, Any], output_format: str, for_people: Callable[[], None]
) -> None:
    if output_format == "json":
        print(json.dumps(facts))
    elif output_format == "csv":
        rows = [("name", "value"), *_flattened(facts, "")]
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerows([spreadsheet_safe(cell) for cell in row] for row in rows)
    else:
        for_people()


def _flattened(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping | list | tuple):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _flattened(item, f"{path}.{key}" if path else str(key))
    else:
        yield path, "" if value is None else str(value)


def print_table(
    rows: Sequence[Sequence[object]], header: Sequence[str] = (), title: str = "", style: str = ""
) -> None:
    """With a header, columns after the first are figures. Without, rows are names and values."""
    from edgenir.formatting.report import Facts, Table
    from edgenir.formatting.terminal import print_blocks

    print_blocks([Table(header, rows, title) if header else Facts(rows, title, bool(style))])
