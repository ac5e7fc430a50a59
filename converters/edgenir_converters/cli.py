"""The `convert` and `export` commands. Heavy libraries load only once one runs."""

from pathlib import Path
from typing import Any

import click

from edgenir.cli import options
from edgenir.cli.info import print_model_card
from edgenir.cli.progress import progress_bar
from edgenir.engines import GRAPH_FORMATS
from edgenir.model import load
from edgenir_converters import cli_options
from edgenir_converters.quantization import DRIFT_TOLERANCE, PRECISIONS
from edgenir_devices.errors import needs_extra
from edgenir_devices.readers import read

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("source", type=_PATH)
@click.option(
    "--data",
    multiple=True,
    required=True,
    type=_PATH,
    help="The spectra that it was trained on, with their reference values.",
)
@click.option(
    "--validation",
    multiple=True,
    type=_PATH,
    help="Samples that it never saw. Intervals and limits need them.",
)
@cli_options.target_options
@cli_options.steps_option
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
    "--allow-pickle-to-run-code",
    is_flag=True,
    help="Open a pickle or joblib file, which runs any code that is in it.",
)
@cli_options.model_output_option
@options.axis_unit_option
@options.signal_option
@options.format_option
def convert(
    source: Path,
    data: tuple[Path, ...],
    validation: tuple[Path, ...],
    targets: tuple[str, ...],
    units: tuple[str, ...],
    classes: str | None,
    output: Path,
    axis_unit: str | None,
    signal: str | None,
    output_format: str,
    **settings: Any,
) -> None:
    """Turn a model trained elsewhere into a model file.

    SOURCE is a .keras, .h5, .onnx, .tflite or .skops file, a SavedModel folder, XGBoost's .json
    or .ubj, or a pickle.
    """
    with needs_extra("train", "Converting"), progress_bar(at_once=True) as progress:
        progress("Converting", 0, None)
        from edgenir_converters import conversion

        model = conversion.convert(
            source,
            read(data, axis_unit=axis_unit, signal=signal),
            targets,
            validation=read(validation, axis_unit=axis_unit, signal=signal) if validation else None,
            classes=classes.split(",") if classes else (),
            units=cli_options.units_by_target(units, targets),
            name=output.stem,
            notify=cli_options.notify,
            **settings,
        )
    model.save(output)
    print_model_card(model, output_format)
    cli_options.notify(f"Saved {output}")


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The .onnx or .tflite file to write.",
)
def export(model_path: str, output: Path) -> None:
    """Write a whole model as one plain ONNX or TFLite graph."""
    with needs_extra("train", "Exporting"):
        from edgenir_converters.export import whole

        model = load(model_path)
        whole.export(model, output)
    cli_options.notify(f"Saved {output}")
    for target in model.targets:
        if target.useless:
            cli_options.notify(f"The model is useless for {target.name}. Do not act on it.")
