"""`edgenir measure`: fruit sizes from pictures, and the fits that they need."""

import math
import sys
from pathlib import Path
from typing import Any

import click
import numpy as np

from edgenir.cli import options
from edgenir.cli.fruit_options import Pictures, picture_options
from edgenir.cli.fruit_table import FruitPrinter
from edgenir.cli.report import print_report, print_table

_TABLE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("files", nargs=-1, type=click.Path(path_type=Path))
@picture_options
@click.option(
    "--known-length",
    type=float,
    metavar="MM",
    help="Fit the pixel scale: FILES show an object of this length.",
)
@click.option(
    "--fit-scale", type=_TABLE, metavar="TABLE", help="Fit it from file, length_mm and width_mm."
)
@click.option(
    "--fit-volume",
    type=_TABLE,
    metavar="TABLE",
    help="Fit the volume from length_mm, width_mm and volume_ml.",
)
@options.format_option
def measure(
    files: tuple[Path, ...],
    known_length: float | None,
    fit_scale: Path | None,
    fit_volume: Path | None,
    output_format: str,
    **settings: Any,
) -> None:
    """Measure the fruit in pictures, folders or videos, or before a camera."""
    pictures = Pictures(**settings)
    if known_length is not None or fit_scale or fit_volume:
        if bool(files) != (known_length is not None) or (files and fit_scale):
            raise click.UsageError("Give --known-length with pictures, or --fit-... with none.")
        fits = _fit(files, known_length, fit_scale, fit_volume, pictures.skin)
        print_report(fits, output_format, lambda: print_table(list(fits.items())))
        return
    sizer, printer, all_measured = pictures.sizer(), FruitPrinter(output_format), True
    for number, fruit in enumerate(pictures.fruit(sizer, files), 1):
        fruit = fruit._replace(sample=fruit.sample or str(number))
        whole = fruit.to_dict()
        shown = [*fruit.features, "frames", "status", *(["file"] if output_format == "csv" else [])]
        cells = {name: whole[name] for name in ("sample", *shown)}
        printer.show(whole, cells, [fruit.refusal] if fruit.refusal else [])
        pictures.save(fruit)
        all_measured &= not fruit.refusal
    printer.finish()
    if not sizer.scale:
        click.echo("Sizes need --mm-per-pixel, or a pixel scale from --known-length.", err=True)
    if not all_measured:
        sys.exit(options.NOT_ALL_CLEAR)


def _fit(
    files: tuple[Path, ...],
    length_mm: float | None,
    scale_table: Path | None,
    volume_table: Path | None,
    skin: str,
) -> dict[str, Any]:
    from edgenir.grading import fitting
    from edgenir_devices.camera.sources import expand

    fits: dict[str, Any] = {}
    if length_mm is not None:
        found = expand(files)
        sizes = np.tile([length_mm, math.nan], (len(found), 1))
        fits |= fitting.fit_scale(found, sizes, skin)._asdict()
    if scale_table:
        fits |= fitting.fit_scale_from_table(scale_table, skin)._asdict()
    if volume_table:
        fits |= fitting.fit_volume(volume_table)._asdict()
    return fits
