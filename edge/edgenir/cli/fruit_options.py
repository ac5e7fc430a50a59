"""What `measure`, `weigh`, `grade` and `kiosk` share. Nothing here imports OpenCV."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, fields
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import click

from edgenir.cli.options import together
from edgenir.formatting.text import printable
from edgenir.grading.fruit import Fruit
from edgenir_devices.camera import CameraSource, parse_camera

if TYPE_CHECKING:
    from edgenir.grading.sizing import FruitSizer
    from edgenir.grading.station import GradingStation
    from edgenir.records import Records

RESTING_FRAMES = 15  # of a fruit that lies still, to be weighed or scanned


scale_option = click.option(
    "--scale", "scale_uri", metavar="URI", help="hx711[?dout=5&sck=6] or serial:PORT[?baud=9600]."
)
camera_options = together(
    click.option(
        "--camera",
        type=parse_camera,
        metavar="CAMERA",
        help="pi for a Pi camera module, a USB camera's number such as 0, or a video.",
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
picture_options = together(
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
line_options = together(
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
        """Open the line. Its scale and gates are closed with `stack`."""
        from edgenir.grading import graders, rules, station
        from edgenir.model import load

        model = load(self.model_path) if self.model_path else None
        if model and self.rules:
            raise click.UsageError("Grade by either --rules or a model.")
        grader = graders.ModelGrader(model) if model else rules.load_rules(self.rules or "cat-chu")
        parts = self.scale_uri, self.gates, self.gate_delay, self.gate_pulse
        return stack.enter_context(station.open_line(grader, records, *parts))


@dataclass
class Pictures:
    """The values of `picture_options`, or of `camera_options` alone."""

    camera: "CameraSource | None"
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
    """Say, before the first fruit, which of the grader's features will be missing."""
    missing = station.unmeasured(available)
    if skipped := [name for name in missing if name in station.grader.optional]:
        click.echo(printable(f"Not measured, so not graded on: {', '.join(skipped)}."), err=True)
    if needed := [name for name in missing if name not in skipped]:
        text = (
            f"Not measured, so no fruit can pass: {', '.join(needed)}. Measure that too, or give "
            "--rules a table without it."
        )
        click.secho(printable(text), fg="yellow", err=True)


def _until_interrupted(fruits: Iterator[Fruit]) -> Iterator[Fruit]:
    click.secho("Watching for fruit. Ctrl-C stops.", dim=True, err=True)
    with suppress(KeyboardInterrupt):
        yield from fruits
