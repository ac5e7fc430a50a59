"""The parts of a report, as plain data. One renderer prints them, and another writes HTML."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias


class Table(NamedTuple):
    """Rows under a header. The first `text_columns` hold words, and the others figures.

    HTML adds the `caption`, a remark for each row, and emphasis: on the `marked` rows or, with
    `diagonal`, on each cell where a row meets its own column.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    title: str = ""
    text_columns: int = 1
    caption: str = ""
    remarks: Sequence[str] = ()
    marked: Sequence[int] = ()
    diagonal: bool = False


class Facts(NamedTuple):
    """Names with their values."""

    pairs: Sequence[Sequence[object]]
    title: str = ""
    warning: bool = False


class Tiles(NamedTuple):
    """Headline figures: a name, a value and a remark for each. Only HTML shows them."""

    tiles: Sequence[tuple[str, str, str]]


class Plot(NamedTuple):
    """A picture, drawn on Matplotlib's axes when it is needed. Sizes and margins are in inches."""

    draw: Callable[[Any], object]
    title: str
    caption: str
    wide: bool = False
    height: float = 3.7
    left: float = 0.8


class Heading(NamedTuple):
    text: str


Block: TypeAlias = str | Plot | Table | Facts | Tiles | Heading


class Section(NamedTuple):
    heading: str
    blocks: Sequence[Block]


class Page(NamedTuple):
    """A whole report. `alarms`, and then `cautions`, stand above everything else."""

    kind: str
    name: str
    summary: str
    sections: Sequence[Section]
    alarms: Sequence[str] = ()
    cautions: Sequence[str] = ()


def shown(value: object) -> str:
    """Write a cell, with three significant figures: all that a validation can support."""
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 999.5 else f"{value + 0.0:.3g}"
    if isinstance(value, Mapping):
        return "; ".join(f"{name}: {shown(each)}" for name, each in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(shown, value))
    return "-" if value is None else str(value)
