"""Prints a line for each fruit as it comes: a table, JSON or CSV."""

import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import click

from edgenir.cli.report import print_csv
from edgenir.formatting import wording
from edgenir.formatting.text import printable
from edgenir_devices.spectra import Reason

_NAME_WIDTH = 20
_MIN_WIDTHS = {"result": len("inconclusive"), "status": len("bad-scan")}


class FruitPrinter:
    """Prints a line for each fruit. `finish` then explains the codes."""

    def __init__(self, output_format: str) -> None:
        self._format = output_format
        self._widths: list[int] = []
        self._explanations: dict[str, str] = {}  # the first of each kind

    def show(
        self, whole: Mapping[str, Any], cells: Mapping[str, Any], why: Sequence[Reason]
    ) -> None:
        """Print a fruit: `whole` as JSON, or else `cells`, which start with the sample's name."""
        row = {**cells, "reasons": " ".join(dict.fromkeys(reason.code for reason in why))}
        first = not self._widths
        if first:
            self._widths = [max(len(name), _MIN_WIDTHS.get(name, 6)) for name in row]
            self._widths[0] = max(_NAME_WIDTH, len(cells["sample"]))
        if self._format == "json":
            print(json.dumps(whole))
        elif self._format == "csv":
            lines = [row, row.values()] if first else [row.values()]
            print_csv([_text(cell, "") for cell in line] for line in lines)
        else:
            if first:
                click.secho(self._line(list(row)), bold=True)
            result = row.get("result", "")
            colour = wording.COLOURS.get(result) if why and result != "pass" else None
            click.secho(self._line([_text(cell, "-") for cell in row.values()]), fg=colour)
            for code, text in why:
                self._explanations.setdefault(code, f"{code} ({cells['sample']}): {text}")
        sys.stdout.flush()  # whoever reads a pipe is waiting for this fruit

    def finish(self) -> None:
        if self._explanations:
            click.echo("\n" + "\n".join(map(printable, self._explanations.values())), err=True)

    def _line(self, cells: list[str]) -> str:
        padded = map(str.ljust, map(printable, cells), self._widths)
        return "  ".join(padded).rstrip()


def _text(cell: object, absent: str) -> str:
    if cell is None:
        return absent
    return f"{cell:.6g}" if isinstance(cell, float) else str(cell)
