"""Moves a model to another instrument, from samples scanned on both.

The old model's answers on the old instrument stand in for laboratory values. Everything that is
chosen or reported rests on pairs that were left out of the fit.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgenir.model import Model
from edgenir.modelfile.manifest import Head, Manifest, Target
from edgenir_converters.arguments import require_model, require_spectra
from edgenir_converters.building.assembly import (
    build_model,
    for_instrument,
    instruments_of,
    run_heads,
)
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.provenance import stamped
from edgenir_converters.building.samples import Indices, group_kfold, mean_and_spread, sample_means
from edgenir_converters.notices import log
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra
from edgenir_models.maintenance.disagreement import root_mean_square, with_disagreement
from edgenir_models.maintenance.pairs import MIN_PAIRS, Pairs, pair_scans, require_right_order
from edgenir_models.maintenance.recalibration import Blend, bases_of, blend, heads_of
from edgenir_models.maintenance.revision import (
    MIN_SPREAD,
    corrected_for,
    reference_variance,
    require_numbers,
)
from edgenir_models.maintenance.standardisation import STANDARDISATIONS
from edgenir_models.products.calculated import with_calculated, without_calculated
from edgenir_models.products.like import transferred_origin

MAX_DISAGREEMENT = 0.8  # of the SD of the old answers: past it, the pairs are hardly told apart
_MAX_FOLDS = 20
_GROSS = 8  # times the median disagreement, which is 5.4 SD of a normal one
_PROTOCOL = "the old error, and disagreement on paired samples left out in turn"


class Agreement(NamedTuple):
    """How a method's answers for left-out pairs agree with the old instrument's.

    `slope` is that of the old answers on the new: above 1, the method flattens. `weight` is the
    method's share of the blend, and None for a standardisation.
    """

    method: str
    rmse: float
    slope: float
    weight: float | None = None


class TargetTransfer(NamedTuple):
    """One target's answers for each new scan: the `old` instrument's, and the `left_out` ones."""

    target: Target
    old: Floats
    left_out: Floats
    blend: Agreement
    methods: list[Agreement]
    spread: float  # the SD of the old answers

    @property
    def works(self) -> bool:
        return self.blend.rmse < MAX_DISAGREEMENT * self.spread


class Transfer(NamedTuple):
    """A transferred `model`, with the evidence for it. `report` writes it as a page."""

    model: Model
    parent: Model
    standardisations: Sequence[str]  # those that the blend uses
    samples: Sequence[str]  # of each new scan
    targets: list[TargetTransfer]


class _Fit(NamedTuple):
    heads: list[Head]
    standardisations: list[str]
    targets: list[TargetTransfer]


def transfer(model: Model, old: Spectra, new: Spectra, *, group: str | None = None) -> Model:
    """Move a model to another instrument, with no laboratory values.

    Several methods are tried and blended by how they do on left-out pairs. The disagreement that
    remains widens the intervals. If no method works, `edgenir.InputError` is raised.

    Parameters
    ----------
    model
        A model of numbers.
    old, new
        Scans of the same samples on the model's instrument and on the new one, whose axis may
        differ: at least 6 samples, and better 20 that span the range.
    group
        The column that pairs the scans. Default: the sample's name.

    Returns
    -------
    edgenir.Model
        For the new instrument alone. `evaluate_transfer` gives each method's figures too.

    Examples
    --------
    >>> import edgenir
    >>> old = edgenir.load_tecator("test")
    >>> new = old.replace(values=1.1 * old.values + old.axis / 1e4)  # a simulated instrument
    >>> transfer(edgenir.load("demo"), old, new)
    <Model mince-fat: fat>
    """
    return evaluate_transfer(model, old, new, group=group).model


def evaluate_transfer(
    model: Model, old: Spectra, new: Spectra, *, group: str | None = None
) -> Transfer:
    """Transfer a model as `transfer` does, and keep the figures of every method tried.

    Returns
    -------
    Transfer
        The new `model`, and for each of `targets` its left-out answers, the `blend`'s agreement
        with the old instrument, and that of the `methods`. `report` takes it.

    Examples
    --------
    >>> import edgenir
    >>> old = edgenir.load_tecator("test")
    >>> new = old.replace(values=1.1 * old.values + old.axis / 1e4)  # a simulated instrument
    >>> round(evaluate_transfer(edgenir.load("demo"), old, new).targets[0].blend.slope, 1)
    1.0
    """
    require_model(model, "transfer")
    for scans in (old, new):
        require_spectra(scans, "transfer")
    parent, model = model, without_calculated(model)
    require_numbers(model, "transferred")
    require_right_order(model, old, new)
    sources = instruments_of(old)
    if model.variants and len(sources) > 1:
        raise InputError(
            f"The model corrects each instrument apart, and the old scans name {len(sources)}. "
            "Give those of one."
        )
    model = for_instrument(model, sources[0] if sources else None)
    pairs, on_grid = pair_scans(model, old, new, group)
    instruments = corrected_for(new, model.manifest.instruments or sources)
    fit = _fit(model, pairs, on_grid)
    if (odd := _mismatched(fit.targets, pairs.groups)).any():
        names = ", ".join(dict.fromkeys(np.array(pairs.names)[odd].tolist()))
        log.warning(
            f"Left out {names}, where the instruments disagree far more than on the other "
            "samples. Check the names, and scan again."
        )
        pairs = pairs.only(~odd)
        fit = _fit(model, pairs, on_grid)
    _require_working(fit.targets)
    _log_narrow(fit.targets)

    X, found = pairs.new.values, fit.targets
    targets = tuple(each.target for each in found)
    data = Dataset(pairs.new, targets, pairs.answers, pairs.groups, np.arange(len(X)))
    origin = transferred_origin(model.manifest.origin)
    origin = stamped(origin, pairs.old, X, parent=parent)
    built = build_model(model.name, data, fit.heads, targets, origin)
    destination = "".join(instruments_of(new)) or "another instrument"
    change = f"moved to {destination} with {data.samples} samples"
    adjustment = "; then ".join(filter(None, [model.adjustment, change]))
    moved = Model.of(built.manifest._replace(instruments=instruments, adjustment=adjustment))
    return Transfer(
        with_calculated(moved, like=parent), parent, fit.standardisations, pairs.names, found
    )


def _fit(model: Model, pairs: Pairs, on_grid: bool) -> _Fit:
    folds, X = group_kfold(pairs.groups, _MAX_FOLDS, seed=0), pairs.new.values
    tried = _standardised(model.manifest, pairs, folds) if on_grid else {}
    # Each one runs the old model again, which only a linear model does at little cost.
    kept = sorted(tried, key=lambda name: _loss(tried[name], pairs))
    kept = kept[: 1 if model.pipeline.other_heads else None]
    bases, blends, found = bases_of(pairs.new), [], []
    for at, (target, answers) in enumerate(zip(model.targets, pairs.answers.T, strict=True)):
        own = {name: outputs[:, at] for name, outputs in tried.items()}
        blends.append(blend(answers, [own[name] for name in kept], bases, pairs.groups, folds))
        if interval := target.interval:  # the new monitor takes these samples for usual
            target = target._replace(
                interval=interval._replace(margin=interval.margin * pairs.widening)
            )
        found.append(_judged(target, answers, blends[-1], own, pairs.groups))
    standardised = [STANDARDISATIONS[name](model.manifest, pairs.old, X) for name in kept]
    return _Fit(heads_of(blends, standardised, bases, X[:1]), kept, found)


def _mismatched(found: Sequence[TargetTransfer], groups: Indices) -> NDArray[np.bool_]:
    """Return the scans of the few samples that were misnamed or badly scanned, if there are any."""
    errors = np.column_stack([each.left_out - each.old for each in found])
    sizes = np.sqrt(sample_means(errors**2, groups))
    margins = [each.target.metrics.get("rmse", 0) for each in found]
    odd = (sizes > np.maximum(_GROSS * np.median(sizes, axis=0), margins)).any(axis=1)
    mismatched: NDArray[np.bool_] = odd[groups] & (np.sum(~odd) >= max(MIN_PAIRS, 0.8 * len(odd)))
    return mismatched


def _standardised(
    manifest: Manifest, pairs: Pairs, folds: Sequence[tuple[Indices, Indices]]
) -> dict[str, Floats]:
    """Return the old model's answers for left-out scans after each standardisation, if finite."""
    found, X = {}, pairs.new.values
    for name, standardise in STANDARDISATIONS.items():
        outputs = np.empty_like(pairs.answers)
        with np.errstate(all="ignore"):
            for fit, held_out in folds:
                heads = standardise(manifest, pairs.old[fit], X[fit])
                outputs[held_out] = run_heads(heads, X[held_out], outputs.shape[1])
        if np.isfinite(outputs).all():
            found[name] = outputs
    return found


def _loss(outputs: Floats, pairs: Pairs) -> float:
    """A bias does not count against a standardisation, since every candidate removes it."""
    variances = np.var(outputs - pairs.answers, axis=0)
    return float(np.log(variances + np.finfo(float).tiny).sum())


def _judged(
    target: Target, answers: Floats, found: Blend, standardised: dict[str, Floats], groups: Indices
) -> TargetTransfer:
    def agreement(method: str, outputs: Floats, weight: float | None = None) -> Agreement:
        slope = np.linalg.lstsq((outputs - outputs.mean())[:, None], answers, rcond=None)[0][0]
        return Agreement(method, root_mean_square(outputs - answers, groups), float(slope), weight)

    methods = [agreement(name, outputs) for name, outputs in standardised.items()]
    methods += [agreement(name, each, weight) for name, (weight, each) in found.methods.items()]
    overall = agreement("blend", found.left_out, 1.0)
    beyond = np.hypot(1, _flattening(target, answers, found.left_out) / (overall.rmse or 1))
    errors = beyond * (found.left_out - answers)
    target = with_disagreement(target, answers, errors, groups, _PROTOCOL)
    spread = mean_and_spread(answers, groups)[1]
    judged = TargetTransfer(target, answers, found.left_out, overall, methods, spread)
    # Detection limits take blanks on the new instrument: `adjust` sets them again.
    useless = target.useless or not judged.works
    return judged._replace(target=target._replace(detection=None, useless=useless))


def _flattening(target: Target, answers: Floats, left_out: Floats) -> float:
    """Return the RMS error that the blend's slope adds over the range that the pairs lack."""
    variance = reference_variance(target)
    if not target.calibrated or not 0 < answers.var() < MIN_SPREAD**2 * variance:
        return 0.0
    lacking = variance - answers.var() + (answers.mean() - np.mean(target.calibrated)) ** 2
    return float(abs(1 - np.polyfit(answers, left_out, 1)[0]) * np.sqrt(lacking))


def _log_narrow(found: Sequence[TargetTransfer]) -> None:
    for each in found:
        low, high = each.target.calibrated or (0, 0)
        if np.ptp(each.old) < (high - low) / 2:
            log.warning(
                f"The pairs span {each.target.name} {each.old.min():.3g} to {each.old.max():.3g}, "
                f"and the model {low:.3g} to {high:.3g}. Samples unlike the pairs will get wider "
                "intervals or be refused. `edgenir select` picks a more varied set."
            )


def _require_working(found: Sequence[TargetTransfer]) -> None:
    failures = [
        f"No method transfers {each.target.name} well enough: on left-out pairs the instruments "
        f"disagree by {each.blend.rmse:.3g}, with a slope of {each.blend.slope:.2f}, and the "
        f"samples' SD is {each.spread:.3g}."
        for each in found
        if not each.works
    ]
    if len(failures) == len(found):
        raise InputError(
            f"{failures[0]} Check that the names pair the right scans, add samples that span the "
            "range, or train a model on the new instrument."
        )
    for failure in failures:
        log.warning(f"{failure} It gets no verdict.")
