from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from edgenir.cli.options import format_option
from edgenir.formatting.card import metrics_blocks
from edgenir.formatting.terminal import print_blocks
from edgenir_devices.errors import InputError
from edgenir_devices.features import Features
from edgenir_devices.readers import NotSpectraError
from edgenir_devices.spectra import Spectra
from edgenir_devices.units import parse_units
from edgenir_models.cli import options
from edgenir_models.cli.output import desk_work, save_and_show, save_report
from edgenir_models.methods import CLASSIFIERS, DEFAULT_CLASSIFIER, FEATURE_METHODS, METHODS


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
@options.steps_option
@options.fitting_options
@click.option("--trials", type=click.IntRange(0), default=0, help="For a network: tuning trials.")
@click.option("--storage", help="Where Optuna keeps the trials, to resume or share a search.")
@click.option("--precision", help="For a network. Default: the smallest that keeps its accuracy.")
@options.name_option
@options.output_option()
@options.report_options("MODEL.html")
@options.reader_options
@format_option
def train(
    data: tuple[Path, ...],
    reader: options.Reader,
    targets: tuple[str, ...],
    group: str | None,
    units: tuple[str, ...],
    features: tuple[str, ...],
    method: str,
    split: str | None,
    seed: int,
    name: str | None,
    output: Path,
    report: Path | None,
    no_report: bool,
    output_format: str,
    **parameters: Any,
) -> None:
    """Train and validate a model on a table of spectra, or of named features, and references."""
    if not targets and method.lower() != "simca":
        raise click.UsageError("Missing option '--target'.")
    with desk_work("Training") as progress:
        table, names = read_table(reader, data, [method], features, units)
        from edgenir_models.calibrator import Calibrator

        calibrator = Calibrator(
            method,
            units=parse_units(units, targets) if isinstance(table, Spectra) else None,
            features=names,
            cv=split,
            random_state=seed,
            name=name or output.stem,
            **parameters,
        ).fit(table, targets or None, group, progress=progress)
    if output_format == "table":  # the card comes last, so that its warnings stay on the screen
        for target in calibrator.model_.targets:
            print_blocks(metrics_blocks(f"{target.name}, held out", target.metrics, target.classes))
    save_and_show(calibrator.model_, output, output_format)
    if not no_report:
        save_report(calibrator, report or output.with_suffix(".html"), data)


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
