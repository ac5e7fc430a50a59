from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgenir.cli import options
from edgenir.cli.progress import progress_bar
from edgenir.cli.report import print_report, print_table
from edgenir_devices.errors import needs_extra
from edgenir_models.cli.metrics import LABELS
from edgenir_models.cli.options import fitting_options, read_labelled, references_option
from edgenir_models.reports.saving import Notices, report_options, save_report

if TYPE_CHECKING:
    from edgenir_models.evaluation.comparison import Comparison


@click.command()
@click.argument("data", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--target", required=True, help="The column to predict.")
@click.option("--group", help="The column that names physical samples. Default: sample_id.")
@references_option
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
@fitting_options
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
@report_options("DATA.compare.html, in this folder")
@options.axis_unit_option
@options.signal_option
@options.format_option
def compare(
    data: tuple[Path, ...],
    target: str,
    references: Path | None,
    methods: tuple[str, ...],
    report: Path | None,
    no_report: bool,
    axis_unit: str | None,
    signal: str | None,
    output_format: str,
    **settings: Any,
) -> None:
    """Compare methods and preprocessings on the same folds."""
    notices = Notices()
    with needs_extra("train", "Comparing methods"), progress_bar() as progress:
        from edgenir_models.evaluation import comparison

        found = comparison.compare(
            read_labelled(data, references, axis_unit, signal),
            target,
            ",".join(methods).lower().replace(",", " ").split(),
            notify=notices,
            progress=progress,
            **settings,
        )
    print_report(found.facts(), output_format, lambda: _print_tables(found))
    if not no_report:
        path = report or Path(f"{data[0].resolve().stem}.compare.html")
        save_report("comparison", path, found, data, notices)


def _print_tables(found: "Comparison") -> None:
    target = found.data.targets[0]
    first, *others = ("balanced_accuracy", "accuracy") if target.classes else ("rmse", "r2", "rpd")
    against_best = {pair.second: pair for pair in found.pairs if pair.first == 0}
    rows = []
    for rank, (entry, group) in enumerate(zip(found.entries, found.groups, strict=True)):
        spread, pair = entry.metrics["over_folds"].get(first), against_best.get(rank)
        rows.append(
            [
                entry.name + " (useless)" * entry.useless,
                entry.metrics[first],
                spread and "{low:.3g} to {high:.3g}".format(**spread),
                *(entry.metrics[name] for name in others),
                group,
                pair and pair.paired_t_p,
                pair and pair.wilcoxon_q,
            ]
        )
    labels = [LABELS[first], "95 % over folds", *map(LABELS.__getitem__, others)]
    header = ["", *labels, "Duncan", "paired t, p", "Wilcoxon, q"]
    print_table(rows, header=header, title=f"{target.name}: {found.protocol}")
    if found.pairs:
        anova = "nothing varies" if found.anova.p is None else "F {:.3g}, p {:.3g}"
        reading = "Rows that share a letter are not told apart. p and q are against the first row."
        print_table([("ANOVA", anova.format(*found.anova)), ("reading", reading)])

    best = found.entries[0].name
    if shuffled := found.y_randomisation:
        rounds = [{"round": at, **metrics} for at, metrics in enumerate(shuffled["rounds"], 1)]
        outcome = f"{shuffled['as_good']} of {len(rounds)} did as well, p {shuffled['p']:.2g}"
        _print_rows(f"{best}, on shuffled references: {outcome}", rounds)
    if found.noise_stress:
        _print_rows(f"{best}, with noise added", found.noise_stress)
    if found.learning_curve:
        _print_rows(f"{best}, on fewer samples", found.learning_curve)


def _print_rows(title: str, rows: list[dict[str, Any]]) -> None:
    header = [LABELS.get(name, name) for name in rows[0]]
    print_table([list(map(row.get, rows[0])) for row in rows], header=header, title=title)
