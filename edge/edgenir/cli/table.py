"""Results as lines of a table, printed as they come. Without rich, which would slow the start."""

from collections import Counter
from functools import cache

import click

from edgenir.formatting import wording
from edgenir.formatting.text import printable
from edgenir.inference.results import Results
from edgenir.model import Model
from edgenir_devices.spectra import Spectra


class TablePrinter:
    def __init__(self, model: Model) -> None:
        self._targets, self._adjustment = model.targets, model.adjustment
        self._widths: list[int] = []
        self._counts: Counter[str] = Counter()
        self._explanations: dict[str, str] = {}  # the first of each kind

    def __call__(self, results: Results, spectra: Spectra | None) -> None:
        rows = []
        for result in results:
            row = [result.sample, result.outcome]
            for target in self._targets:
                prediction = result.predictions[target.name]
                row += [wording.value_text(prediction, target)]
                row += [wording.certainty_text(prediction, target)]
            if result.repeats:
                row.append(wording.repeats_text(result.repeats, self._targets))
            remarks = [*result.reasons, *result.notes]
            rows.append([*row, ", ".join(code for code, _ in remarks)])
            self._counts[row[1]] += 1
            for code, text in remarks:
                self._explanations.setdefault(code, f"{code} ({result.sample}): {text}")
        lines = []
        if not self._widths:
            header = ["sample", "result"]
            for target in self._targets:
                header += [target.name, "95 % interval" if target.width == 1 else "certainty"]
            header += ["average of", "reasons"] if results.source.repeats else ["reasons"]
            self._widths = [max(map(len, cells)) for cells in zip(header, *rows, strict=True)]
            self._widths[1] = len("inconclusive")
            padded = "  ".join(map(str.ljust, header, self._widths))
            lines.append(click.style(printable(padded).rstrip(), bold=True))
        for row in rows:
            sample, outcome, *others = map(str.ljust, row, self._widths)
            line = f"{printable(sample)}  {_coloured(outcome)}  {printable('  '.join(others))}"
            lines.append(line.rstrip())
        click.echo("\n".join(lines))

    def finish(self) -> None:
        notes = [printable(text) for text in self._explanations.values()]
        if self._adjustment:
            notes.append(printable(f"Adjusted: {self._adjustment}"))
        if self._counts.total() > 1:
            notes.insert(0, ", ".join(f"{count} {word}" for word, count in self._counts.items()))
        if notes:
            click.echo("\n" + "\n".join(notes), err=True)


@cache
def _coloured(outcome: str) -> str:
    return click.style(outcome, fg=wording.COLOURS[outcome.rstrip()], bold=True)
