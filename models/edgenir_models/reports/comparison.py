"""The report of `edgenir compare`."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from edgenir.formatting.card import metric_label, metrics_blocks
from edgenir.formatting.report import Block, Facts, Page, Plot, Section, Table, shown
from edgenir.modelfile.facts import metric
from edgenir_converters.building.targets import calibrate_targets
from edgenir_models.evaluation.comparison import Comparison, Entry
from edgenir_models.evaluation.significance import ALPHA
from edgenir_models.reports import calibration_plots as plots
from edgenir_models.reports.canvas import BLUE, ORANGE
from edgenir_models.reports.data import data_section
from edgenir_models.reports.predictions import over_folds, prediction_blocks

_MAX_FOR_ALL_PAIRS = 8  # entries; with more, only the pairs with the best are listed


def page(found: Comparison, files: Sequence[str] = ()) -> Page:
    target, best = found.data.targets[0], found.entries[0]
    sections = [
        Section("Ranking", list(_ranking(found))),
        Section("Tests", list(_tests(found))),
        Section("The best entry", list(_best(found))),
        Section("Stress tests", list(_stress_tests(found))),
        data_section(found.data, files, found.notices, found.given),
    ]
    alarm = f"Even the best entry is useless for {target.name}. Their order means little."
    return Page(
        "Comparison of methods",
        target.name,
        f"All were tested on the same folds: {found.protocol}.",
        [section for section in sections if section.blocks],
        [alarm] if best.useless else [],
    )


def blocks(found: Comparison) -> Iterator[Block]:
    """Lay out what the command prints."""
    yield from _ranking(found)
    if found.pairs:
        anova = "nothing varies" if found.anova.p is None else "F {:.3g}, p {:.3g}"
        reading = "Rows that share a letter are not told apart. p and q are against the first row."
        yield Facts([("ANOVA", anova.format(*found.anova)), ("reading", reading)])
    yield from _stress_tests(found)


def _shown_metrics(found: Comparison) -> Sequence[str]:
    classes = found.data.targets[0].classes
    return ("balanced_accuracy", "accuracy") if classes else ("rmse", "r2", "rpd")


def _ranking(found: Comparison) -> Iterator[Block]:
    first, *others = _shown_metrics(found)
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
    against_best = {pair.second: pair for pair in found.pairs if pair.first == 0}
    rows = [
        [
            f"{entry.name} (useless)" if entry.useless else entry.name,
            metric(entry.metrics, first),
            over_folds(entry.metrics, first),
            *(metric(entry.metrics, name) for name in others),
            group,
            (pair := against_best.get(rank)) and pair.paired_t_p,
            pair and pair.wilcoxon_q,
        ]
        for rank, (entry, group) in enumerate(zip(found.entries, found.groups, strict=True))
    ]
    labels = [metric_label(first), "95 % over folds", *map(metric_label, others)]
    yield Table(
        ["", *labels, "Duncan", "paired t, p", "Wilcoxon, q"],
        rows,
        f"{found.data.targets[0].name}: {found.protocol}",
        caption="Duncan's test does not tell apart the entries that share a letter.",
        marked=[0],
    )
    yield from _models(found.entries)
    by_fold = np.array([[metric(fold, first) for fold in each.by_fold] for each in found.entries])
    overall = np.array([metric(entry.metrics, first) for entry in found.entries])
    yield Plot(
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


def _models(entries: Sequence[Entry]) -> Iterator[Block]:
    def preprocessing(entry: Entry) -> str | None:
        folds = len(entry.tested.fits)
        for steps, count in entry.chosen_steps.items():
            return steps if count == folds else f"{steps} ({count} of {folds} folds)"
        return None

    yield Table(
        ["", "preprocessing", "size, kB", "one scan, ms"],
        [
            [
                each.name,
                preprocessing(each),
                each.size_bytes and each.size_bytes / 1e3,
                each.latency_ms,
            ]
            for each in entries
        ],
        text_columns=2,
        caption="The preprocessing is the one chosen most often, and for an ensemble its heaviest "
        "member. Size and time are of the first fold's model file, on this machine.",
    )
    if taught := [entry.name for entry in entries if entry.kernel_labels]:
        text = (
            f"{'; '.join(taught)} also learned from mixed spectra that kernel ridge had labelled, "
            "so the score is not the network's alone. `--augment none` leaves them out."
        )
        yield Facts([("kernel labels", text)])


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
        text_columns=2,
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
    (target,) = calibrate_targets(found.data, held_out, {})
    yield from prediction_blocks(target, held_out, 0)
    yield from metrics_blocks("", best.metrics, target.classes)


def _stress_tests(found: Comparison) -> Iterator[Block]:
    best, figure = found.entries[0], _shown_metrics(found)[0]
    if shuffled := found.y_randomisation:
        rounds = [{"round": at, **each} for at, each in enumerate(shuffled["rounds"], 1)]
        outcome = f"{shuffled['as_good']} of {len(rounds)} did as well, p {shuffled['p']:.2g}"
        scores = [each[figure] for each in rounds if figure in each]
        true_score = metric(best.metrics, figure) or 0.0
        yield _rows_table(f"{best.name}, on shuffled references: {outcome}", rounds)
        yield Plot(
            partial(_draw_shuffled, scores=scores, true_score=true_score, figure=figure),
            "y-randomisation",
            "References were shuffled between samples. The line is the best entry's true score.",
            wide=True,
            height=2.2,
        )
    if rows := found.noise_stress:
        caption = "The level is the noise's share of the spread between scans."
        yield _rows_table(f"{best.name}, with noise added", rows, caption)
    if rows := found.learning_curve:
        yield _rows_table(f"{best.name}, on fewer samples", rows, "The test rows are the same.")
        yield Plot(
            partial(_draw_learning, rows=rows, figure=figure),
            "Learning curve",
            "If it is still moving at the right, more samples would help.",
            wide=True,
            height=2.4,
        )


def _rows_table(title: str, rows: Sequence[Mapping[str, Any]], caption: str = "") -> Table:
    cells = [list(map(row.get, rows[0])) for row in rows]
    return Table(list(map(metric_label, rows[0])), cells, title, caption=caption)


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
