"""Prints results as a table, cards, JSON lines or CSV."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import orjson

from edgenir.cli.alike import find_alike
from edgenir.formatting.text import csv_cell, escaped_json
from edgenir.inference.results import Results
from edgenir.model import Model
from edgenir_devices.spectra import Spectra

Show: TypeAlias = Callable[[Results, Spectra | None], None]

_PLAIN_CELLS = r"(?a)(\w[\w .:/-]*+,?)++"  # which need no quotes or escapes


@contextmanager
def result_printer(model: Model, output_format: str, *, cards: bool = False) -> Iterator[Show]:
    """Yield `show(results, spectra)`. With `cards`, the table format is a card for each scan."""
    printer: Show
    table = None
    if output_format == "json":
        printer = partial(_print_json, model)
    elif output_format == "csv":
        printer = _CsvPrinter()
    elif cards:
        from edgenir.cli.card import print_cards

        printer = partial(print_cards, model)
    else:
        from edgenir.cli.table import TablePrinter

        printer = table = TablePrinter(model)

    def show(results: Results, spectra: Spectra | None) -> None:
        printer(results, spectra)
        sys.stdout.flush()  # whoever reads a pipe is waiting for this scan

    try:
        yield show
    finally:
        if table:  # an unreadable file does not cost the others their answers
            table.flush()
    if table:
        table.finish()


def _print_json(model: Model, results: Results, spectra: Spectra | None) -> None:
    options = orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
    lines = bytearray()  # a list would keep each of orjson's oversized buffers alive
    for entries in _entries(model, results):
        lines += orjson.dumps(entries, option=options)
    sys.stdout.write(escaped_json(lines.decode()))


def _entries(model: Model, results: Results) -> Iterator[dict[str, Any]]:
    """Yield each result's `to_dict()`. A dictionary may be changed for a later row."""
    if not (alike := find_alike(model, results, worded_notes=True)):
        yield from (result.to_dict() for result in results)
        return
    examples = {row: result.to_dict() for row, result in alike.examples.items()}
    samples, checks = results.samples, results.checks
    distances, residuals = checks["distance"].tolist(), checks["residual"].tolist()
    for row, example in enumerate(alike.example_rows):
        entries = examples[example]
        if row != example:
            entries["sample"] = samples[row]
            entries["checks"] = {"distance": distances[row], "residual": residuals[row]}
            for name, (values, lows, highs, raws) in alike.numbers.items():
                found = entries["predictions"][name]
                found["value"], found["raw"] = values[row], raws[row]
                found["low"], found["high"] = lows[row], highs[row]
        yield entries


class _CsvPrinter:
    """Prints CSV a column at a time, since an object for each row costs more than predicting."""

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
        are_plain = re.fullmatch(_PLAIN_CELLS, ",".join(column)) and "," not in "".join(column)
        return column if are_plain else list(map(csv_cell, column))
    if column.dtype.kind != "f":
        cells = column.tolist()
        written = {cell: csv_cell(str(cell)) for cell in set(cells)}
        return list(map(written.__getitem__, cells))
    rough = header in ("distance", "residual") or header.endswith("_spread")
    numbers = (("%.3g " if rough else "%.7g ") * len(column) % tuple(column.tolist())).split()
    for row in np.flatnonzero(np.isnan(column)).tolist():
        numbers[row] = ""
    return numbers
