"""The report of `edgenir train`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from edgenir.description import alarm_sentences, describe
from edgenir.formatting import wording
from edgenir.inference.results import Results
from edgenir.model import Model
from edgenir.modelfile.manifest import Target, target_columns
from edgenir_models.reports import calibration_plots as plots
from edgenir_models.reports import validation
from edgenir_models.reports.canvas import plot
from edgenir_models.reports.data import data_section
from edgenir_models.reports.page import Block, Facts, Heading, Page, Section, Table, Tiles, shown
from edgenir_models.training import Trained

_MAX_CHECKED = 2000  # scans; a network may take milliseconds for each
_TABLES = {
    "members": ("Members", "The model is their weighted average."),
    "precisions": (
        "Precision ladder",
        "Strain is how far a precision moves the float network's answers, over what the gate "
        "allows. Of those at 1 or less that are not slower than float, the smallest ships. "
        "Times are for one spectrum, on the training machine.",
    ),
}


def report(trained: Trained, files: Sequence[Path] = (), notices: Sequence[str] = ()) -> str:
    """`files` held the data, and `notices` are what training told of them."""
    model, data = trained.model, trained.data
    card = describe(model)
    results = model.predict(data.spectra[:: 1 + len(data) // (_MAX_CHECKED + 1)])
    sections = [
        Section(target.name, list(_target(trained, position, results)))
        for position, target in enumerate(model.targets)
    ]
    sections += [
        data_section(data, files, notices, labelled=not model.targets[0].screen),
        Section("Checks", list(_checks(results))),
        Section("Model", list(_model(model, card))),
    ]
    names = ", ".join(target.name for target in model.targets)
    alarms = [text for text in card["warnings"] if text.startswith("The model is useless")]
    return Page(
        "Calibration report",
        model.name,
        f"{names} by {card['origin']['method']}, from {len(data)} scans of {data.samples} samples.",
        sections,
        alarms,
        [warning for warning in card["warnings"] if warning not in alarms],
    ).html()


def _target(trained: Trained, position: int, results: Results) -> Iterator[Block]:
    target = trained.model.targets[position]
    yield Tiles(list(_headlines(target)))
    yield Facts(list(_terms(target)))
    if target.screen:
        distances = results.raw[:, target_columns(trained.model.targets)[position].start]
        yield plot(
            partial(plots.screen_distances, distances=distances[np.isfinite(distances)]),
            "Distances of the calibration scans",
            "Past the dashes, a scan is atypical. The screen was fitted on the authentic ones "
            "among these, so the rates above, from held-out samples, are the fair test.",
            wide=True,
            height=2.4,
        )
    elif trained.held_out:
        yield from validation.outcomes(target, trained.held_out, position)
        yield validation.metrics_table(target.metrics)


def _headlines(target: Target) -> Iterator[tuple[str, str, str]]:
    metrics = target.metrics
    for name in ("rmse", "r2", "rpd", "accuracy", "balanced_accuracy"):
        if metrics.get(name) is not None:
            value, spread = shown(metrics[name]), validation.over_folds(metrics, name)
            value = wording.with_unit(value, target) if name == "rmse" else value
            remark = metrics.get("rpd_class") if name == "rpd" else spread and f"folds: {spread}"
            yield validation.metric_label(name), value, remark or ""
    if target.interval and not target.classes:
        yield "95 % interval", f"± {_amount(target.interval.margin, target)}", "for a single scan"
    if target.detection:
        yield (
            "Detection limit",
            _amount(target.detection.detection_limit, target),
            "for a single scan",
        )
    for name, kind in (("caught", "adulterated"), ("accepted", "authentic")):
        if target.screen and (rate := metrics.get(name)):
            yield name.capitalize(), f"{rate['right']} of {rate['samples']}", f"{kind} samples"


def _terms(target: Target) -> Iterator[tuple[str, str]]:
    if target.metrics:
        yield "tested by", "{protocol}: {samples} samples, {scans} scans".format(**target.metrics)
    if steps := target.metrics.get("steps"):
        yield "steps", steps
    if interval := target.interval:
        basis = f"{interval.method}, from {interval.samples} held-out samples"
        if target.classes:
            basis += f". A class is ruled out if its probability is under {1 - interval.margin:.2g}"
        yield "95 % interval", basis
    if target.accepted:
        low, high = wording.number(target.accepted[0], target), _amount(target.accepted[1], target)
        yield "working range", f"{low} to {high}. Beyond it, a scan is an outlier."
    yield "what passes", target.limit.text if target.limit else "no limit, so no verdict is given"
    if detection := target.detection:
        yield (
            "decision limit",
            f"{_amount(detection.decision_limit, target)}, from {detection.blanks} blanks. A lower "
            "reading is “not detected”. About 1 scan in 20 of a pure sample reads higher.",
        )
        yield (
            "detection limit",
            f"{_amount(detection.detection_limit, target)}. At this level, about 19 scans in 20 "
            "raise the alarm. It holds only for the adulterants in these data.",
        )
    for sentence in alarm_sentences(target):
        yield "alarms", sentence


def _amount(value: float, target: Target) -> str:
    return wording.with_unit(wording.number(value, target), target)


def _checks(results: Results) -> Iterator[Block]:
    distance, residual = results.checks["distance"], results.checks["residual"]
    beyond = np.flatnonzero((distance > 1) | (residual > 1))
    yield (
        "Before it answers, the device compares each scan with the calibration spectra, and gives "
        "no value if either check is over 1. The limits come from samples that the checks had not "
        f"seen. Of {len(results)} calibration scans, {len(beyond) or 'none'} would be refused."
    )
    if len(beyond):
        worst = beyond[np.argsort(-np.maximum(distance, residual)[beyond])]
        samples = results.samples
        names = list(dict.fromkeys(samples[row] for row in worst))
        yield f"They were kept in the fit and in its figures. The farthest: {', '.join(names[:8])}."
    yield plot(
        partial(plots.checks, distance=distance, residual=residual),
        "Checks of the calibration scans",
        "T² is how extreme a scan is in familiar ways, and Q how much of it is new.",
        wide=True,
        height=3,
    )


def _model(model: Model, card: Mapping[str, Any]) -> Iterator[Block]:
    chains = Counter(" → ".join(head) for head in card["heads"])
    tables = {
        name: rows
        for name, rows in card["origin"].items()
        if isinstance(rows, list) and rows and isinstance(rows[0], dict)
    }
    yield Facts(
        [
            *(
                (_words(name), value)
                for name, value in card["origin"].items()
                if name not in tables
            ),
            *(
                ("runs", chain + f", {count} times" * (count > 1))
                for chain, count in chains.items()
            ),
            ("instruments", card["instruments"] or "none named"),
            ("size", f"{card['bytes'] / 1000:.0f} kB"),
            ("checksum", model.checksum),
        ]
    )
    for name, rows in tables.items():
        title, caption = _TABLES.get(name, (_words(name).capitalize(), ""))
        yield Heading(title)
        yield Table(
            [_words(key).capitalize() for key in rows[0]],
            [list(map(row.get, rows[0])) for row in rows],
            metrics=[at for at, cell in enumerate(rows[0].values()) if not isinstance(cell, str)],
            marked=[at for at, row in enumerate(rows) if row.get("gate") == "chosen"],
            caption=caption,
        )


def _words(key: str) -> str:
    return key.replace("_", " ")
