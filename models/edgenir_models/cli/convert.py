"""The `convert` and `export` commands. Heavy libraries load only once one runs."""

from pathlib import Path
from typing import Any

import click

from edgenir.cli.options import format_option
from edgenir.engines import GRAPH_FORMATS
from edgenir.model import load
from edgenir_converters.quantization import DRIFT_TOLERANCE, PRECISIONS
from edgenir_devices.storage import write_atomically
from edgenir_devices.units import parse_units
from edgenir_models.cli import options
from edgenir_models.cli.output import desk_work, keep_old, save_and_show, say


@click.command()
@click.argument("source", type=options.PATH)
@click.option(
    "--data",
    multiple=True,
    required=True,
    type=options.PATH,
    help="The spectra that it was trained on, with their reference values.",
)
@click.option(
    "--validation",
    multiple=True,
    type=options.PATH,
    help="Samples that it never saw. Intervals and limits need them.",
)
@options.target_options
@options.steps_option
@click.option(
    "--to",
    type=click.Choice(GRAPH_FORMATS, case_sensitive=False),
    help="A network's format. Default: the source's own, and tflite for TensorFlow.",
)
@click.option(
    "--precision",
    type=click.Choice(PRECISIONS, case_sensitive=False),
    help="Force a network's precision. Default: chosen by measurement.",
)
@click.option(
    "--tolerance",
    type=click.FloatRange(0, min_open=True),
    default=DRIFT_TOLERANCE,
    show_default=True,
    help="How far quantizing may move the answers, as a share of the float model's RMSE.",
)
@click.option("--classes", help="The label of each output, in order, such as 'pure,diluted'.")
@click.option(
    "--output-scale",
    "output_scales",
    type=(float, float),
    multiple=True,
    metavar="SCALE OFFSET",
    help="For a model trained on scaled targets: target = output x SCALE + OFFSET. One a target.",
)
@click.option(
    "--output-log",
    type=click.Choice(["ln", "log10", "log1p"]),
    help="For a model trained on this logarithm of its targets. It is undone after --output-scale.",
)
@click.option(
    "--allow-pickle-to-run-code",
    is_flag=True,
    help="Open a pickle or joblib file, which runs any code that is in it.",
)
@options.name_option
@options.output_option()
@options.reader_options
@format_option
def convert(
    source: Path,
    data: tuple[Path, ...],
    validation: tuple[Path, ...],
    targets: tuple[str, ...],
    units: tuple[str, ...],
    classes: str | None,
    output: Path,
    name: str | None,
    reader: options.Reader,
    output_format: str,
    **settings: Any,
) -> None:
    """Turn a model trained elsewhere into a model file.

    SOURCE is a .keras, .h5, .onnx, .tflite or .skops file, a SavedModel folder, XGBoost's .json
    or .ubj, or a pickle.
    """
    if not targets:
        raise click.UsageError("Missing option '--target'.")
    with desk_work("Converting", at_once=True) as progress:
        progress("Converting", 0, None)
        from edgenir_converters import conversion

        model = conversion.convert(
            source,
            reader.spectra(data),
            targets,
            validation=reader.spectra(validation) if validation else None,
            classes=classes.split(",") if classes else (),
            units=parse_units(units, targets),
            name=name or output.stem,
            **settings,
        )
    save_and_show(model, output, output_format)


@click.command()
@options.model_argument
@click.option(
    "-o",
    "--output",
    required=True,
    type=options.FILE,
    help="The .onnx or .tflite file to write.",
)
@click.option("--instrument", help="Whose correction to write, if the model has several.")
def export(model_path: str, output: Path, instrument: str | None) -> None:
    """Write a whole model as one plain ONNX or TFLite graph."""
    with desk_work("Exporting"):
        from edgenir_converters.export import whole

        model = load(model_path)
        content = whole.graph_for(model, output, instrument)
    keep_old(output, content)  # it may be the graph that the model was converted from
    write_atomically(output, content)
    say(f"Saved {output}")
    for target in model.targets:
        if target.useless:
            say(f"The model is useless for {target.name}. Do not act on it.")
