"""The report of `edgenir train`."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from edgenir.description import cautions, useless_warning
from edgenir.formatting import wording
from edgenir.formatting.card import metric_label, metrics_blocks, model_blocks, target_facts
from edgenir.formatting.report import Block, Facts, Page, Plot, Section, Table, Tiles, shown
from edgenir.inference.results import Results
from edgenir.model import Model
from edgenir.modelfile.facts import metric
from edgenir.modelfile.manifest import Target, target_columns
from edgenir.operators import Resample, Snv, run
from edgenir_converters.building.dataset import Dataset
from edgenir_models.calibration import Calibration
from edgenir_models.products.suspects import SUSPECT, RobustFit
from edgenir_models.reports import calibration_plots as plots
from edgenir_models.reports.data import data_section
from edgenir_models.reports.predictions import over_folds, prediction_blocks

_MAX_CHECKED = 2000  # scans; a network may take milliseconds for each
_MIN_RANKED, _MAX_RANKED = 5, 30


def page(calibration: Calibration, files: Sequence[str] = ()) -> Page:
    model, data = calibration.model, calibration.data
    checked = data[np.arange(0, len(data), 1 + len(data) // (_MAX_CHECKED + 1))]
    results = model.predict(checked.table)
    sections = [
        Section(target.name, list(_target(calibration, position, results)))
        for position, target in enumerate(model.targets)
    ]
    sections += [
        data_section(data, files, calibration.notices, calibration.given, calibration.tested),
        Section("Checks", [*_checks(results, checked), *_components(model, checked)]),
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
    elif tested := calibration.tested.get(target.name):
        fit = calibration.robust_fits.get(target.name)
        yield from prediction_blocks(target, tested.held_out, 0, largest=fit is None)
        if fit:
            yield _suspects(target, fit)
        yield from _error_by_components(calibration.model, target, tested.fitted)
        yield from metrics_blocks("", target.metrics, target.classes)


def _suspects(target: Target, fit: RobustFit) -> Table:
    count = len(fit.suspects())
    ranked = fit.ranked()[: max(_MIN_RANKED, min(count, _MAX_RANKED))]
    rows = [
        [each.sample, f"{each.reference:g}", wording.number(each.expected, target), each.score]
        for each in ranked
    ]
    return Table(
        ["Sample", "Reference", "Others predict", "Score"],
        rows,
        f"Suspect reference values: {count or 'none, and these come nearest'}",
        caption="The reference values that lie farthest from a robust fit to all other samples, "
        f"in robust standard deviations. Over {SUSPECT:g} is suspect: check it with the "
        "laboratory. All of them still count in the model and its figures.",
        marked=range(min(count, len(rows))),
    )


def _error_by_components(model: Model, target: Target, data: Dataset) -> Iterator[Plot]:
    origin = model.manifest.origin
    chosen = origin.get("hyperparameters", {}).get(target.name, {})
    if data.features or target.formula or origin["method"] == "pls-2d":
        return
    own = "n_components" in chosen
    steps = chosen["steps"] if own else "snv"
    yield Plot(
        partial(
            plots.error_by_components,
            data=data,
            steps=steps,
            chosen=chosen.get("n_components"),
            seed=origin.get("seed", 0),
        ),
        "Error against components",
        f"PLS after {steps}, by five folds of the samples that were fitted on. "
        + (
            "The ring is the model's. It was chosen here, so its error looks a little too good."
            if own
            else "It shows how complex the data are. The model itself is not this PLS."
        ),
        wide=True,
        height=2.8,
    )


def _components(model: Model, data: Dataset) -> Iterator[Plot]:
    """Plot the PCA that the checks use."""
    checks, front = model.checks, model.manifest.front
    seen = checks.weights > 0
    if seen.sum() < 2:
        return
    rows = run((*front, Snv()) if checks.snv else front, data.X) - checks.centre
    loadings = checks.components[seen][np.argsort(checks.weights[seen])][:3]
    scores = rows @ loadings.T
    blind = rows @ checks.components[~seen].T
    shares = np.sum(scores**2, axis=0) / (np.sum(rows**2) - np.sum(blind**2))
    yield Plot(
        partial(plots.scores, data=data, scores=scores, shares=shares),
        "Scores",
        "The scans on the first two principal components. Clusters may be batches or instruments.",
        wide=bool(data.features),
    )
    if not data.features:
        resampling = [step for step in front if isinstance(step, Resample)]
        axis = run(resampling, data.spectra.axis[None])[0]
        yield Plot(
            partial(plots.loadings, spectra=data.spectra, axis=axis, loadings=loadings),
            "Loadings",
            "The shape of each component. Spikes or noise show wavelengths to crop.",
        )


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


def _checks(results: Results, data: Dataset) -> Iterator[Block]:
    samples = [data.name_of(row) for row in range(len(data))]
    t2, q = results.checks["distance"], results.checks["residual"]
    beyond = np.flatnonzero((t2 > 1) | (q > 1))
    yield (
        "Before it answers, the device compares each scan with the calibration's, and gives "
        "no value if either check is over 1. The limits come from samples that the checks had not "
        f"seen. Of {len(results)} calibration scans, {len(beyond) or 'none'} would be refused."
    )
    if len(beyond):
        names = dict.fromkeys(
            samples[row] for row in beyond[np.argsort(-np.maximum(t2, q)[beyond])]
        )
        yield f"They count in the fit and its figures. The farthest: {', '.join([*names][:8])}."
    yield Plot(
        partial(plots.distances, values=t2, name="T²")
        if data.features
        else partial(plots.checks, distance=t2, residual=q, names=samples),
        "Checks of the calibration scans",
        "T² is how extreme a scan is in familiar ways, and Q how much of it is new.",
        wide=True,
        height=3,
    )
