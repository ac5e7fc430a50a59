"""One result as a card that can be read while holding a probe."""

import numpy as np
from rich.console import Console, Group, RenderableType
from rich.panel import Panel
from rich.text import Text

from edgenir.cli.plot import line_plot
from edgenir.formatting import wording
from edgenir.formatting.text import printable
from edgenir.inference.result import Result
from edgenir.inference.results import Results
from edgenir.model import Model
from edgenir_devices.signals import UNKNOWN
from edgenir_devices.spectra import Spectra

_WIDTH = 72
_LETTERS = {
    "A": ("▄▀▀▄", "█▄▄█", "█  █"),
    "C": ("▄▀▀▀", "█   ", "▀▄▄▄"),
    "D": ("█▀▀▄", "█  █", "█▄▄▀"),
    "E": ("█▀▀▀", "█▀▀ ", "█▄▄▄"),
    "F": ("█▀▀▀", "█▀▀ ", "█   "),
    "I": ("▀█▀", " █ ", "▄█▄"),
    "K": ("█ ▄▀", "██  ", "█ ▀▄"),
    "L": ("█   ", "█   ", "█▄▄▄"),
    "N": ("█▄ █", "█▀▄█", "█ ▀█"),
    "O": ("▄▀▀▄", "█  █", "▀▄▄▀"),
    "P": ("█▀▀▄", "█▄▄▀", "█   "),
    "R": ("█▀▀▄", "█▄▄▀", "█ ▀▄"),
    "S": ("▄▀▀▀", " ▀▀▄", "▄▄▄▀"),
    "U": ("█  █", "█  █", "▀▄▄▀"),
    "V": ("█   █", "▀▄ ▄▀", " ▀▄▀ "),
}


def print_cards(model: Model, results: Results, spectra: Spectra | None) -> None:
    console = Console(highlight=False)
    width = min(_WIDTH, console.width)
    drawn = console.encoding.startswith("utf")
    for row, result in enumerate(results):
        outcome = result.outcome
        colour = wording.COLOURS[outcome]
        parts: list[RenderableType] = []
        if drawn:
            word = outcome.upper() if result.status == "ok" else "REFUSED"
            parts += [_banner(word, width - 4, colour), ""]
        parts += _values(model, result)
        parts += [Text(printable(reason.text), style=colour) for reason in result.reasons]
        parts += [Text(printable(note.text), style="yellow") for note in result.notes]
        if drawn and spectra and np.isfinite(spectra.values[row]).any():
            parts += ["", *_plot(spectra, row, width - 4)]
        title = Text(printable(f"{result.sample}: {outcome.upper()}"), style="bold")
        console.print(
            Panel(Group(*parts), title=title, title_align="left", border_style=colour, width=width)
        )


def _banner(word: str, width: int, colour: str) -> Text:
    lines = [" ".join(_LETTERS[letter][line] for letter in word) for line in range(3)]
    return Text("\n".join(lines) if len(lines[0]) <= width else word, style=f"bold {colour}")


def _values(model: Model, result: Result) -> list[Text]:
    lines = []
    for target in model.targets:
        prediction = result.predictions[target.name]
        if (text := wording.value_text(prediction, target)) != "-":
            certainty = wording.certainty_text(prediction, target)
            notes = [] if certainty == "-" else [certainty]
            if prediction.low is not None and prediction.high is not None:
                notes = [f"95 % interval {certainty}"]
            if target.limit and not target.screen:
                notes.append(f"limit {target.limit.text}")
            value = printable(f"{target.name} {text}")
            lines.append(Text.assemble((value, "bold"), "   ", printable(", ".join(notes))))
    if result.repeats and result.repeats.used:
        average = wording.repeats_text(result.repeats, model.targets)
        lines.append(Text(printable(f"Average of {average}")))
    if result.adjustment:
        lines.append(Text(printable(f"Adjusted: {result.adjustment}"), style="dim"))
    return lines


def _plot(spectra: Spectra, row: int, width: int) -> list[Text]:
    curve = line_plot(spectra.values[row][np.argsort(spectra.axis)], width, height=3)
    start, end = f"{spectra.axis.min():.0f}", f"{spectra.axis.max():.0f} {spectra.axis_unit}"
    signal = "" if spectra.signal == UNKNOWN else spectra.signal
    scale = start + signal.center(width - len(start) - len(end)) + end
    return [Text("\n".join(curve)), Text(scale, style="dim")]
