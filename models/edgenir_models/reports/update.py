"""The report of `edgenir update` and `edgenir adjust`."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from edgenir.formatting import wording
from edgenir.formatting.card import provenance_facts
from edgenir.formatting.report import Block, Facts, Page, Plot, Section, Table, Tiles, shown
from edgenir_devices.signals import Floats
from edgenir_models.maintenance.target_fit import Review
from edgenir_models.maintenance.updating import UpdatedModel


def page(model: UpdatedModel, files: Sequence[str] = ()) -> Page:
    sections = [Section(review.target.name, list(_blocks(review))) for review in model.reviews]
    facts = [("changes", model.adjustment), ("checksum", model.checksum)]
    sections.append(
        Section("The model", [Facts([*facts, *provenance_facts(model.manifest.origin)])])
    )
    cautions = [
        f"Left out as gross errors: {np.sum(~review.used)} of the {review.target.name} values."
        for review in model.reviews
        if not review.used.all()
    ]
    source = f" from {', '.join(files[:5])}" if files else ""
    text = f"Corrected with laboratory values{source}. Each sample is judged only by earlier ones."
    text = text if model.reviews else "A bias was typed in, and no sample has tested it."
    kind = "Update report" if model.manifest.history else "Adjustment report"
    return Page(kind, model.name, text, sections, cautions=cautions)


def summary(review: Review) -> str:
    """Return the sentence that the command prints."""
    before, after = (shown(_rmse(review, values)) for values in (review.before, review.after))
    return (
        f"{review.target.name}: RMSE {before} uncorrected, and {after} with each sample corrected "
        f"by earlier ones only (n = {review.used.sum()})."
    )


def _rmse(review: Review, values: Floats) -> float:
    return float(np.sqrt(np.mean((values - review.references)[review.used] ** 2)))


def _blocks(review: Review) -> Iterator[Block]:
    target, used = review.target, review.used
    unit = f" {target.unit}" if target.unit else ""
    yield Tiles(
        [
            ("RMSE before", shown(_rmse(review, review.before)) + unit, "the uncorrected model"),
            (
                "RMSE after",
                shown(_rmse(review, review.after)) + unit,
                "corrected by earlier samples",
            ),
            ("Samples", str(used.sum()), f"{np.sum(~used)} left out"),
        ]
    )
    yield Plot(
        partial(_errors, review=review),
        "Errors in order",
        "After: corrected from the samples before it, so the first has no correction yet.",
        wide=True,
    )
    instruments, rows = np.array(review.instruments), []
    for name, (change, margin) in review.corrections.items():
        own = review._replace(used=used & (instruments == name))
        errors = [_rmse(own, each) if own.used.any() else None for each in (own.before, own.after)]
        rows.append([name or "not named", int(own.used.sum()), *errors, change, margin])
    header = ["Instrument", "Samples", "RMSE before", "RMSE after", "Correction now", "95 % ±"]
    yield Table(header, rows, caption="The correction is the mean over its latest scans.")
    named = any(review.instruments)
    numbers = np.column_stack([review.references, review.before, review.after])
    yield Table(
        ["Sample", *["Instrument"] * named, "Laboratory", "Before", "After"],
        [
            [
                review.names[at] + ("" if used[at] else " (left out: check it)"),
                *[review.instruments[at]] * named,
                *(wording.number(value, target) for value in values),
            ]
            for at, values in enumerate(numbers)
        ],
        text_columns=1 + named,
        caption="Every sample, oldest first.",
        marked=np.flatnonzero(~used).tolist(),
    )


def _errors(axes: Any, review: Review) -> None:
    from edgenir_models.reports.canvas import BLUE, GREY, ORANGE, label

    order, used = np.arange(1, len(review.names) + 1), review.used
    axes.axhline(0, color=GREY, linewidth=0.8)
    for name, values, colour in (("before", review.before, ORANGE), ("after", review.after, BLUE)):
        errors = values - review.references
        axes.plot(order[used], errors[used], "o", color=colour, markersize=4, label=name)
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.set_xlabel("Sample, oldest first")
    axes.set_ylabel(f"Model less laboratory: {label(review.target.name)}")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=2, borderpad=0)
