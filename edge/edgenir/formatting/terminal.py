"""Prints a report's tables and facts. Its prose and plots are for HTML alone."""

import sys
from collections.abc import Iterable

import rich.table
from rich.console import Console
from rich.text import Text

from edgenir.formatting.report import Block, Facts, Table, shown
from edgenir.formatting.text import printable


def print_blocks(blocks: Iterable[Block]) -> None:
    console = Console(highlight=False, width=None if sys.stdout.isatty() else 120)
    for block in blocks:
        if isinstance(block, Table | Facts):
            if block.title:
                console.print(_text(block.title), style="bold")
            with console.capture() as capture:
                console.print(_laid_out(block))
            print("".join(line.rstrip() + "\n" for line in capture.get().splitlines()))


def _laid_out(block: Table | Facts) -> rich.table.Table:
    table = rich.table.Table(box=None, show_header=isinstance(block, Table), header_style="dim")
    if isinstance(block, Table):
        for at, name in enumerate(block.header):
            table.add_column(_text(name), justify="left" if at < block.text_columns else "right")
    else:
        table.add_column(style="dim", min_width=12)
        table.add_column(overflow="fold", style="bold yellow" if block.warning else "")
    for row in block.rows if isinstance(block, Table) else block.pairs:
        table.add_row(*map(_text, row))
    return table


def _text(cell: object) -> Text:
    return Text(printable(shown(cell)))
