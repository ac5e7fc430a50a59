import time
from pathlib import Path
from typing import Any

import click

from edgenir.cli import options
from edgenir.cli.progress import progress_bar
from edgenir.model import Model
from edgenir_converters import cli_options
from edgenir_devices.errors import needs_extra
from edgenir_devices.storage import write_atomically
from edgenir_models.cli.metrics import print_metrics
from edgenir_models.cli.options import fitting_options, read_labelled, references_option
from edgenir_models.features.command import features_option, takes_features, train_on_features
from edgenir_models.methods import METHODS
from edgenir_models.networks.catalogue import NETWORK_METHODS
from edgenir_models.reports.saving import Notices, report_options, save_report


@click.command()
@click.argument("data", nargs=-1, required=True, type=click.Path(path_type=Path))
@cli_options.target_options
@references_option
@features_option
@click.option(
    "--method",
    default="auto",
    show_default=True,
    help=f"{', '.join(METHODS)}, simca, or a network: {', '.join(NETWORK_METHODS)}.",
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
@cli_options.steps_option
@fitting_options
@click.option("--trials", type=click.IntRange(0), default=0, help="For a network: tuning trials.")
@click.option("--storage", help="Where Optuna keeps the trials, to resume or share a search.")
@click.option("--precision", help="For a network. Default: the smallest that keeps its accuracy.")
@cli_options.model_output_option
@report_options("MODEL.html")
@options.axis_unit_option
@options.signal_option
@options.format_option
def train(
    data: tuple[Path, ...],
    targets: tuple[str, ...],
    units: tuple[str, ...],
    references: Path | None,
    features: tuple[str, ...],
    method: str,
    output: Path,
    report: Path | None,
    no_report: bool,
    axis_unit: str | None,
    signal: str | None,
    output_format: str,
    **settings: Any,
) -> None:
    """Train and validate a model on a table of spectra, or of named features, and references."""
    started = time.monotonic()
    if takes_features((context := click.get_current_context()).params):
        _save_and_show(train_on_features(context), output, output_format)
        return
    notices = Notices()
    with needs_extra("train", "Training"), progress_bar() as progress:
        from edgenir_models import training

        trained = training.train_in_full(
            read_labelled(data, references, axis_unit, signal),
            targets,
            method=method.lower(),
            units=cli_options.units_by_target(units, targets),
            name=output.stem,
            started=started,
            notify=notices,
            progress=progress,
            **settings,
        )
    _save_and_show(trained.model, output, output_format)
    for suffix, content in trained.attachments.items():
        beside = output.with_name(output.stem + suffix)
        write_atomically(beside, content)
        cli_options.notify(f"Saved {beside}")
    if not no_report:
        path = report or output.with_suffix(".html")
        save_report("training", path, trained, data, notices)


def _save_and_show(model: Model, output: Path, output_format: str) -> None:
    """The card comes last, so that its warnings stay on the screen."""
    if output_format == "table":
        for target in model.targets:
            print_metrics(f"{target.name}, held out", target.metrics, target.classes)
    cli_options.save_and_show(model, output, output_format)
