"""What `measure`, `weigh`, `grade` and `kiosk` share. Nothing here imports OpenCV."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, fields
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import click

from edgenir.formatting.text import printable
from edgenir.grading.fruit import Fruit

if TYPE_CHECKING:
    from edgenir.grading.sizing import FruitSizer
    from edgenir.grading.station import GradingStation
    from edgenir.records import Records

RESTING_FRAMES = 15  # of a fruit that lies still, to be weighed or scanned


def _together(*options: Any) -> Callable[[Any], Any]:
    return lambda command: reduce(lambda done, option: option(done), reversed(options), command)


def _camera(text: str) -> int | Path:
    if text.isdecimal() and len(text) <= 2:
        return int(text)
    if not Path(text).is_file():
        raise ValueError(f"{text!r} is neither a number from 0 to 99 nor a video file.")
    return Path(text)


scale_option = click.option(
    "--scale", "scale_uri", metavar="URI", help="hx711[:FOLDER] or serial:PORT[?baud=9600]."
)
camera_options = _together(
    click.option(
        "--camera", type=_camera, metavar="N", help="A camera, usually 0, or a video in its place."
    ),
    click.option("--mm-per-pixel", type=float, help="Default: the fitted pixel scale."),
    click.option(
        "--skin",
        type=click.Choice(["any", "green"], case_sensitive=False),
        default="any",
        show_default=True,
        help="green is the fixed range of the Cat Chu study.",
    ),
    click.option(
        "--frames",
        type=click.IntRange(1, 900),
        metavar="N",
        help="Answer after N frames of a fruit, without waiting for it to leave.",
    ),
)
picture_options = _together(
    camera_options,
    click.option("--one-fruit", is_flag=True, help="The pictures show one fruit as it rolls."),
    click.option("--count", type=click.IntRange(1), metavar="N", help="Stop after N fruit."),
    click.option(
        "--annotate",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="FOLDER",
        help="Save each fruit's picture here, with what was measured drawn on it.",
    ),
)
line_options = _together(
    click.option("--rules", metavar="TABLE", help="A table of bounds. Default: cat-chu."),
    click.option(
        "--model", "model_path", metavar="MODEL", help="Grade by this model, not by rules."
    ),
    scale_option,
    click.option(
        "--gate",
        "gates",
        multiple=True,
        metavar="LANE=PIN[@SECONDS]",
        help="Pulse this GPIO pin for a grade, or for reject.",
    ),
    click.option(
        "--gate-delay",
        type=click.FloatRange(0),
        default=0.0,
        metavar="SECONDS",
        help="From the camera to a gate that has no delay of its own.",
    ),
    click.option("--gate-pulse", type=float, default=0.2, show_default=True, metavar="SECONDS"),
)


@dataclass
class Line:
    """The values of `line_options`."""

    rules: str | None
    model_path: str | None
    scale_uri: str | None
    gates: tuple[str, ...]
    gate_delay: float
    gate_pulse: float

    @classmethod
    def take_from(cls, settings: dict[str, Any]) -> Self:
        return cls(*(settings.pop(field.name) for field in fields(cls)))

    def station(self, stack: ExitStack, records: "Records") -> "GradingStation":
        """Its scale and gates are closed with `stack`."""
        from edgenir.grading import gates, graders, rules, station, weights
        from edgenir.model import load
        from edgenir_devices.scale import open_scale

        model = load(self.model_path) if self.model_path else None
        if model and self.rules:
            raise click.UsageError("Grade by either --rules or a model.")
        grader = graders.ModelGrader(model) if model else rules.load_rules(self.rules or "cat-chu")
        made = station.GradingStation(grader, records)
        if self.scale_uri:
            made.weigher = weights.from_scale(stack.enter_context(open_scale(self.scale_uri)))
        if self.gates:
            pins = gates.parse_gates(self.gates, grader.grades, self.gate_delay)
            made.gates = stack.enter_context(gates.Gates(pins, self.gate_pulse))
        return made


@dataclass
class Pictures:
    """The values of `picture_options`, or of `camera_options` alone."""

    camera: int | Path | None
    mm_per_pixel: float | None
    skin: str
    frames: int | None
    one_fruit: bool = False
    count: int | None = None
    annotate: Path | None = None

    def sizer(self) -> "FruitSizer":
        from edgenir.grading.sizing import FruitSizer

        return FruitSizer(self.mm_per_pixel, self.skin)

    def fruit(self, sizer: "FruitSizer", files: tuple[Path, ...]) -> Iterator[Fruit]:
        if bool(files) == (self.camera is not None):
            raise click.UsageError("Give either files or --camera.")
        if self.camera is None:
            return islice(sizer.read(files, self.one_fruit, self.frames), self.count)
        return islice(_until_interrupted(sizer.watch(self.camera, self.frames)), self.count)

    def save(self, fruit: Fruit) -> None:
        if self.annotate and fruit.sighting:
            from edgenir.grading.pictures import save_annotated

            save_annotated(fruit, self.annotate)


def note_unmeasured(station: "GradingStation", available: Sequence[str]) -> None:
    if missing := station.unmeasured(available):
        click.echo(printable(f"Not measured, so not graded on: {', '.join(missing)}."), err=True)


def _until_interrupted(fruits: Iterator[Fruit]) -> Iterator[Fruit]:
    click.secho("Watching for fruit. Ctrl-C stops.", dim=True, err=True)
    with suppress(KeyboardInterrupt):
        yield from fruits
