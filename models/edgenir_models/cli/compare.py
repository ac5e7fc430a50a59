"""The `compare` command."""

from pathlib import Path
from typing import Any

import click

from edgenir.cli.options import format_option
from edgenir.cli.report import print_report
from edgenir.formatting.terminal import print_blocks
from edgenir_models.cli import options
from edgenir_models.cli.output import desk_work, save_report
from edgenir_models.cli.train import read_table


@click.command()
@options.data_argument
@click.option("--target", required=True, help="The column to predict.")
@options.group_option
@options.references_option
@click.option(
    "--method",
    "methods",
    multiple=True,
    default=["pls,knn"],
    show_default=True,
    help="Any method of `edgenir train`. Repeat it, or list several with commas.",
)
@click.option(
    "--steps", multiple=True, help="A preprocessing. Repeat it. Default: each method's own."
)
@options.fitting_options
@click.option(
    "--y-randomisation",
    "--y-randomization",
    "y_randomisation",
    type=click.IntRange(0, 1000),
    default=0,
    metavar="ROUNDS",
    help="Run the best again on shuffled references. p under 0.05 takes 20 rounds.",
)
@click.option("--noise-stress", is_flag=True, help="Score the best on scans with added noise.")
@click.option("--learning-curve", is_flag=True, help="Run the best again on fewer samples.")
@options.report_options("DATA.compare.html, in this folder")
@options.reader_options
@format_option
def compare(
    data: tuple[Path, ...],
    reader: options.Reader,
    target: str,
    methods: tuple[str, ...],
    features: tuple[str, ...],
    report: Path | None,
    no_report: bool,
    output_format: str,
    **settings: Any,
) -> None:
    """Compare methods and preprocessings on the same folds."""
    names = ",".join(methods).replace(",", " ").split()
    with desk_work("Comparing methods") as progress:
        from edgenir_models.evaluation import comparison
        from edgenir_models.reports.comparison import blocks

        table, columns = read_table(reader, data, names, features)
        found = comparison.compare(
            table, target, names, features=columns, progress=progress, **settings
        )
    print_report(found.facts(), output_format, lambda: print_blocks(blocks(found)))
    if not no_report:
        save_report(found, report or Path(f"{data[0].resolve().stem}.compare.html"), data)
