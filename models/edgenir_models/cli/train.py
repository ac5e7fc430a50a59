from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from edgenir.cli.options import format_option
from edgenir.formatting import wording
from edgenir.formatting.card import metrics_blocks
from edgenir.formatting.terminal import print_blocks
from edgenir.model import load
from edgenir_devices.errors import InputError
from edgenir_devices.features import Features
from edgenir_devices.readers import NotSpectraError
from edgenir_devices.spectra import Spectra
from edgenir_devices.units import parse_units
from edgenir_models.cli import options
from edgenir_models.cli.output import desk_work, save_and_show, save_report, say
from edgenir_models.methods import CLASSIFIERS, DEFAULT_CLASSIFIER, FEATURE_METHODS, METHODS
from edgenir_models.report_files import is_replaceable_table

if TYPE_CHECKING:
    from edgenir_models.calibrator import Calibrator


_MAX_SUSPECTS = 10

calculate_option = click.option(
    "--calculate",
    multiple=True,
    metavar="NAME=EXPRESSION",
    help="A target that follows from others, such as 'dry (%) = 100 * protein / (100 - moisture)'.",
)


def _predictions_file(
    context: click.Context, option: click.Parameter, path: Path | None
) -> Path | None:
    if path and not (path.parent.is_dir() and is_replaceable_table(path)):
        raise click.BadParameter(f"{path} is another file, or its folder does not exist.")
    return path


@click.command()
@options.data_argument
@options.target_options
@options.references_option
@click.option(
    "--method",
    default="auto",
    show_default=True,
    help=f"For spectra: {', '.join(METHODS)}. For named features: {', '.join(FEATURE_METHODS)}; "
    f"auto is then {DEFAULT_CLASSIFIER}.",
)
@click.option(
    "--authentic",
    metavar="COLUMN=VALUE",
    help="The authentic samples. Adds a screen to the model; with --method simca it stands alone.",
)
@click.option(
    "--adulterant",
    "adulterants",
    multiple=True,
    metavar="TARGET",
    help="A target that is an adulterant's level. Assumed if its name contains 'adulter'.",
)
@calculate_option
@click.option(
    "--like",
    metavar="MODEL",
    help="Train with this model's options, targets, name and limits. Any option given here wins.",
)
@click.option(
    "--exclude",
    multiple=True,
    metavar="SAMPLE,...",
    help="Leave out samples. SAMPLE:TARGET leaves out one value, and COLUMN=VALUE many rows. "
    "With --like, it adds to the old exclusions, and '' drops them.",
)
@click.option(
    "--interference",
    type=options.PATH,
    help="Scans of a few samples under varied conditions, such as temperature, to correct for.",
)
@options.steps_option
@options.fitting_options
@click.option("--trials", type=click.IntRange(0), default=0, help="For a network: tuning trials.")
@click.option("--storage", help="Where Optuna keeps the trials, to resume or share a search.")
@click.option("--precision", help="For a network. Default: the smallest that keeps its accuracy.")
@options.name_option
@options.output_option()
@options.report_options("MODEL.html")
@click.option(
    "--predictions",
    type=options.FILE,
    callback=_predictions_file,
    help="A CSV file to write, with each scan's reference values and held-out predictions.",
)
@options.reader_options
@format_option
def train(
    data: tuple[Path, ...],
    reader: options.Reader,
    targets: tuple[str, ...],
    group: str | None,
    units: tuple[str, ...],
    like: str | None,
    interference: Path | None,
    output: Path,
    report: Path | None,
    no_report: bool,
    predictions: Path | None,
    output_format: str,
    **given: Any,
) -> None:
    """Train and validate a model on a table of spectra, or of named features, and references."""
    if not (targets or like) and given["method"].lower() != "simca":
        raise click.UsageError("Missing option '--target'.")
    with desk_work("Training") as progress:
        context = click.get_current_context()
        parameters = {
            {"split": "cv", "seed": "random_state"}.get(name, name): value
            for name, value in given.items()
            if context.get_parameter_source(name) is not ParameterSource.DEFAULT
        }
        if interference:
            parameters["interference"] = reader._replace(references=None).spectra([interference])
        names = targets
        if like:
            from edgenir_models.products.like import measured_names, parameters_like

            parent = load(like)
            names = targets or tuple(measured_names(parent))
            parameters = parameters_like(parent, parameters, names)
        method, features = parameters.get("method", "auto"), parameters.get("features", ())
        table, parameters["features"] = read_table(reader, data, [method], features, units)
        if isinstance(table, Spectra):
            parameters["units"] = parameters.get("units", {}) | parse_units(units, names)
        from edgenir_models.calibrator import Calibrator
        from edgenir_models.methods.parallel import one_thread

        context.with_resource(one_thread())  # on a busy machine, BLAS's threads only spin
        calibrator = Calibrator(**{"name": output.stem, **parameters})
        calibrator.fit(table, targets or None, group, progress=progress)
    if output_format == "table":  # the card comes last, so that its warnings stay on the screen
        for target in calibrator.model_.targets:
            print_blocks(metrics_blocks(f"{target.name}, held out", target.metrics, target.classes))
    save_and_show(calibrator.model_, output, output_format)
    _say_suspects(calibrator)
    if predictions:
        from edgenir_models.cv_table import save_held_out

        save_held_out(calibrator.calibration_, predictions)
        say(f"Saved {predictions}")
    if not no_report:
        save_report(calibrator, report or output.with_suffix(".html"), data)


def _say_suspects(calibrator: "Calibrator") -> None:
    if not (suspects := calibrator.suspects_):
        return
    say("Suspect reference values, worst first. Check them, then correct them or use --exclude:")
    targets = {target.name: target for target in calibrator.model_.targets}
    for name, sample, reference, expected, _ in suspects[:_MAX_SUSPECTS]:
        predicted = wording.number(expected, targets[name])
        say(f"  {sample}:{name} is {reference:g}, where the other samples predict {predicted}")
    if len(suspects) > _MAX_SUSPECTS:
        say(f"  and {len(suspects) - _MAX_SUSPECTS} more, which --predictions lists")


def read_table(
    reader: options.Reader,
    files: Sequence[Path],
    methods: Sequence[str],
    features: Sequence[str],
    units: Sequence[str] = (),
) -> tuple[Spectra | Features, list[str]]:
    """Read spectra, or else named features. Also return the names in `--features`."""
    names = {method.lower() for method in methods}
    if not features:
        try:
            return reader.spectra(files), []
        except InputError as error:
            no_spectra = isinstance(error, NotSpectraError) and names <= {"auto", *FEATURE_METHODS}
            if len(files) > 1 or not (no_spectra or names <= {*CLASSIFIERS} - {*METHODS}):
                raise
    table = reader.features(files, units)
    # `a,b` is two features, unless a column has that very name.
    lists = ([text] if text in table.columns else text.split(",") for text in features)
    return table, [name.strip() for each in lists for name in each]
