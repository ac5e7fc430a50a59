"""The report of `edgenir compare`."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from edgenir_converters.building.targets import calibrate_targets
from edgenir_models.evaluation.comparison import Comparison
from edgenir_models.evaluation.significance import ALPHA
from edgenir_models.reports import calibration_plots as plots
from edgenir_models.reports import validation
from edgenir_models.reports.canvas import BLUE, ORANGE, plot
from edgenir_models.reports.data import data_section
from edgenir_models.reports.page import Block, Facts, Heading, Page, Section, Table, shown
from edgenir_models.reports.validation import metric_label

_MAX_FOR_ALL_PAIRS = 8  # entries; with more, only the pairs with the best are listed


def report(found: Comparison, files: Sequence[Path] = (), notices: Sequence[str] = ()) -> str:
    """`files` held the data, and `notices` are what the comparison told of them."""
    target, best = found.data.targets[0], found.entries[0]
    shown_metrics = ("balanced_accuracy", "accuracy") if target.classes else ("rmse", "r2", "rpd")
    sections = [
        Section("Ranking", list(_ranking(found, shown_metrics))),
        Section("Tests", list(_tests(found))),
        Section("The best entry", list(_best(found))),
        Section("Stress tests", list(_stress_tests(found, shown_metrics[0]))),
        data_section(found.data, files, notices),
    ]
    alarm = f"Even the best entry is useless for {target.name}. Their order means little."
    return Page(
        "Comparison of methods",
        target.name,
        f"All were tested on the same folds: {found.protocol}.",
        [section for section in sections if section.blocks],
        [alarm] if best.useless else [],
    ).html()


def _ranking(found: Comparison, metrics: Sequence[str]) -> Iterator[Block]:
    first, *others = metrics
    names = [entry.name for entry in found.entries]
    rivals = [
        names[pair.second] for pair in found.pairs if pair.first == 0 and pair.wilcoxon_q >= ALPHA
    ]
    if found.pairs:
        yield f"{names[0]} has the lowest error. " + (
            f"Wilcoxon's test does not tell it apart from: {'; '.join(rivals)}."
            if rivals
            else "Wilcoxon's test tells it apart from every other entry."
        )
    rows = [
        [
            entry.name + " (useless)" * entry.useless,
            entry.metrics[first],
            validation.over_folds(entry.metrics, first),
            *(entry.metrics[name] for name in others),
            group,
        ]
        for entry, group in zip(found.entries, found.groups, strict=True)
    ]
    header = ["Entry", metric_label(first), "95 % over folds", *map(metric_label, others), "Duncan"]
    caption = "Duncan's test does not tell apart the entries that share a letter."
    yield Table(header, rows, range(1, len(header) - 1), marked=[0], caption=caption)
    by_fold = np.array([[fold[first] for fold in entry.by_fold] for entry in found.entries])
    overall = np.array([entry.metrics[first] for entry in found.entries])
    yield plot(
        partial(
            plots.fold_spread,
            names=names,
            by_fold=by_fold,
            overall=overall,
            figure=metric_label(first),
        ),
        "Fold by fold",
        "A dot is a fold, and the bar is all scans together.",
        wide=True,
        height=0.9 + 0.35 * len(names),
        left=min(3.0, 0.3 + 0.075 * max(map(len, names))),
    )


def _tests(found: Comparison) -> Iterator[Block]:
    if not found.pairs:
        return
    f, p = found.anova
    yield Facts(
        [("One-way ANOVA", "nothing varies" if p is None else f"F {shown(f)}, p {shown(p)}")]
    )
    few = len(found.entries) <= _MAX_FOR_ALL_PAIRS
    pairs = [pair for pair in found.pairs if few or pair.first == 0]
    yield Table(
        ["Better", "Worse", "Paired t, p", "Wilcoxon, p", "Wilcoxon, q"],
        [[found.entries[a].name, found.entries[b].name, *rest] for a, b, *rest in pairs],
        metrics=(2, 3, 4),
        marked=[at for at, pair in enumerate(pairs) if pair.wilcoxon_q < ALPHA],
        caption=(
            "Two-sided, on each fold's error. q is p after Benjamini and Hochberg's adjustment "
            f"over all pairs, and marked rows have q under {ALPHA}. Folds share training samples, "
            "so all these tests find a difference somewhat too readily."
        ),
    )


def _best(found: Comparison) -> Iterator[Block]:
    best = found.entries[0]
    held_out = best.tested.held_out
    yield f"{best.name}. It was picked by these same figures, which flatters them a little."
    yield from validation.outcomes(calibrate_targets(found.data, held_out, {})[0], held_out, 0)
    yield validation.metrics_table(best.metrics)


def _stress_tests(found: Comparison, figure: str) -> Iterator[Block]:
    if shuffled := found.y_randomisation:
        scores = [each[figure] for each in shuffled["rounds"] if figure in each]
        true_score = found.entries[0].metrics[figure]
        yield Heading("Shuffled references")
        yield plot(
            partial(_draw_shuffled, scores=scores, true_score=true_score, figure=figure),
            "y-randomisation",
            f"The best entry, fitted {len(scores)} times on references shuffled between samples. "
            f"The line is its true score, which {shuffled['as_good'] or 'none'} of them reached: "
            f"p {shuffled['p']:.2g}.",
            wide=True,
            height=2.2,
        )
    if rows := found.noise_stress:
        yield Heading("Added noise")
        yield _rows_table(rows, "The level is the noise's share of the spread between scans.")
    if rows := found.learning_curve:
        yield Heading("Fewer samples")
        yield plot(
            partial(_draw_learning, rows=rows, figure=figure),
            "Learning curve",
            "If it is still moving at the right, more samples would help.",
            wide=True,
            height=2.4,
        )
        yield _rows_table(rows, "The test rows are the same in each.")


def _rows_table(rows: Sequence[Mapping[str, Any]], caption: str) -> Table:
    """The first column is a share."""
    share, *others = rows[0]
    cells = [[f"{100 * row[share]:g} %", *map(row.get, others)] for row in rows]
    return Table(list(map(metric_label, rows[0])), cells, range(len(rows[0])), caption=caption)


def _draw_shuffled(axes: Axes, scores: Sequence[float], true_score: float, figure: str) -> None:
    axes.hist(scores, 60, range=(min(true_score, *scores), max(true_score, *scores)), color=BLUE)
    axes.axvline(true_score, color=ORANGE, linewidth=2)
    axes.locator_params("y", integer=True)
    axes.set(xlabel=metric_label(figure), ylabel="Rounds")


def _draw_learning(axes: Axes, rows: Sequence[Mapping[str, Any]], figure: str) -> None:
    axes.plot(
        [row["samples"] for row in rows],
        [row.get(figure, np.nan) for row in rows],
        "o-",
        color=BLUE,
    )
    axes.set_ylim(bottom=0, top=1.1 * axes.get_ylim()[1])
    axes.set(xlabel="Samples to fit on", ylabel=metric_label(figure))
