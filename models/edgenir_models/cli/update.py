"""The commands that correct a model from laboratory values."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgenir.cli.options import format_option, together
from edgenir.model import load
from edgenir_models.cli import options
from edgenir_models.cli.output import desk_work, load_parent, save_and_show, save_report, say

if TYPE_CHECKING:
    from edgenir_models.maintenance.updating import UpdatedModel

_shared_options = together(
    click.option(
        "--target",
        "targets",
        multiple=True,
        help="Correct only this number. Repeatable. Default: all that DATA has values for.",
    ),
    options.group_option,
    options.references_option,
    options.output_option(),
    options.report_options("beside the model"),
    options.reader_options,
    format_option,
)


@click.command()
@options.model_argument
@options.data_argument
@_shared_options
def update(
    model_path: str,
    data: tuple[Path, ...],
    reader: options.Reader,
    targets: tuple[str, ...],
    group: str | None,
    output: Path,
    report: Path | None,
    no_report: bool,
    output_format: str,
) -> None:
    """Make a model follow its laboratory, from routine scans that got a value.

    DATA is oldest first, or has a `time` column, as `edgenir records export` writes it. One row
    is enough. An updated model remembers its samples, and counts none twice.
    """
    old = load(model_path)
    with desk_work("Updating a model"):
        from edgenir_models.maintenance import updating

        model = updating.update(old, reader.spectra(data), targets=targets, group=group)
    _save_and_summarise(model, output, output_format)
    if not no_report:
        save_report(model, report or output.with_suffix(".html"), data)


@click.command()
@options.model_argument
@click.argument("data", nargs=-1, type=options.PATH)
@click.option("--slope", is_flag=True, help="Correct the slope as well as the bias.")
@click.option(
    "--bias",
    "biases",
    multiple=True,
    metavar="[TARGET=]AMOUNT",
    help="In place of DATA: add this to the model's values. Repeatable.",
)
@_shared_options
def adjust(
    model_path: str,
    data: tuple[Path, ...],
    reader: options.Reader,
    slope: bool,
    biases: tuple[str, ...],
    targets: tuple[str, ...],
    group: str | None,
    output: Path,
    report: Path | None,
    no_report: bool,
    output_format: str,
) -> None:
    """Correct a model's bias, from scans with laboratory values or by a typed amount."""
    old, bias = load_parent(model_path, output), _parse_biases(biases)
    with desk_work("Adjusting a model"):
        from edgenir_models.maintenance import adjustment

        spectra = reader.spectra(data) if data else None
        model = adjustment.adjust(
            old, spectra, slope=slope, bias=bias, targets=targets, group=group
        )
    _save_and_summarise(model, output, output_format)
    if not no_report:
        save_report(model, report or output.with_suffix(".html"), data)


def _parse_biases(texts: tuple[str, ...]) -> float | dict[str, float] | None:
    amounts = {
        name.strip(): click.FLOAT(amount.replace(",", "."))
        for name, _, amount in (text.rpartition("=") for text in texts)
    }
    if len(amounts) < len(texts) or ("" in amounts and len(amounts) > 1):
        raise click.UsageError("Give --bias once for each target, as in --bias fat=0.2.")
    return amounts.get("", amounts or None)


def _save_and_summarise(model: "UpdatedModel", output: Path, output_format: str) -> None:
    from edgenir_models.reports.update import summary

    save_and_show(model, output, output_format)
    for review in model.reviews:
        say(summary(review))
