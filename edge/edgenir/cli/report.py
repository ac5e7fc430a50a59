"""Prints a report: nested facts as JSON or CSV, or as tables for a person."""

import csv
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from edgenir.formatting.text import spreadsheet_safe


def print_report(
    facts: Mapping[str, Any], output_format: str, for_people: Callable[[], None]
) -> None:
    """Print `facts` as JSON or CSV, or call `for_people` for the table format."""
    if output_format == "json":
        print(json.dumps(facts))
    elif output_format == "csv":
        print_csv([("name", "value"), *_flattened(facts, "")])
    else:
        for_people()


def print_csv(rows: Iterable[Iterable[str]]) -> None:
    """Print rows of text that are safe to open in a spreadsheet."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerows(map(spreadsheet_safe, row) for row in rows)


def _flattened(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping | list | tuple):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _flattened(item, f"{path}.{key}" if path else str(key))
    else:
        yield path, "" if value is None else str(value)


def print_table(
    rows: Sequence[Sequence[object]], header: Sequence[str] = (), title: str = ""
) -> None:
    """Print a table of figures under `header` or, without one, pairs of names and values."""
    from edgenir.formatting.report import Facts, Table
    from edgenir.formatting.terminal import print_blocks

    print_blocks([Table(header, rows, title) if header else Facts(rows, title)])
