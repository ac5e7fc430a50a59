"""The section that says what a model was made from, and what was left out."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from edgenir.formatting.report import Facts, Plot, Section, Table
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import count_samples
from edgenir_devices.axes import describe_range
from edgenir_models.reports import calibration_plots as plots

_MAX_FILES = 5


def data_section(
    data: Dataset, files: Sequence[str], notices: Sequence[str], given: int, tested_only: int = 0
) -> Section:
    """Describe the `given` rows of a table: those fitted on, those `tested_only`, and the rest."""
    names = list(files[:_MAX_FILES])
    if len(files) > _MAX_FILES:
        names.append(f"and {len(files) - _MAX_FILES} more")
    facts: list[tuple[str, object]] = [("read from", names)] if names else []
    facts.append(("used", f"{len(data)} scans of {data.samples} physical samples"))
    if tested_only:
        facts.append(("for testing only", f"{tested_only} scans"))
    left_out = given - len(data) - tested_only
    facts += [
        ("left out", f"{left_out} scans" if left_out else "nothing"),
        ("samples", "Scans with one name, or the very same spectrum, count as one sample."),
        *(("notice", notice) for notice in notices),
    ]
    if data.features:
        return Section("Data", [Facts([*facts, ("features", data.features)]), *_references(data)])
    spectra, labelled = data.spectra, not data.targets[0].screen
    span = describe_range(spectra.axis, spectra.axis_unit)
    facts.append(("spectra", f"{len(spectra.axis)} points, {span}; signal: {spectra.signal}"))
    draw = partial(plots.spectra, data=data, coloured=labelled)
    picture = Plot(draw, "Spectra", "Up to 60 scans, before any step.", wide=True, height=3)
    return Section("Data", [Facts(facts), *(_references(data) if labelled else ()), picture])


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
        Table(["Target", "Unit", "Lowest", "Median", "Highest", "SD"], numbers, text_columns=2),
        Table(["Target", "Class", "Samples", "Scans"], classes, text_columns=2),
    ]
    return [table for table in tables if table.rows]
