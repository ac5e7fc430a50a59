"""Prints results as a table, cards, JSON lines or CSV."""

import csv
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeAlias

import numpy as np

from edgenir.cli.text import spreadsheet_safe
from edgenir.inference.results import Results
from edgenir.model import Model
from edgenir.modelfile.manifest import target_columns
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra

Show: TypeAlias = Callable[[Results, Spectra], None]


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

    def show(results: Results, spectra: Spectra) -> None:
        printer(results, spectra)
        sys.stdout.flush()  # whoever reads a pipe is waiting for this scan

    yield show
    if finish := getattr(printer, "finish", None):
        finish()


def _print_json(results: Results, spectra: Spectra) -> None:
    sys.stdout.writelines(json.dumps(result.to_dict()) + "\n" for result in results)


class _CsvPrinter:
    """Works a column at a time, since a row object each would cost more than the prediction."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._writer = csv.writer(sys.stdout, lineterminator="\n")
        self._started = False

    def __call__(self, results: Results, spectra: Spectra) -> None:
        columns = self._columns(results)
        if not self._started:
            self._writer.writerow(spreadsheet_safe(header) for header, _ in columns)
            self._started = True
        self._writer.writerows(zip(*(cells for _, cells in columns), strict=True))

    def _columns(self, results: Results) -> list[tuple[str, list[str]]]:
        statuses, outputs, targets = results.statuses, results.raw, self._model.targets
        refused = np.flatnonzero(statuses != "ok").tolist()

        def trusted(cells: list[str]) -> list[str]:
            cells = cells.copy()
            for row in refused:
                cells[row] = ""
            return cells

        columns = [
            ("sample", [spreadsheet_safe(sample) for sample in results.samples]),
            ("status", statuses.tolist()),
            ("verdict", results.verdicts().tolist()),
        ]
        for target, span in zip(targets, target_columns(targets), strict=True):
            name, values = target.name, outputs[:, span]
            if target.classes:
                labels = np.array([*map(spreadsheet_safe, target.classes), ""])
                raw = labels[np.where(np.isnan(values[:, 0]), -1, values.argmax(axis=1))].tolist()
                details = list(zip(target.classes, values.T, strict=True))
            else:
                raw = _cells(values[:, 0])
                margin = target.interval.margin if target.interval else np.nan
                details = [("low", values[:, 0] - margin), ("high", values[:, 0] + margin)]
            columns.append((name, trusted(raw)))
            columns += [(f"{name}_{part}", trusted(_cells(numbers))) for part, numbers in details]
            columns.append((f"{name}_raw", raw))
            columns.append((f"{name}_verdict", results.verdicts(name).tolist()))
        columns += [(name, _cells(values, "%.3g")) for name, values in results.checks.items()]
        columns.append(("reasons", [" ".join(codes) for codes in results.reason_codes()]))
        return columns


def _cells(numbers: Floats, style: str = "%.7g") -> list[str]:
    text = f"{style} " * len(numbers) % tuple(numbers.tolist())
    return text.replace("nan", "").split(" ")[:-1]
