"""The parts of a report, as plain data, and the one template that shows them."""

from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.resources import files
from typing import NamedTuple, TypeAlias

import jinja2

from edgenir.version import __version__
from edgenir_models.reports.saving import SIGNATURE


class Plot(NamedTuple):
    """`source` is a data URI. `title` also stands in for the picture."""

    source: str
    title: str
    caption: str
    wide: bool


class Table(NamedTuple):
    """`figures` are the columns of numbers, and `marked` the rows that stand out.

    With `diagonal`, the cell in which each row meets its own column stands out.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    metrics: Sequence[int] = ()
    marked: Sequence[int] = ()
    caption: str = ""
    diagonal: bool = False


class Facts(NamedTuple):
    pairs: Sequence[tuple[str, object]]


class Tiles(NamedTuple):
    """Headline figures: a name, a value and a remark for each."""

    tiles: Sequence[tuple[str, str, str]]


class Heading(NamedTuple):
    text: str


Block: TypeAlias = str | Plot | Table | Facts | Tiles | Heading


class Section(NamedTuple):
    heading: str
    blocks: Sequence[Block]


class Page(NamedTuple):
    """`alarms` and then `cautions` stand above everything else."""

    kind: str
    name: str
    summary: str
    sections: Sequence[Section]
    alarms: Sequence[str] = ()
    cautions: Sequence[str] = ()

    def html(self) -> str:
        environment = jinja2.Environment(
            autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        environment.filters |= {"shown": shown, "kind": lambda block: type(block).__name__}
        template = environment.from_string((files(__package__) / "page.html").read_text("utf-8"))
        made = f"Made by edgenir {__version__} on {datetime.now(UTC):%Y-%m-%d at %H:%M} UTC."
        return SIGNATURE + template.render(page=self, made=made)


def shown(value: object) -> str:
    """Three significant figures, which is all that a validation can support."""
    if isinstance(value, float):
        text = f"{value:.0f}" if abs(value) >= 99.95 else f"{value + 0.0:#.3g}" if value else "0"
        return text.replace("-", "\N{MINUS SIGN}")
    if isinstance(value, dict):
        return "; ".join(f"{name}: {shown(each)}" for name, each in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(shown, value))
    return "\N{EN DASH}" if value is None else str(value)
