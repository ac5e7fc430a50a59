"""Moves a model to another instrument, from samples scanned on both.

A new instrument's scan is the old one's plus a mean difference plus a varying difference. Knowing
how spectra vary (from the model's checks) and how the difference varies (from the pairs) gives the
best linear estimate of that difference, a Wiener filter, which is then subtracted.
"""

from typing import NamedTuple

import numpy as np

from edgenir.inference.pipeline import OUTPUTS, T2, Pipeline, Q
from edgenir.model import Model
from edgenir.modelfile.facts import Metrics
from edgenir.modelfile.manifest import Checks, Head, Manifest, Target
from edgenir.operators import Affine, Detrend, Snv, run
from edgenir_converters.building.assembly import instruments_of
from edgenir_converters.building.checks import tail_limit
from edgenir_converters.building.columns import column_header
from edgenir_converters.building.intervals import regression_interval
from edgenir_converters.building.samples import Indices, count_samples, group_kfold
from edgenir_converters.building.targets import with_accepted_range
from edgenir_converters.folding import fold
from edgenir_converters.notices import log
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra
from edgenir_models.maintenance.revision import (
    corrected_for,
    require_numbers,
    revised,
    with_error,
    with_monitor_moved,
)

MIN_PAIRS = 6
_MAX_SHAPES = 40
_EXTRA_COMPONENTS = 3
_MAX_FOLDS = 30
_BLIND_SPREAD = 100  # times the largest component's: any amount of such a shape is natural


class _Pairs(NamedTuple):
    """A row for each of the new instrument's scans, after the model's front."""

    old: Floats
    new: Floats
    old_outputs: Floats
    groups: Indices


def transfer(
    model: Model,
    old: Spectra,
    new: Spectra,
    *,
    group: str | None = None,
) -> Model:
    """Scans are paired by sample name, or by the column `group`. No reference values are needed."""
    require_numbers(model, "transferred")
    manifest = model.manifest
    _require_listed(model, old)
    pairs = _pair(model, old, new, group)
    instruments = corrected_for(new, manifest.instruments or instruments_of(old))
    readings = np.empty((model.pipeline.height, len(pairs.groups)))
    for fit, held_out in group_kfold(pairs.groups, _MAX_FOLDS, seed=0):
        checks, heads = _moved(manifest, pairs.old[fit], pairs.new[fit])
        readings[:, held_out] = Pipeline((), checks, heads).table(pairs.new[held_out])
    errors = readings[OUTPUTS:].T - pairs.old_outputs
    if not np.isfinite(errors).all():
        raise InputError("The instruments differ too much for this model. Train it on the new one.")
    checks, heads = _moved(manifest, pairs.old, pairs.new)
    wider = [max(1, tail_limit(readings[row], pairs.groups)) for row in (T2, Q)]
    example = pairs.new[:1]
    moved = manifest._replace(
        checks=with_monitor_moved(checks, pairs.new)._replace(
            t2_limit=checks.t2_limit * wider[0],
            q_limit=checks.q_limit * wider[1],
        ),
        heads=tuple(head._replace(chain=fold(head.chain, example)) for head in heads),
        targets=tuple(map(_widened, manifest.targets, errors.T, [pairs.groups] * len(errors.T))),
        instruments=instruments,
    )
    destination = "".join(instruments_of(new)) or "another instrument"
    return revised(moved, f"moved to {destination} with {count_samples(pairs.groups)} samples")


def _require_listed(model: Model, old: Spectra) -> None:
    """The model's answers on the old scans stand in for the laboratory's, so they must be right."""
    if foreign := [name for name in instruments_of(old) if not model.suits(name)]:
        raise InputError(
            f"The old scans come from {foreign[0]}, and the model is for "
            f"{', '.join(model.manifest.instruments)}. Give that instrument's scans first, and "
            "the new one's second."
        )


def _pair(model: Model, old: Spectra, new: Spectra, group: str | None) -> _Pairs:
    old_results, new_results = model.predict(old), model.predict(new)
    old_names, new_names = _names(old, group), _names(new, group)
    trusted = (old_results.statuses == "ok") & (old_names != "")
    paired = (new_results.statuses != "bad-scan") & np.isin(new_names, old_names[trusted])
    names, groups = np.unique(new_names[paired], return_inverse=True)
    if len(names) < MIN_PAIRS:
        refused = [*(r for r in new_results if r.status == "bad-scan"), *old_results]
        cause = next((f" {r.sample}: {r.reasons[0].text}" for r in refused if r.status != "ok"), "")
        raise InputError(
            f"A transfer needs {MIN_PAIRS} samples with the same name in both files, ok on the "
            f"old instrument and sound on the new one. There are {len(names)}.{cause}"
        )
    if not paired.all():
        log.warning(
            f"Left out {np.sum(~paired)} of {len(new)} new scans that are bad or have no pair."
        )

    def prepared(spectra: Spectra) -> Floats:
        return run(model.manifest.front, model.aligner_for(spectra)(spectra.values))

    partners = (old_names[trusted] == names[:, None]) * 1.0
    partners = (partners / partners.sum(axis=1, keepdims=True))[groups]
    old_rows, old_outputs = prepared(old[trusted]), old_results.raw[trusted]
    return _Pairs(partners @ old_rows, prepared(new[paired]), partners @ old_outputs, groups)


def _names(spectra: Spectra, group: str | None) -> np.ndarray:
    names = spectra.columns[column_header(spectra, group)] if group else spectra.samples
    if names is None:
        raise InputError("The scans have no sample names to pair them by.")
    return np.array([name.strip().casefold() for name in names])


def _moved(manifest: Manifest, old: Floats, new: Floats) -> tuple[Checks, tuple[Head, ...]]:
    """The checks keep judging the scan as it came, since the filter would tidy up garbage too."""
    checks = manifest.checks
    if checks.snv:
        old, new = Snv()(old), Snv()(new)
    shift = (new - old).mean(axis=0)
    differences = _shapes(new - old - shift)
    centred = old - checks.centre
    unexplained = _shapes(centred - centred @ checks.components.T @ checks.components)
    seen = checks.weights > 0
    spreads = np.where(seen, checks.weights, checks.weights[seen].min() / _BLIND_SPREAD**2) ** -0.5
    natural = checks.components * spreads[:, None]

    sources = np.vstack([natural, unexplained, differences])
    noise = max(np.sum(unexplained**2) / old.shape[1], 1e-14 * np.sum(sources**2))
    shares = np.linalg.solve(sources @ sources.T + noise * np.eye(len(sources)), sources)
    one, centre = np.ones(1), checks.centre + shift
    correction = (
        Affine(one, -centre),
        Detrend(shares[-len(differences) :].T.copy(), differences),
        Affine(one, checks.centre),
    )
    at = int(checks.snv)
    heads = tuple(
        head._replace(chain=(*head.chain[:at], *correction, *head.chain[at:]))
        for head in manifest.heads
    )

    blind = checks.components[~seen]
    variation = np.vstack([natural[seen], differences - differences @ blind.T @ blind])
    _, singular, components = np.linalg.svd(variation, full_matrices=False)
    # No component may be finer than the old ones, or it would only describe rounding.
    count = min(seen.sum() + _EXTRA_COMPONENTS, np.sum(singular >= 0.999 * spreads[seen].min()))
    moved = checks._replace(
        centre=centre,
        components=np.vstack([components[:count], blind]),
        weights=np.concatenate([singular[:count] ** -2.0, np.zeros(len(blind))]),
    )
    return moved, heads


def _shapes(rows: Floats) -> Floats:
    """A few rows whose outer products add up to the mean outer product of `rows`."""
    _, singular, directions = np.linalg.svd(rows / np.sqrt(len(rows)), full_matrices=False)
    shapes: Floats = (singular[:, None] * directions)[:_MAX_SHAPES]
    return shapes


def _widened(target: Target, disagreement: Floats, groups: Indices) -> Target:
    """The instruments' disagreement adds to the model's own error, in quadrature."""
    if target.interval is None:
        return target
    added, before = regression_interval(disagreement, groups), target.metrics
    rmse = float(np.hypot(before["rmse"], np.sqrt(np.mean(disagreement**2))))
    sep = float(np.hypot(before.get("sep") or before["rmse"], disagreement.std(ddof=1)))
    protocol = "the old error, and disagreement on paired samples left out in turn"
    measured = with_error(
        target, rmse, sep, Metrics(protocol=protocol, samples=added.samples, scans=len(groups))
    )
    return with_accepted_range(
        measured._replace(
            interval=added._replace(margin=float(np.hypot(target.interval.margin, added.margin))),
            detection=None,  # it takes blanks on the new instrument: `adjust` sets it again
        )
    )
