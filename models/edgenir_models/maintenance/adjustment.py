"""Bias and slope correction, from samples that also went to the laboratory."""

import numpy as np

from edgenir.model import Model
from edgenir.modelfile.facts import Metrics, metric
from edgenir.modelfile.manifest import Head, Target
from edgenir.operators import Dense, run
from edgenir_converters.building.dataset import Dataset, units_of
from edgenir_converters.building.gross_errors import report_gross_errors
from edgenir_converters.building.samples import Indices, group_kfold, sample_means, scan_weights
from edgenir_converters.building.targets import (
    HeldOut,
    revalidated,
    with_accepted_range,
    with_detection,
)
from edgenir_converters.folding import fold
from edgenir_converters.notices import log
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra
from edgenir_models.maintenance.revision import (
    corrected_for,
    reference_variance,
    require_numbers,
    revised,
    with_error,
    with_monitor_moved,
)

MIN_FOR_BIAS, MIN_FOR_SLOPE = 10, 20
_MAX_FOLDS = 200
_STEEPEST = 2.0
_MIN_SPREAD = 0.6  # of the calibration's SD; 20 samples drawn like it seldom have less


def adjust(
    model: Model,
    spectra: Spectra,
    *,
    slope: bool = False,
    group: str | None = None,
) -> Model:
    """Intervals are set afresh, each sample corrected by the others."""
    require_numbers(model, "adjusted")
    names, units = [target.name for target in model.targets], units_of(*model.targets)
    data = Dataset.from_table(spectra, names, group=group, units=units)
    manifest = model.manifest
    instruments = corrected_for(data.spectra, manifest.instruments)
    results = model.predict(data.spectra)
    # A large bias pushes values out of range, and those scans are the very ones to learn from.
    checks = results.checks
    usable = np.flatnonzero((checks["distance"] <= 1) & (checks["residual"] <= 1))
    usable = usable[np.isfinite(results.raw[usable]).all(axis=1)]
    if len(usable) < len(data):
        log.warning(
            f"Left out {len(data) - len(usable)} of {len(data)} scans that fail the checks."
        )
    data, raw = data[usable], results.raw[usable]
    min_count = MIN_FOR_SLOPE if slope else MIN_FOR_BIAS
    if data.samples < min_count:
        raise InputError(
            f"This correction needs {min_count} samples that pass the checks, and {data.samples} "
            "do. If they come from another instrument, use `edgenir transfer`."
        )

    report_gross_errors(HeldOut(data, raw, "adjustment samples"))
    corrected = np.empty(raw.shape)
    for fit, held_out in group_kfold(data.groups, _MAX_FOLDS, seed=0):
        gains, offsets = _correction(raw[fit], data.references[fit], data.groups[fit], slope)
        corrected[held_out] = gains * raw[held_out] + offsets
    gains, offsets = _correction(raw, data.references, data.groups, slope)
    for name, gain in zip(names, gains, strict=True):
        if not 1 / _STEEPEST <= gain <= _STEEPEST:
            raise InputError(
                f"{name} would be multiplied by {gain:.3g}, which is no drift. Check that the "
                "laboratory's values are in the model's unit, and span its range."
            )
    held = HeldOut(data, corrected, "adjustment samples, each left out in turn")
    targets = list(revalidated(manifest.targets, held))
    for at in _narrow_targets(manifest.targets, data):
        values = data.references[:, at]
        span = f"The samples' {names[at]} spans only {values.min():.4g} to {values.max():.4g}"
        if slope:
            raise InputError(
                f"{span}, and a slope from them would be wrong over the rest of the model's "
                "range. Add low and high samples, or leave out --slope."
            )
        log.warning(f"{span}, so its interval is kept at least as wide as it was.")
        target = _over_the_whole_range(manifest.targets[at], targets[at])
        targets[at] = with_detection(target, values, corrected[:, at], data.groups)
    changes = [
        f"{target.name}{f' x {gain:.4g}' if slope else ''} {offset:+.4g}"
        for target, gain, offset in zip(model.targets, gains, offsets, strict=True)
    ]
    adjusted = manifest._replace(
        heads=_corrected_heads(model, gains, offsets),
        targets=tuple(targets),
        instruments=instruments,
        checks=with_monitor_moved(
            manifest.checks, run(manifest.front, model.aligner_for(data.spectra)(data.X))
        ),
    )
    return revised(adjusted, f"{', '.join(changes)}, from {data.samples} samples")


def _narrow_targets(targets: tuple[Target, ...], data: Dataset) -> list[int]:
    variances = sample_means(data.references, data.groups).var(axis=0, ddof=1)
    least = _MIN_SPREAD**2 * np.array([reference_variance(target) for target in targets])
    return [int(at) for at in np.flatnonzero(variances < least)]


def _over_the_whole_range(old: Target, new: Target) -> Target:
    """Samples that are much alike give any model a low R², and hide its errors elsewhere."""
    rmse, sep = (
        max(metric(each.metrics, name) or 0 for each in (old, new)) for name in ("rmse", "sep")
    )
    tested = new.metrics
    facts = Metrics(protocol=tested["protocol"], samples=tested["samples"], scans=tested["scans"])
    intervals = filter(None, (old.interval, new.interval))
    widest = max(intervals, key=lambda interval: interval.margin)
    return with_accepted_range(with_error(old, rmse, sep, facts)._replace(interval=widest))


def _correction(
    raw: Floats, references: Floats, groups: Indices, slope: bool
) -> tuple[Floats, Floats]:
    weights = scan_weights(groups)
    raw_mean, mean = (np.average(each, axis=0, weights=weights) for each in (raw, references))
    gains = np.ones(raw.shape[1])
    if slope:
        centred = raw - raw_mean
        gains = weights @ (centred * references) / (weights @ centred**2)
    return gains, mean - gains * raw_mean


def _corrected_heads(model: Model, gains: Floats, offsets: Floats) -> tuple[Head, ...]:
    example = run(model.manifest.front, model.manifest.probe.inputs)
    heads, owed = [], offsets.copy()
    for head in model.manifest.heads:
        columns = list(head.columns)
        line = Dense(np.diag(head.weight * gains[columns]), owed[columns])
        owed[columns] = 0  # the heads are summed, so only one of them adds the offset
        heads.append(Head(fold([*head.chain, line], example), head.columns))
    return tuple(heads)
