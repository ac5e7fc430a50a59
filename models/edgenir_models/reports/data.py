"""The section that says what a model was made from, and what was left out."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from edgenir.formatting.report import Facts, Plot, Section, Table
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import count_samples
from edgenir_devices.axes import describe_range
from edgenir_models.calibration import Tested
from edgenir_models.reports import calibration_plots as plots

_MAX_FILES = 5


def data_section(
    data: Dataset,
    files: Sequence[str],
    notices: Sequence[str],
    given: int,
    tested: Mapping[str, Tested] = {},
) -> Section:
    """Describe the `given` rows of a table: those fitted on, those only tested on, and the rest."""
    sets: list[tuple[str, Dataset]] = []
    test_rows: set[int] = set()
    for at, target in enumerate(data.targets):
        own = tested.get(target.name)
        sets.append(("fitted", own.fitted if own else data.only(at)))
        if own and not np.isin(own.held_out.data.rows, own.fitted.rows).all():
            sets.append(("test", own.held_out.data))
            test_rows.update(own.held_out.data.rows.tolist())
    tested_only = len(test_rows - set(data.rows.tolist()))
    names = list(files[:_MAX_FILES])
    if len(files) > _MAX_FILES:
        names.append(f"and {len(files) - _MAX_FILES} more")
    facts: list[tuple[str, object]] = [("read from", names)] if names else []
    facts.append(("used", f"{len(data)} scans of {data.samples} physical samples"))
    if tested_only:
        facts.append(("for testing only", _scans(tested_only)))
    left_out = given - len(data) - tested_only
    facts += [
        ("left out", _scans(left_out) if left_out else "nothing"),
        ("samples", "Scans with one name, or the very same spectrum, count as one sample."),
        *(("notice", notice) for notice in notices),
    ]
    if data.features:
        return Section("Data", [Facts([*facts, ("features", data.features)]), *_references(sets)])
    spectra, labelled = data.spectra, not data.targets[0].screen
    span = describe_range(spectra.axis, spectra.axis_unit)
    facts.append(("spectra", f"{len(spectra.axis)} points, {span}; signal: {spectra.signal}"))
    draw = partial(plots.spectra, data=data, coloured=labelled)
    picture = Plot(draw, "Spectra", "Up to 60 scans, before any step.", wide=True, height=3)
    return Section("Data", [Facts(facts), *(_references(sets) if labelled else ()), picture])


def _references(sets: Sequence[tuple[str, Dataset]]) -> list[Table]:
    """Each set is the rows of one target that had one use."""
    numbers: list[list[object]] = []
    classes: list[list[object]] = []
    for use, data in sets:
        target, values = data.targets[0], data.references[:, 0]
        for position, name in enumerate(target.classes):
            groups = data.groups[values == position]
            classes.append([target.name, name, use, count_samples(groups), len(groups)])
        if not target.classes:
            spread = values.std(ddof=1) if len(values) > 1 else 0.0
            summary = (f"{each:.4g}" for each in (*np.percentile(values, [0, 50, 100]), spread))
            numbers.append([target.name, target.unit, use, data.samples, len(data), *summary])
    counts = ["Rows", "Samples", "Scans"]
    tables = [
        Table(["Target", "Unit", *counts, "Lowest", "Median", "Highest", "SD"], numbers, "", 3),
        Table(["Target", "Class", *counts], classes, text_columns=3),
    ]
    return [table for table in tables if table.rows]


def _scans(count: int) -> str:
    return f"{count} scan{'s' * (count != 1)}"
