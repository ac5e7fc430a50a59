"""The report of `edgenir train`."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from edgenir.description import cautions, useless_warning
from edgenir.formatting import wording
from edgenir.formatting.card import metric_label, metrics_blocks, model_blocks, target_facts
from edgenir.formatting.report import Block, Facts, Page, Plot, Section, Tiles, shown
from edgenir.inference.results import Results
from edgenir.modelfile.facts import metric
from edgenir.modelfile.manifest import Target, target_columns
from edgenir_models.calibration import Calibration
from edgenir_models.reports import calibration_plots as plots
from edgenir_models.reports.data import data_section
from edgenir_models.reports.predictions import over_folds, prediction_blocks

_MAX_CHECKED = 2000  # scans; a network may take milliseconds for each


def page(calibration: Calibration, files: Sequence[str] = ()) -> Page:
    model, data = calibration.model, calibration.data
    results = model.predict(data.table[:: 1 + len(data) // (_MAX_CHECKED + 1)])
    sections = [
        Section(target.name, list(_target(calibration, position, results)))
        for position, target in enumerate(model.targets)
    ]
    tested_only = len(np.setdiff1d(calibration.held_out.data.rows, data.rows))
    sections += [
        data_section(data, files, calibration.notices, calibration.given, tested_only),
        Section("Checks", list(_checks(results, bool(data.features)))),
        Section("Model", [*model_blocks(model), Facts([("checksum", model.checksum)])]),
    ]
    names, method = ", ".join(each.name for each in model.targets), model.manifest.origin["method"]
    return Page(
        "Calibration report",
        model.name,
        f"{names} by {method}, from {len(data)} scans of {data.samples} samples.",
        sections,
        [useless_warning(target) for target in model.targets if target.useless],
        [text for target in model.targets for text in cautions(target)],
    )


def _target(calibration: Calibration, position: int, results: Results) -> Iterator[Block]:
    targets = calibration.model.targets
    target = targets[position]
    yield Tiles(list(_headlines(target)))
    yield Facts([*target_facts(target), *_meanings(target)])
    if target.screen:
        distances = results.raw[:, target_columns(targets)[position].start]
        yield Plot(
            partial(plots.distances, values=distances, name="Distance from authentic samples"),
            "Distances of the calibration scans",
            "Past the dashes, a scan is atypical. The screen was fitted on the authentic ones "
            "among these, so the rates above, from held-out samples, are the fair test.",
            wide=True,
            height=2.4,
        )
    else:
        yield from prediction_blocks(target, calibration.held_out, position)
        yield from metrics_blocks("", target.metrics, target.classes)


def _headlines(target: Target) -> Iterator[tuple[str, str, str]]:
    metrics = target.metrics
    for name in ("rmse", "r2", "rpd", "accuracy", "balanced_accuracy"):
        if (figure := metric(metrics, name)) is not None:
            value, spread = shown(figure), over_folds(metrics, name)
            value = wording.with_unit(value, target) if name == "rmse" else value
            remark = metrics.get("rpd_class") if name == "rpd" else spread and f"folds: {spread}"
            yield metric_label(name), value, remark or ""
    if target.interval and not target.classes:
        half_width = wording.amount(target.interval.margin, target)
        yield "95 % interval", f"± {half_width}", "for a usual scan"
    if target.detection:
        limit = wording.amount(target.detection.detection_limit, target)
        yield "Detection limit", limit, "for a single scan"
    if target.screen:
        for name, rate, kind in (
            ("Caught", metrics.get("caught"), "adulterated"),
            ("Accepted", metrics.get("accepted"), "authentic"),
        ):
            if rate:
                yield name, f"{rate['right']} of {rate['samples']}", f"{kind} samples"


def _meanings(target: Target) -> Iterator[tuple[str, str]]:
    if steps := target.metrics.get("steps"):
        yield "steps", steps
    if (interval := target.interval) and target.classes:
        yield "ruled out", f"a class whose probability is under {1 - interval.margin:.2g}"
    if target.accepted:
        low, high = (wording.amount(end, target) for end in target.accepted)
        yield "working range", f"{low} to {high}. Beyond it, a scan gets no value."
    if target.detection:
        yield (
            "not detected",
            "A reading under the decision limit. About 1 pure scan in 20 reads higher. At the "
            "detection limit about 19 in 20 do, for the adulterants in these data.",
        )


def _checks(results: Results, features: bool) -> Iterator[Block]:
    t2, q = results.checks["distance"], results.checks["residual"]
    beyond = np.flatnonzero((t2 > 1) | (q > 1))
    yield (
        "Before it answers, the device compares each scan with the calibration's, and gives "
        "no value if either check is over 1. The limits come from samples that the checks had not "
        f"seen. Of {len(results)} calibration scans, {len(beyond) or 'none'} would be refused."
    )
    if len(beyond):
        samples = results.samples
        names = dict.fromkeys(
            samples[row] for row in beyond[np.argsort(-np.maximum(t2, q)[beyond])]
        )
        yield f"They count in the fit and its figures. The farthest: {', '.join([*names][:8])}."
    yield Plot(
        partial(plots.distances, values=t2, name="T²")
        if features
        else partial(plots.checks, distance=t2, residual=q),
        "Checks of the calibration scans",
        "T² is how extreme a scan is in familiar ways, and Q how much of it is new.",
        wide=True,
        height=3,
    )
