"""The report of `edgenir transfer`."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from edgenir.formatting import wording
from edgenir.formatting.card import provenance_facts
from edgenir.formatting.report import Block, Facts, Page, Plot, Section, Table, Tiles, shown
from edgenir.modelfile.manifest import Target
from edgenir_models.maintenance.transfer import TargetTransfer, Transfer
from edgenir_models.reports.canvas import GREY, dots, label

_LARGEST = 5


def page(found: Transfer, files: Sequence[str] = ()) -> Page:
    before = {target.name: target for target in found.parent.targets}
    sections = [
        Section(each.target.name, list(_blocks(each, before[each.target.name], found.samples)))
        for each in found.targets
    ]
    facts = [
        ("instrument", found.model.manifest.instruments or None),
        ("standardisations blended", found.standardisations or "none fits the new axis or signal"),
        *provenance_facts(found.model.manifest.origin),
    ]
    source = f", from {' and '.join(files)}" if files else ""
    summary = (
        f"The model was {found.model.adjustment}{source}. Every figure is for pairs left out in "
        "turn. It compares the two instruments, and uses no laboratory value."
    )
    alarms = [
        f"{each.target.name} gets no verdict." for each in found.targets if each.target.useless
    ]
    sections.append(Section("The new model", [Facts(facts)]))
    return Page("Transfer report", found.model.name, summary, sections, alarms)


def method_table(found: TargetTransfer, title: str = "") -> Table:
    """Lay out each method's agreement with the old instrument."""
    rows = [
        [method, rmse, f"{slope:.2f}", None if weight is None else f"{100 * weight:.0f} %"]
        for method, rmse, slope, weight in (*found.methods, found.blend)
    ]
    caption = (
        "Disagreement is a root mean square. A slope above 1 means that a method flattens the "
        "range. Rows with no weight are standardisations, which the methods below them build on."
    )
    header = ["method", "disagreement", "slope", "weight"]
    return Table(header, rows, title, caption=caption, marked=[len(rows) - 1])


def _blocks(found: TargetTransfer, before: Target, samples: Sequence[str]) -> Iterator[Block]:
    target, differences = found.target, found.left_out - found.old
    tiles = [
        ("Disagreement", shown(found.blend.rmse), f"the pairs' SD is {shown(found.spread)}"),
        ("Slope", f"{found.blend.slope:.2f}", "old answers on new"),
    ]
    if target.interval and before.interval:
        margins = shown(target.interval.margin), shown(before.interval.margin)
        tiles.append(("95 % interval", f"±{margins[0]}", f"it was ±{margins[1]}"))
    yield Tiles(tiles)
    yield Plot(partial(_agreement, found=found), "New against old", "A dot is a left-out scan.")
    yield Plot(
        partial(_differences, found=found),
        "Differences",
        "A trend means that the ends of the range transfer less well.",
    )
    yield method_table(found)
    worst: dict[str, list[str]] = {}
    for row in np.argsort(-np.abs(differences)):
        values = [wording.number(each[row], target) for each in (found.old, found.left_out)]
        worst.setdefault(samples[row], [*values, f"{differences[row]:+.3g}"])
    yield Table(
        ["Sample", "Old", "New", "Difference"],
        [[name, *cells] for name, cells in worst.items()][:_LARGEST],
        caption="The samples on which the instruments disagree most.",
    )


def _agreement(axes: Axes, found: TargetTransfer) -> None:
    axes.axline((found.old.mean(),) * 2, slope=1, color=GREY, linewidth=0.9)
    dots(axes, found.old, found.left_out)
    name = label(found.target.name, 24)
    axes.set(xlabel=f"{name}, old instrument", ylabel=f"{name}, new instrument")


def _differences(axes: Axes, found: TargetTransfer) -> None:
    axes.axhline(0, color=GREY, linewidth=0.9)
    dots(axes, found.old, found.left_out - found.old)
    axes.set(xlabel=f"{label(found.target.name, 24)}, old instrument", ylabel="New minus old")
