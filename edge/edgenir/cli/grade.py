"""`edgenir grade`: grade and record fruit."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import click

from edgenir.cli import options
from edgenir.cli.dialogue import device_option, operator_option
from edgenir.cli.fruit_options import (
    RESTING_FRAMES,
    Line,
    Pictures,
    line_options,
    note_unmeasured,
    picture_options,
)
from edgenir.cli.fruit_table import FruitPrinter
from edgenir.formatting import wording
from edgenir.formatting.text import printable
from edgenir.grading import weights
from edgenir.grading.fruit import WEIGHT, Fruit, table_fruit
from edgenir.grading.rules import PRESETS
from edgenir.grading.station import Graded, GradingStation
from edgenir.model import Model, load
from edgenir.records import Records
from edgenir.station import Label
from edgenir_devices.drivers import Device, open_device
from edgenir_devices.features import find_feature, read_features
from edgenir_devices.readers.cells import is_doubtful, is_number, number

_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".gz")


@click.command()
@click.argument("files", nargs=-1, type=click.Path(path_type=Path))
@line_options
@click.option("--show-rules", is_flag=True, help="Print the preset as a table to edit.")
@picture_options
@click.option("--weight", type=float, metavar="GRAMS", help="The weight of the one fruit.")
@click.option(
    "--weights",
    "weight_table",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A table of sample_id or file, and weight_g.",
)
@click.option(
    "--feature",
    "typed",
    multiple=True,
    metavar="NAME=VALUE",
    help="Grade one fruit from typed values, such as length_cm=13.",
)
@click.option("--unit", "units", multiple=True, help="For a bare column, such as length=cm.")
@options.table_options
@click.option("--nir", metavar="MODEL", help="Also scan each fruit, and judge it with this model.")
@device_option
@click.option("--sample", default="", metavar="ID", help="The fruit's name.")
@operator_option
@options.format_option
def grade(
    files: tuple[Path, ...],
    show_rules: bool,
    weight: float | None,
    weight_table: Path | None,
    typed: tuple[str, ...],
    units: tuple[str, ...],
    table: dict[str, Any],
    nir: str | None,
    uri: str | None,
    sample: str,
    operator: str,
    output_format: str,
    **settings: Any,
) -> None:
    """Grade and record fruit, from pictures, videos, a camera or tables of measurements."""
    line = Line.take_from(settings)
    pictures, label = Pictures(**settings), Label(sample, operator).checked()
    if show_rules:
        click.echo(PRESETS["cat-chu"].read_text(), nl=False)
        return
    if files and files[0].suffix.lower() == ".enir" and not line.model_path:  # as `predict` does
        line.model_path, files = str(files[0]), files[1:]
    if bool(nir) != bool(uri):
        raise click.UsageError("Give --nir and --device together.")
    if sum(each is not None for each in (weight, weight_table, line.scale_uri)) > 1:
        raise click.UsageError("Give only one of --weight, --weights and --scale.")
    nir_model = load(nir) if nir else None
    has_camera = pictures.camera is not None
    if has_camera and (line.scale_uri or nir):  # the fruit must still be there
        pictures.frames = pictures.frames or RESTING_FRAMES
    with ExitStack() as stack:
        station = line.station(stack, stack.enter_context(Records()))
        if weight is not None:
            station.weigher = weights.typed(weight)
        if weight_table:
            station.weigher = weights.from_table(weight_table, units)
        device = stack.enter_context(open_device(uri)) if uri else None
        tables = bool(files) and all(file.suffix.lower() in _TABLES for file in files)
        pictured = not tables and (bool(files) or has_camera)
        if typed or (station.weigher and not (files or has_camera)):
            if files or has_camera:
                raise click.UsageError("--feature takes the place of files and a camera.")
            fruits: Iterable[Fruit] = [_typed_fruit(station, typed)]
        elif tables:
            rows = _table_fruit(station, files, () if weight_table else units, table)
            fruits = islice(rows, pictures.count)
        else:
            sizer = pictures.sizer()
            fruits = pictures.fruit(sizer, files)
            note_unmeasured(station, sizer.features)
        reads_at_once = line.scale_uri or (device and _scans_at_once(device))
        if sample or weight is not None or (reads_at_once and not has_camera):
            fruits = islice(fruits, 1) if has_camera else _only_one(fruits)
        if tables and not (device or line.scale_uri or line.gates):
            answers = station.grade_rows(fruits, label)
        else:
            answers = station.grade_each(fruits, label, nir_model, device)
        all_clear = _print(answers, station, nir_model, pictures, pictured, output_format)
    if not all_clear:
        sys.exit(options.NOT_ALL_CLEAR)


def _scans_at_once(device: Device) -> bool:
    """Say whether it would scan for each file with no pause to change the fruit."""
    return not (device.waits_for_operator or device.simulated)


def _only_one(fruits: Iterable[Fruit]) -> list[Fruit]:
    if len(first := list(islice(fruits, 2))) > 1:
        raise click.UsageError(
            "There are several fruit, and --sample, --weight, --scale or --device would give them "
            "all one fruit's name, weight or scan. Grade them one at a time, or use --weights "
            "TABLE, or --one-fruit if the pictures are of one."
        )
    return first


def _typed_fruit(station: GradingStation, typed: tuple[str, ...]) -> Fruit:
    features, known = {}, station.grader.features
    wanted = _not_weighed(station)
    for text in typed:
        name, _, value = (part.strip() for part in text.partition("="))
        if not is_number(value) or ("," in value and is_doubtful(value)):
            raise click.UsageError(f"Write a feature like length_cm=13.5, not {text!r}.")
        others = [each for each in wanted if not find_feature((name,), each)]
        if others == wanted:
            raise click.UsageError(f"Give each of {', '.join(known)} at most once, not {text!r}.")
        wanted = others
        features[name] = number(value)
    note_unmeasured(station, list(features))
    return Fruit("", features)


def _table_fruit(
    station: GradingStation,
    files: tuple[Path, ...],
    units: tuple[str, ...],
    table_options: dict[str, Any],
) -> Iterator[Fruit]:
    for file in files:
        table = read_features(file, units, **table_options)
        fruits = list(table_fruit(table, station.grader.features, file.name))
        note_unmeasured(station, list(table.columns))
        yield from fruits


def _not_weighed(station: GradingStation) -> list[str]:
    """Return the grader's features, without a weight that comes from elsewhere."""
    weighed = (WEIGHT,) if station.weigher else ()
    return [name for name in station.grader.features if not find_feature(weighed, name)]


def _print(
    answers: Iterable[Graded],
    station: GradingStation,
    nir_model: Model | None,
    pictures: Pictures,
    pictured: bool,
    output_format: str,
) -> bool:
    printer, grader, all_clear = FruitPrinter(output_format), station.grader, True
    for graded in answers:
        fruit, outside, inside, record = graded
        details = graded.details
        cells: dict[str, Any] = {"sample": outside.sample, "result": record.outcome}
        cells |= {grader.target: details.grade, "lane": details.lane}
        cells |= {name: fruit.get(name) for name in grader.features}
        if inside and nir_model:
            for target in nir_model.targets:
                cells[f"nir_{target.name}"] = wording.value_text(
                    inside.predictions[target.name], target
                )
        if pictured:
            cells["video"] = "yes" if details.video else "no"
        printer.show(graded.to_dict(), cells, [*record.reasons, *record.warnings])
        if details.gate_missed:  # now, while the fruit can still be found
            alarm = f"GATE MISSED: move {outside.sample} to lane {graded.lane} by hand."
            click.secho(printable(alarm), fg="red", bold=True, err=True)
        pictures.save(fruit)
        all_clear &= graded.clear
    printer.finish()
    return all_clear
