"""Results as lines of a table, printed as they come. Without rich, which would slow the start."""

from collections import Counter

import click

from edgenir.cli import wording
from edgenir.cli.text import printable
from edgenir.inference.results import Results
from edgenir.model import Model
from edgenir_devices.spectra import Spectra

_MOST_EXPLANATIONS = 20


class TablePrinter:
    def __init__(self, model: Model) -> None:
        self._targets = model.targets
        self._widths: list[int] = []
        self._counts: Counter[str] = Counter()
        self._explanations: dict[tuple[str, str], None] = {}

    def __call__(self, results: Results, spectra: Spectra) -> None:
        rows = []
        for result in results:
            row = [result.sample, wording.outcome(result)]
            for target in self._targets:
                prediction = result.predictions[target.name]
                row += [wording.value_text(prediction, target)]
                row += [wording.certainty_text(prediction, target)]
            rows.append([*row, ", ".join(reason.code for reason in result.reasons)])
            self._counts[row[1]] += 1
            if len(self._explanations) < _MOST_EXPLANATIONS:
                self._explanations.update(dict.fromkeys(result.reasons))
        lines = []
        if not self._widths:
            header = ["sample", "result"]
            for target in self._targets:
                header += [target.name, "certainty" if target.classes else "95 % interval"]
            header.append("reasons")
            self._widths = [max(map(len, cells)) for cells in zip(header, *rows, strict=True)]
            self._widths[1] = len("inconclusive")
            lines.append(click.style("  ".join(self._padded(header)).rstrip(), bold=True))
        for row in rows:
            cells = self._padded(row)
            cells[1] = click.style(cells[1], fg=wording.COLOURS[row[1]], bold=True)
            lines.append("  ".join(cells).rstrip())
        click.echo("\n".join(lines))

    def finish(self) -> None:
        notes = [printable(f"{code}: {text}") for code, text in self._explanations]
        if self._counts.total() > 1:
            notes.insert(0, ", ".join(f"{count} {word}" for word, count in self._counts.items()))
        if notes:
            click.echo("\n" + "\n".join(notes), err=True)

    def _padded(self, row: list[str]) -> list[str]:
        return [printable(cell).ljust(width) for cell, width in zip(row, self._widths, strict=True)]
