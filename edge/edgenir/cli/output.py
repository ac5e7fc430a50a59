"""Prints results as a table, cards, JSON lines or CSV."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeAlias

import click
import numpy as np
import orjson
from numpy.typing import NDArray

from edgenir.formatting.text import csv_cell
from edgenir.inference.prediction import SCREEN_LABELS, reported_number
from edgenir.inference.results import Results
from edgenir.model import Model
from edgenir.modelfile.manifest import Target, target_columns
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra

Show: TypeAlias = Callable[[Results, Spectra | None], None]
_Column: TypeAlias = tuple[str, list[str]]


@contextmanager
def result_printer(model: Model, output_format: str, *, cards: bool = False) -> Iterator[Show]:
    """Gives `show(results, spectra)`. With `cards`, the table format is one card for each scan."""
    printer: Show
    if output_format == "json":
        printer = _print_json
    elif output_format == "csv":
        printer = _CsvPrinter(model)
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
    click.echo(lines, nl=False)


class _CsvPrinter:
    """Works a column at a time, since a row object each would cost more than the prediction."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._started = False

    def __call__(self, results: Results, spectra: Spectra | None) -> None:
        columns = self._columns(results)
        lines = [] if self._started else [",".join(csv_cell(header) for header, _ in columns)]
        lines += map(",".join, zip(*(cells for _, cells in columns), strict=True))
        sys.stdout.write("\n".join([*lines, ""]))
        self._started = True

    def _columns(self, results: Results) -> list[_Column]:
        targets, outputs = self._model.targets, results.raw
        columns = [
            ("sample", [csv_cell(sample) for sample in results.samples]),
            ("status", results.statuses.tolist()),
            ("verdict", results.verdicts().tolist()),
        ]
        for target, span in zip(targets, target_columns(targets), strict=True):
            parts = _target_columns(target, outputs[:, span], results.trusted(target))
            parts.append(("_verdict", results.verdicts(target.name).tolist()))
            columns += [(target.name + suffix, cells) for suffix, cells in parts]
        columns += [(name, _cells(values, "%.3g")) for name, values in results.checks.items()]
        if repeats := results.source.repeats:
            columns.append(("scans", [str(each.scans) for each in repeats]))
            columns.append(("scans_used", [str(each.used) for each in repeats]))
            for name in (target.name for target in targets if target.width == 1):
                spreads = np.array([each.spread.get(name) for each in repeats], dtype=float)
                columns.append((f"{name}_spread", _cells(spreads, "%.3g")))
        if self._model.adjustment:
            columns.append(("adjustment", [csv_cell(self._model.adjustment)] * len(results)))
        columns.append(("reasons", [" ".join(codes) for codes in results.reason_codes()]))
        return columns


def _target_columns(target: Target, outputs: Floats, trusted: NDArray[np.bool_]) -> list[_Column]:
    """Headers are what follows the target's name."""
    first = outputs[:, 0]
    if target.classes:
        labels = np.array([csv_cell(label) for label in target.classes])
        called = np.where(np.isnan(first), "", labels[outputs.argmax(axis=1)])
        columns = [("", np.where(trusted, called, "").tolist())]
        for label, probabilities in zip(target.classes, outputs.T, strict=True):
            columns.append((f"_p_{label}", _cells(np.where(trusted, probabilities, np.nan))))
        return [*columns, ("_raw", called.tolist())]
    if target.screen:
        called = np.array(SCREEN_LABELS)[1 * (first > 1)]
        return [("", np.where(trusted, called, "").tolist()), ("_raw", _cells(first))]
    *numbers, detected = reported_number(target, first)
    columns = [
        (suffix, _cells(np.where(trusted & detected, each, np.nan)))
        for suffix, each in zip(("", "_low", "_high"), numbers, strict=True)
    ]
    if target.detection:
        limits = np.where(trusted, target.detection.detection_limit, np.nan)
        found = np.where(trusted, np.where(detected, "true", "false"), "")
        columns += [("_detected", found.tolist()), ("_detection_limit", _cells(limits))]
    return [*columns, ("_raw", _cells(first))]


def _cells(numbers: Floats, style: str = "%.7g") -> list[str]:
    text = f"{style} " * len(numbers) % tuple(numbers.tolist())
    return text.replace("nan", "").split(" ")[:-1]
