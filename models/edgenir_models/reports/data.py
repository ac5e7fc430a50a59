"""The section that says what a model was made from, and what was left out."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import count_samples
from edgenir_devices.axes import describe_range
from edgenir_models.reports import calibration_plots as plots
from edgenir_models.reports.canvas import plot
from edgenir_models.reports.page import Block, Facts, Section, Table

_MAX_FILES = 5


def data_section(
    data: Dataset, files: Sequence[Path], notices: Sequence[str], labelled: bool = True
) -> Section:
    """`notices` are what the command told of its data. A screen's rows are not `labelled`."""
    spectra = data.spectra
    names = [file.name for file in files[:_MAX_FILES]]
    names += [f"and {len(files) - _MAX_FILES} more"] * (len(files) > _MAX_FILES)
    span = describe_range(spectra.axis, spectra.axis_unit)
    facts: list[tuple[str, object]] = [("read from", names)] if names else []
    facts += [
        ("used", f"{len(data)} scans of {data.samples} physical samples"),
        ("samples", "Scans with one name, or the very same spectrum, count as one sample."),
        ("spectra", f"{len(spectra.axis)} points, {span}; signal: {spectra.signal}"),
        *(("notice", notice) for notice in notices),
    ]
    if not any("left" in notice.casefold() for notice in notices):
        facts.append(("left out", "nothing"))
    blocks: list[Block] = [Facts(facts), *(_references(data) if labelled else ())]
    draw = partial(plots.spectra, data=data, coloured=labelled)
    blocks.append(plot(draw, "Spectra", "Up to 60 scans, before any step.", wide=True, height=3))
    return Section("Data", blocks)


def _references(data: Dataset) -> list[Table]:
    numbers: list[list[object]] = []
    classes: list[list[object]] = []
    for target, values in zip(data.targets, data.references.T, strict=True):
        for position, name in enumerate(target.classes):
            groups = data.groups[values == position]
            classes.append([target.name, name, count_samples(groups), len(groups)])
        if not target.classes:
            summary = values.min(), np.median(values), values.max(), values.std(ddof=1)
            numbers.append([target.name, target.unit, *(f"{each:.4g}" for each in summary)])
    tables = [
        Table(["Target", "Unit", "Lowest", "Median", "Highest", "SD"], numbers, range(2, 6)),
        Table(["Target", "Class", "Samples", "Scans"], classes, (2, 3)),
    ]
    return [table for table in tables if table.rows]
