"""Removes a known interference, such as temperature, from the scans that a model is given.

A scan under other conditions is the sample's usual spectrum plus a difference. The calibration
shows how usual spectra vary, and a few samples scanned under varied conditions show how the
difference does. Together they give the best linear estimate of the difference, a Wiener filter,
which is subtracted before anything else. External parameter orthogonalisation (EPO) removes whole
directions, with the analyte's share of them. This keeps that share, so any fitted model can follow.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from edgenir.inference.parts import map_checks
from edgenir.inference.pipeline import OUTPUTS, T2, Pipeline, Q
from edgenir.model import Model
from edgenir.modelfile.facts import Metrics
from edgenir.modelfile.manifest import Checks, Monitor, Target, target_columns
from edgenir.operators import Affine, Operator, Snv, run
from edgenir_converters.building.assembly import make_probe
from edgenir_converters.building.checks import tail_limit
from edgenir_converters.building.columns import Table, sample_names
from edgenir_converters.building.grouping import physical_samples
from edgenir_converters.building.intervals import COVERAGE
from edgenir_converters.building.samples import Indices, count_samples, group_kfold
from edgenir_converters.notices import log
from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import find_column
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra
from edgenir_models.maintenance.disagreement import root_mean_square, with_disagreement
from edgenir_models.maintenance.wiener import covariance_shapes, wiener_filter
from edgenir_models.products.calculated import with_calculated, without_calculated

MIN_SAMPLES = 3
_MAX_FOLDS = 10
_NOISE_SHARES = 10.0 ** np.arange(-2, -8, -1)  # of the differences' variance
_GUARD_THRESHOLD = 2.2  # root mean squares of a guard on left-out samples


class _Series(NamedTuple):
    """Scans under varied conditions, each beside its sample's scan under the usual ones."""

    varied: Floats
    usual: Floats
    groups: Indices


def remove_interference(
    model: Model, calibration: Table, scans: Table, group: str | None = None
) -> Model:
    """Return a model that corrects each scan for the interference that `scans` show.

    Each sample of `scans` is left out in turn. What the filter then leaves in its answers is
    added to the intervals, and what it leaves in its spectra sets the checks and the monitor.

    Parameters
    ----------
    model, calibration
        A fitted model, and the scans that it was fitted on.
    scans
        A few samples, each under the calibration's conditions and under others.
    group
        The column that names physical samples, if `scans` has it. Default: their names.
    """
    if not (isinstance(calibration, Spectra) and isinstance(scans, Spectra)):
        raise InputError("Interference can be removed from spectra, not from named features.")
    parent, model = model, without_calculated(model)
    manifest, series = model.manifest, _series(model, scans, group)
    rows = model.aligner_for(calibration)(calibration.values)
    centre = rows.mean(axis=0)
    natural, differences = covariance_shapes(rows - centre), series.varied - series.usual

    def correction(fit: Indices | slice, share: float) -> tuple[Operator, ...]:
        shapes = covariance_shapes(differences[fit])
        remove = wiener_filter(natural, shapes, share * float(np.sum(shapes**2)))
        return remove, Affine(np.ones(1), centre - remove(centre[None])[0])

    def left_out(share: float) -> Floats:
        corrected = np.empty_like(differences)
        for fit, held_out in group_kfold(series.groups, _MAX_FOLDS, seed=0):
            corrected[held_out] = run(correction(fit, share), series.varied[held_out])
        return corrected

    answers = model.pipeline.table(series.usual)[OUTPUTS:]
    trials = [left_out(share) for share in _NOISE_SHARES]
    readings = np.array([model.pipeline.table(corrected) for corrected in trials])
    losses = np.nan_to_num(np.mean((readings[:, OUTPUTS:] - answers) ** 2, axis=2), nan=np.inf)
    if not np.isfinite(losses).all(axis=1).any():
        raise InputError("The interference is too strong for this model: it gives no answer.")
    best = int(np.log(losses + np.finfo(float).tiny).sum(axis=1).argmin())

    front = (*correction(slice(None), _NOISE_SHARES[best]), *manifest.front)
    prepared = run(manifest.front, trials[best])
    checks = map_checks(manifest.checks, prepared, partial(_accepting, groups=series.groups))
    targets = tuple(
        _widened(target, answers[span], readings[best, OUTPUTS:][span], series.groups)
        for target, span in zip(manifest.targets, target_columns(manifest.targets), strict=True)
    )
    probe = make_probe(Pipeline(front, checks, manifest.heads), manifest.heads, targets, rows)
    origin = manifest.origin.copy()
    origin["interference"] = f"{len(differences)} scans of {count_samples(series.groups)} samples"
    made = Model.of(
        manifest._replace(front=front, checks=checks, targets=targets, probe=probe, origin=origin)
    )
    made = with_calculated(made, like=parent)
    made.attachments = parent.attachments
    return made


def _series(model: Model, scans: Spectra, group: str | None) -> _Series:
    """A sample's usual scan is the one that is most like the calibration."""
    results = model.predict(scans)
    names = sample_names(scans, find_column(scans.columns, group) if group else None)
    groups = physical_samples(names, np.arange(len(scans)))
    sound = np.flatnonzero(results.statuses != "bad-scan")
    if not len(sound):
        raise InputError(f"No interference scan is sound. {results[0].reasons[0].text}")
    rows, groups = model.aligner_for(scans)(scans.values[sound]), groups[sound]
    distances = model.pipeline.table(rows)[[T2, Q]].max(axis=0)
    order = np.lexsort([distances, groups])
    nearest = order[np.searchsorted(groups[order], groups)]
    varies = np.isin(groups, groups[(rows != rows[nearest]).any(axis=1)])
    kept = varies & (distances[nearest] <= 1)
    if (samples := count_samples(groups[kept])) < MIN_SAMPLES:
        raise InputError(
            f"Removing an interference needs {MIN_SAMPLES} samples of the product, each scanned "
            f"under the calibration's conditions and under others. There are {samples}. "
            "Give all the scans of a sample one name."
        )
    if kept.sum() < len(scans):
        log.warning(
            f"Left out {len(scans) - kept.sum()} of {len(scans)} interference scans that are bad, "
            "or whose sample has no other scan or none like the calibration's."
        )
    return _Series(rows[kept], rows[nearest[kept]], groups[kept])


def _accepting(checks: Checks, prepared: Floats, groups: Indices) -> Checks:
    """Return checks that accept what the filter leaves in these scans. None is tightened."""
    readings = Pipeline((), checks, ()).table(prepared)
    rows = Snv()(prepared) if checks.snv else prepared
    return checks._replace(
        t2_limit=checks.t2_limit * max(1, tail_limit(readings[T2], groups)),
        q_limit=checks.q_limit * max(1, tail_limit(readings[Q], groups)),
        monitor=checks.monitor and _tolerant(checks.monitor, rows, groups),
    )


def _tolerant(monitor: Monitor, rows: Floats, groups: Indices) -> Monitor:
    """Return a monitor for which these scans are usual, since the intervals now allow for them."""
    novelty = max(1, root_mean_square(np.linalg.norm(rows @ monitor.directions.T, axis=1), groups))
    guards = (rows @ monitor.guards.T + monitor.offsets).T
    wider = np.array([max(1, _GUARD_THRESHOLD * root_mean_square(each, groups)) for each in guards])
    return monitor._replace(
        directions=monitor.directions / novelty,
        guards=monitor.guards / wider[:, None],
        offsets=monitor.offsets / wider,
        thresholds=monitor.thresholds * wider,
        novelties=monitor.novelties * (wider / novelty) ** 2,
    )


def _widened(target: Target, usual: Floats, corrected: Floats, groups: Indices) -> Target:
    """Allow for what the filter leaves in the outputs, which have a column for each scan."""
    if target.screen or not target.interval:
        return target
    left = corrected - usual
    if target.classes:
        margin = target.interval.margin + float(np.quantile(np.abs(left).max(axis=0), COVERAGE))
        return target._replace(interval=target.interval._replace(margin=min(margin, 1.0)))
    protocol = f"{target.metrics.get('protocol')}, plus the interference on left-out samples"
    wider = with_disagreement(target, usual[0], left[0], groups, protocol)
    old = target.metrics
    counts = Metrics(samples=old["samples"], scans=old["scans"], folds=old.get("folds", 1))
    wider = wider._replace(metrics=wider.metrics | counts)
    if found := target.detection:
        assert wider.interval
        growth = wider.interval.margin / target.interval.margin
        wider = wider._replace(
            detection=found._replace(
                decision_limit=found.decision_limit * growth,
                detection_limit=found.detection_limit * growth,
            )
        )
    return wider
