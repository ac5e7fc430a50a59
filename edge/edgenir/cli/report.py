"""Prints a report: nested facts as JSON or CSV, or as tables for a person."""

import csv
import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from edgenir.formatting.text import printable, spreadsheet_safe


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
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    def text(cell: object) -> Text:
        return Text(printable(_shown(cell)))

    console = Console(highlight=False, width=None if sys.stdout.isatty() else 120)
    if header:
        columns = [
            Column(text(name), justify="right" if at else "left") for at, name in enumerate(header)
        ]
    else:
        columns = [Column(style="dim", min_width=12), Column(overflow="fold", style=style)]
    table = Table(*columns, box=None, show_header=bool(header), header_style="dim")
    for row in rows:
        table.add_row(*map(text, row))
    if title:
        console.print(text(title), style="bold")
    with console.capture() as capture:
        console.print(table)
    print("".join(line.rstrip() + "\n" for line in capture.get().splitlines()))


def _shown(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.0f}" if abs(cell) >= 1000 else f"{cell:.3g}"
    if isinstance(cell, Mapping):
        return "; ".join(f"{name}: {_shown(value)}" for name, value in cell.items())
    if isinstance(cell, list | tuple):
        return ", ".join(map(_shown, cell))
    return "-" if cell is None else str(cell)
