"""Prints results as a table, cards, JSON lines or CSV."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeAlias

import click
import numpy as np
import orjson

from edgenir.formatting.text import csv_cell, escaped_json
from edgenir.inference.results import Results
from edgenir.model import Model
from edgenir_devices.spectra import Spectra

Show: TypeAlias = Callable[[Results, Spectra | None], None]


@contextmanager
def result_printer(model: Model, output_format: str, *, cards: bool = False) -> Iterator[Show]:
    """Gives `show(results, spectra)`. With `cards`, the table format is one card for each scan."""
    printer: Show
    if output_format == "json":
        printer = _print_json
    elif output_format == "csv":
        printer = _CsvPrinter()
    elif cards:
        from edgenir.cli.card import print_cards

        printer = partial(print_cards, model)
    else:
        from edgenir.cli.table import TablePrinter

        printer = TablePrinter(model)

    def show(results: Results, spectra: Spectra | None) -> None:
        printer(results, spectra)
        sys.stdout.flush()  # whoever reads a pipe is waiting for this scan

    yield show
    if finish := getattr(printer, "finish", None):
        finish()


def _print_json(results: Results, spectra: Spectra | None) -> None:
    options = orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
    lines = bytearray()  # a list would keep each of orjson's oversized buffers alive
    for result in results:
        lines += orjson.dumps(result.to_dict(), option=options)
    click.echo(escaped_json(lines.decode()), nl=False)


class _CsvPrinter:
    """Works a column at a time, since a row object each would cost more than the prediction."""

    def __init__(self) -> None:
        self._started = False

    def __call__(self, results: Results, spectra: Spectra | None) -> None:
        columns = results.columns()
        lines = [] if self._started else [",".join(map(csv_cell, columns))]
        cells = (_cells(header, column) for header, column in columns.items())
        lines += map(",".join, zip(*cells, strict=True))
        sys.stdout.write("\n".join([*lines, ""]))
        self._started = True


def _cells(header: str, column: Any) -> Sequence[str]:
    if not isinstance(column, np.ndarray):
        return list(map(csv_cell, column))
    if column.dtype.kind != "f":
        cells = column.tolist()
        written = {cell: csv_cell(str(cell)) for cell in set(cells)}
        return list(map(written.__getitem__, cells))
    rough = header in ("distance", "residual") or header.endswith("_spread")
    numbers = list(map(("%.3g" if rough else "%.7g").__mod__, column.tolist()))
    for row in np.flatnonzero(np.isnan(column)).tolist():
        numbers[row] = ""
    return numbers
