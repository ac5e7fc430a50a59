"""Results as lines of a table. Without rich, which would slow the start."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain, repeat

import click

from edgenir.cli.alike import Alike, find_alike
from edgenir.formatting import wording
from edgenir.formatting.text import printable
from edgenir.inference.result import Result
from edgenir.inference.results import Results
from edgenir.model import Model
from edgenir_devices.spectra import Spectra

_ROWS_FOR_WIDTHS = 200


class TablePrinter:
    """Prints each batch of results. `finish` then sums them up and explains the codes."""

    def __init__(self, model: Model) -> None:
        self._model, self._targets = model, model.targets
        self._widths: list[int] = []
        self._waiting: list[list[list[str]]] = []  # batches of columns
        self._has_repeats = False
        self._counts: Counter[str] = Counter()
        self._explanations: dict[str, str] = {}  # the first of each kind

    def __call__(self, results: Results, spectra: Spectra | None) -> None:
        if alike := find_alike(self._model, results, worded_notes=False):
            columns = self._filled_in(alike, results.samples)
        else:
            columns = list(map(list, zip(*map(self._cells, results), strict=True)))
        if not columns:
            return
        self._counts.update(columns[1])
        self._has_repeats = bool(results.source.repeats)
        self._waiting.append(columns)
        if self._widths or self._counts.total() >= _ROWS_FOR_WIDTHS:
            self.flush()

    def flush(self) -> None:
        """Print the rows that were held back, so that several files' rows line up."""
        batches, self._waiting = self._waiting, []
        if not batches:
            return
        columns = [list(chain(*parts)) for parts in zip(*batches, strict=True)]
        if not self._widths:
            self._print_header(columns)
        padded = [
            map(str.ljust, _printable(cells), repeat(width))
            for cells, width in zip(columns, self._widths, strict=False)
        ]
        if sys.stdout.isatty():
            padded[1] = map(_coloured, padded[1])
        lines = map("  ".join, zip(*padded, strict=True))
        click.echo("\n".join(map(str.rstrip, lines)))

    def _cells(self, result: Result) -> list[str]:
        cells = [result.sample, result.outcome]
        for target in self._targets:
            prediction = result.predictions[target.name]
            cells += [wording.value_text(prediction, target)]
            cells += [wording.certainty_text(prediction, target)]
        if result.repeats:
            cells.append(wording.repeats_text(result.repeats, self._targets))
        remarks = [*result.reasons, *result.notes]
        for code, text in remarks:
            self._explanations.setdefault(code, f"{code} ({result.sample}): {text}")
        return [*cells, ", ".join(dict(remarks))]

    def _filled_in(self, alike: Alike, samples: Sequence[str]) -> list[list[str]]:
        """Return the columns that `_cells` would give."""
        examples = {row: self._cells(result) for row, result in alike.examples.items()}
        rows = [examples[row] for row in alike.example_rows]
        columns = [list(samples), [cells[1] for cells in rows]]
        for target in self._targets:
            style, unit = repeat(wording.number_format(target)), wording.with_unit("", target)
            values, lows, highs, _ = (map(format, n, style) for n in alike.numbers[target.name])
            columns.append([value + unit for value in values])
            columns.append(list(map(" to ".join, zip(lows, highs, strict=True))))
        columns.append([cells[-1] for cells in rows])
        for row, cells in examples.items():
            for column, cell in zip(columns, cells, strict=True):
                column[row] = cell
        return columns

    def _print_header(self, columns: list[list[str]]) -> None:
        header = ["sample", "result"]
        for target in self._targets:
            header += [target.name, "95 % interval" if target.width == 1 else "certainty"]
        header += ["average of", "reasons"] if self._has_repeats else ["reasons"]
        self._widths = [
            max(map(len, [name, *cells])) for name, cells in zip(header, columns, strict=True)
        ]
        self._widths[1] = len("inconclusive")
        click.secho(printable("  ".join(map(str.ljust, header, self._widths))).rstrip(), bold=True)

    def finish(self) -> None:
        notes = [printable(text) for text in self._explanations.values()]
        if self._model.adjustment:
            notes.append(printable(f"Adjusted: {self._model.adjustment}"))
        if self._counts.total() > 1:
            notes.insert(0, ", ".join(f"{count} {word}" for word, count in self._counts.items()))
        if notes:
            click.echo("\n" + "\n".join(notes), err=True)


def _printable(cells: list[str]) -> Iterable[str]:
    return cells if "".join(cells).isprintable() else map(printable, cells)


@cache
def _coloured(outcome: str) -> str:
    return click.style(outcome, fg=wording.COLOURS[outcome.rstrip()], bold=True)
