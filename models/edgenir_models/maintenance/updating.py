"""A model that follows its laboratory: corrected values, intervals and checks, from routine scans.

Every update starts from the frozen model and all the samples kept so far, so no value counts twice.
The correction is ordinary heads, and each instrument gets a variant of the heads and the monitor.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from edgenir.inference.decision import NOTABLE_WIDENING
from edgenir.inference.parts import map_checks
from edgenir.inference.pipeline import T2, WIDENING, Pipeline, Q
from edgenir.inference.runtime import listed_as
from edgenir.model import Model
from edgenir.modelfile.manifest import (
    Detection,
    History,
    Interval,
    Manifest,
    Target,
    Variant,
)
from edgenir_converters.building import extension
from edgenir_converters.building.monitor import max_widening
from edgenir_converters.building.samples import Indices, sample_means
from edgenir_converters.building.targets import with_accepted_range, with_detection
from edgenir_converters.notices import log
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra
from edgenir_models.maintenance.correction import (
    BIAS_AND_DRIFT,
    FULL,
    Correction,
    Prior,
    fit_robustly,
)
from edgenir_models.maintenance.history import merged, read_history, taken
from edgenir_models.maintenance.revision import (
    MIN_SPREAD,
    corrected_for,
    reference_variance,
    revised,
)
from edgenir_models.maintenance.terms import Terms, standard_error
from edgenir_models.products.calculated import with_calculated, without_calculated

_MIN_TO_FLATTEN = 4  # degrees of freedom: fewer values teach little but a bias anyway
_MIN_FOR_DIRECTION, _OPPOSITE = 9, -0.85  # degrees of freedom, and a rank correlation
_RECENT = 20  # samples of an instrument, which set its interval
_MIN_TO_NARROW = 30  # samples, before an interval may be narrower than the frozen model's
_NEW_INSTRUMENT = 1.5  # its interval is at least this many times the widest of the others
_MAX_SHIFT = 3.0  # in ranges: a value further out than this is in another unit


class Review(NamedTuple):
    """One target's samples, oldest first, each judged only by those before it.

    Attributes
    ----------
    before, after
        The frozen model's values, and the corrected ones.
    used
        False for a suspect value, which did not move the model.
    corrections
        By instrument: the mean correction of its latest samples, and its usual half-width.
    """

    target: Target
    names: Sequence[str]
    instruments: Sequence[str]
    references: Floats
    before: Floats
    after: Floats
    used: NDArray[np.bool_]
    corrections: dict[str, tuple[float, float]]


class UpdatedModel(Model):
    """A model fresh from `update` or `adjust`. Its `reviews` are what `report` shows."""

    reviews: Sequence[Review] = ()


class _Fit(NamedTuple):
    """One target's correction. `changes` has a row by instrument and a column by scan."""

    position: int
    correction: Correction
    samples: Indices  # those that were used
    changes: Floats
    margins: Floats
    review: Review


def update(
    model: Model, spectra: Spectra, *, targets: Sequence[str] = (), group: str | None = None
) -> UpdatedModel:
    """Correct a model from routine scans that got a laboratory value. One is enough.

    It corrects the bias, the slope and whatever else the values support, weighs recent values
    more, sets the intervals, and extends the checks and the range to the new samples. Each
    instrument gets its own correction. A value that the others contradict is logged and left out.

    Parameters
    ----------
    model
        A model of spectra. One that was updated before remembers its samples, so `spectra` may
        hold only the new ones, or all of them again.
    spectra
        Scans with a column of laboratory values for any of the model's numbers: oldest first, or
        with a `time` column. Rows without a value are ignored.
    targets
        Which numbers to correct. Default: all that have a column.
    group
        The column that names the samples. Default: `sample_id`, or the scans' names.

    Returns
    -------
    UpdatedModel
        A `Model` that `report` also takes. Its figures of merit remain the calibration's.

    Raises
    ------
    InputError
        If no scan has a value that can be used.

    Examples
    --------
    >>> import edgenir
    >>> routine = edgenir.load_tecator("test")
    >>> new = update(edgenir.load("demo"), routine[:20])
    >>> new = update(new, routine[10:30])  # the ten that it knows count once
    >>> new.adjustment
    'updated from 30 laboratory samples'
    """
    parent, model = model, without_calculated(model)
    history = merged(model.manifest.history, read_history(model, spectra, targets, group))
    manifest, reviews = corrected(history, FULL)
    # Limits and listed instruments may have been changed since the last update.
    limits = zip(manifest.targets, model.targets, strict=True)
    named = [variant.instrument for variant in manifest.variants if variant.instrument]
    others = [name for name in model.manifest.instruments if not listed_as(name, named)]
    manifest = manifest._replace(
        name=model.name,
        targets=tuple(new._replace(limit=old.limit) for new, old in limits),
        instruments=tuple(sorted(named + others)) if named else corrected_for(spectra, others),
        origin=model.manifest.origin,
        fingerprints=model.manifest.fingerprints,
    )
    count = max(int(review.used.sum()) for review in reviews)
    change = f"updated from {count} laboratory sample{'s' * (count != 1)}"
    new = revised(manifest, change, parent, history.scans, history.references, history=history)
    return reviewed(new, parent, reviews)


def reviewed(model: Model, parent: Model, reviews: Sequence[Review]) -> UpdatedModel:
    """Return the model with its reviews, and with its parent's calculated targets again."""
    errors = {
        review.target.name: {
            (review.instruments[at], review.names[at]): review.after[at] - review.references[at]
            for at in np.flatnonzero(review.used)[-3 * _RECENT :]
        }
        for review in reviews
    }
    updated = UpdatedModel(with_calculated(model, parent, errors).content)
    updated.reviews = reviews
    return updated


def corrected(history: History, prior: Prior) -> tuple[Manifest, list[Review]]:
    """Return the frozen model corrected by the terms of `prior`, and how each target did."""
    frozen, history = history.frozen, _without_strays(history)
    terms = Terms(frozen, history.scans.astype(float))
    names, numbers = np.unique(history.instruments, return_inverse=True)
    valued = np.flatnonzero(np.isfinite(history.references).any(axis=0)).tolist()
    fits = [_fit(history, terms, at, names.tolist(), numbers, prior) for at in valued]
    used = np.isin(history.samples, np.concatenate([fit.samples for fit in fits]))
    instruments = numbers[history.samples]
    targets, may_extend = _untested_targets(history, valued, used, instruments)
    for fit in fits:
        targets[fit.position] = _corrected_target(targets[fit.position], fit)
    usual = np.array([_margin(targets[at]) for at in valued])
    widest = max(frozen.checks.max_widening, max_widening(targets))

    def variant(name: str, shares: Floats, margins: Floats) -> Variant:
        """Blend the instruments' corrections by `shares`."""
        own = used & (shares[instruments] > 0)
        own = own if own.any() else used
        coefficients = (fit.correction.coefficients.items() for fit in fits)
        blends = [{term: shares @ rows for term, rows in each} for each in coefficients]
        heads = terms.heads(dict(zip(valued, blends, strict=True)))
        moved = np.abs(terms.change_at_calibration(heads)[valued])
        back, everywhere = np.max([(moved + margins) / usual, margins / usual], axis=1) - 1
        checks, extend = frozen.checks, partial(extension.extended, groups=history.samples[own])
        checks = map_checks(checks, terms.prepared[own], extend) if may_extend else checks
        guards = extension.update_guards(frozen.checks, terms.rows[own], back, everywhere)
        return Variant(name, heads, extension.with_guards(checks, guards, widest))

    margins = np.array([fit.margins for fit in fits])
    own = [
        variant(name, shares, margins @ shares)
        for name, shares in zip(names.tolist(), np.eye(len(names)), strict=True)
    ]
    variants = [each for each in own if each.instrument]
    default = own[0]  # for scans that name no instrument
    if variants:
        # The calibration's instruments keep their answers while they have no values of their own.
        wider = np.max([_margin(frozen.targets[at]) for at in valued] / usual)
        centre = frozen.checks.centre[None]
        guards = extension.update_guards(frozen.checks, centre, 0, max(wider - 1, 0))
        checks = extension.with_guards(frozen.checks, guards, widest)
        untouched = [name for name in frozen.instruments if not listed_as(name, names.tolist())]
        variants += [Variant(name, frozen.heads, checks) for name in untouched]
        elsewhere = np.array([_margin_elsewhere(fit, used) for fit in fits])
        variants.append(variant("", np.full(len(names), 1 / len(names)), elsewhere))
        default = variants[-1] if len(own) > 1 and default.instrument else default
    manifest = frozen._replace(
        heads=default.heads, checks=default.checks, targets=tuple(targets), variants=tuple(variants)
    )
    return manifest, [fit.review._replace(target=targets[fit.position]) for fit in fits]


def _untested_targets(
    history: History, valued: Sequence[int], used: NDArray[np.bool_], instruments: Indices
) -> tuple[list[Target], bool]:
    """Return the targets, and whether the checks may be extended to the new scans.

    All targets share the checks. Once the new scans are usual, a number that has no values must
    keep the wider interval that they gave it. A class has no such remedy.
    """
    frozen, targets = history.frozen, list(history.frozen.targets)
    readings = Pipeline(frozen.front, frozen.checks, ()).table(history.scans[used].astype(float))
    unusual = np.maximum(readings[WIDENING], np.sqrt(readings[[T2, Q]].max(axis=0)))
    wider = max(
        np.quantile(unusual[instruments[used] == at], 0.75) for at in set(instruments[used])
    )
    if wider > NOTABLE_WIDENING and (classes := [each.name for each in targets if each.classes]):
        log.warning(
            f"The new scans are unlike the calibration's, and nothing shows that {classes[0]} is "
            "still right on them. The checks stay as they were: train again with these scans."
        )
        return targets, False
    for at, target in enumerate(targets):
        if at not in valued and target.width == 1 and target.interval and wider > 1:
            interval = target.interval._replace(margin=float(wider) * target.interval.margin)
            targets[at] = target._replace(interval=interval)
    return targets, True


def _without_strays(history: History) -> History:
    """Leave out a sample with a scan of something else, which must not become usual."""
    rows = Terms(history.frozen, history.scans.astype(float)).rows
    instruments, stray = np.array(history.instruments)[history.samples], np.zeros(len(rows), bool)
    for name in set(history.instruments):
        own = instruments == name
        stray[own] = extension.strays(history.frozen.checks, rows[own], history.samples[own])
    for sample in np.unique(history.samples[stray]):
        log.warning(
            f"Left out a scan of {history.names[sample]} that is unlike the calibration and the "
            "other new samples. It will count once there are more like it."
        )
    history = history._replace(scans=history.scans[~stray], samples=history.samples[~stray])
    return taken(history, np.unique(history.samples))


def _fit(
    history: History, terms: Terms, position: int, names: list[str], numbers: Indices, prior: Prior
) -> _Fit:
    target, groups = history.frozen.targets[position], history.samples
    samples = np.flatnonzero(np.isfinite(history.references[:, position]))
    references, scale = history.references[samples, position], standard_error(target)
    by_scan, values = terms.of(position), terms.values(position)
    by_sample = {name: sample_means(rows, groups)[samples] for name, rows in by_scan.items()}
    before = sample_means(values[:, None], groups)[samples, 0]
    _require_same_unit(target, references, before)
    instruments = np.eye(len(names))[numbers[samples]]
    _require_same_direction(target, references, before, instruments)
    found, used = fit_robustly(by_sample, (references - before) / scale, instruments, prior)
    if prior is FULL and _too_alike(target, references[used], instruments[used]):
        log.warning(
            f"The samples' {target.name} spans only {references[used].min():.4g} to "
            f"{references[used].max():.4g}, so only its bias is corrected. Add low and high "
            "samples to correct more."
        )
        prior = BIAS_AND_DRIFT
        found, used = fit_robustly(by_sample, (references - before) / scale, instruments, prior)

    parts = [rows @ by_scan[name].T for name, rows in found.coefficients.items()]
    changes = scale * np.sum(parts, axis=0)
    after = values + changes[numbers[groups], np.arange(len(groups))]
    if not used.any():
        raise InputError(
            f"The {target.name} of {history.names[samples[0]]}, {references[0]:.4g}, is too far "
            f"from the model's {before[0]:.4g} to be believed alone. Check it. If it is right, add "
            "a second sample."
        )
    means = sample_means(after[:, None], groups)[:, 0]
    # A sample's mean was fitted, and a single scan will be answered.
    scatter = float(np.mean((after - means[groups])[np.isin(groups, samples[used])] ** 2))
    expected = means[samples]
    _name_suspects(target, [history.names[at] for at in samples], references, expected, used)
    errors = (references - before)[used]
    margins = _margins(found, errors / scale, instruments[used], scatter / scale**2) * scale
    if used.sum() < _MIN_TO_NARROW or prior is not FULL:
        margins = np.maximum(margins, _margin(target))

    forecasts = expected.copy()
    forecasts[used] = before[used] + scale * found.forecasts
    corrections = {
        name: (float(changes[at, numbers[groups] == at][-_RECENT:].mean()), float(margins[at]))
        for at, name in enumerate(names)
    }
    review = Review(
        target,
        [history.names[at] for at in samples],
        [history.instruments[at] for at in samples],
        *(references, before, forecasts, used, corrections),
    )
    return _Fit(position, found, samples[used], changes, margins, review)


def _too_alike(target: Target, references: Floats, instruments: Floats) -> bool:
    """Return whether the values vary too little, on each instrument, to teach more than a bias.

    Among such samples the best answer is their mean, whatever the scan. A model that learned that
    would pass a sample that is far out of specification.
    """
    freedom = len(references) - np.count_nonzero(instruments.any(axis=0))
    if freedom < _MIN_TO_FLATTEN:
        return False
    squares = np.sum(_centred(references, instruments) ** 2)
    return bool(squares / freedom < MIN_SPREAD**2 * reference_variance(target))


def _centred(values: Floats, instruments: Floats) -> Floats:
    """Return each value less the mean of its instrument's."""
    centred: Floats = values - instruments @ np.linalg.lstsq(instruments, values, rcond=None)[0]
    return centred


def _margins(found: Correction, errors: Floats, instruments: Floats, scatter: float) -> Floats:
    """Return each instrument's 95 % half-width, in standard errors.

    It is what the process expects of a left-out sample, and more if its forecasts were worse than
    it expected.
    """
    recent = slice(-3 * _RECENT, None)
    surprise = np.mean(((errors - found.forecasts) / found.forecast_sds)[recent] ** 2)
    squares = np.maximum(surprise, 1) * found.next_sds**2
    variances = [
        max(squares[own][-_RECENT:].mean(), np.mean((errors - found.left_out)[own][-_RECENT:] ** 2))
        if own.any()
        else _NEW_INSTRUMENT**2 * squares.max()
        for own in instruments.T > 0
    ]
    factor = stats.t.ppf(0.975, 6 + min(len(errors), _RECENT))
    margins: Floats = factor * np.sqrt(np.add(variances, scatter))
    return margins


def _margin_elsewhere(fit: _Fit, used: NDArray[np.bool_]) -> float:
    """A new instrument may differ from the mean as the others do, the calibration's among them."""
    changes = fit.changes[:, used]
    apart = np.vstack([changes, 0 * changes[0]]) - changes.mean(axis=0)
    spread = 2 * np.sqrt(np.mean(apart**2))
    return float(np.hypot(_NEW_INSTRUMENT * np.median(fit.margins), spread))


def _margin(target: Target) -> float:
    return target.interval.margin if target.interval else 2 * standard_error(target)


def _corrected_target(old: Target, fit: _Fit) -> Target:
    """The figures of merit stay: a few routine samples say little of the whole range."""
    review, margin = fit.review, float(fit.margins.min())
    references = review.references[review.used]
    interval = old.interval or Interval(margin, "", 0)
    # Only the frozen model's share of the error is known to follow the level.
    slope = interval.level_slope * min(1, (interval.margin / margin) ** 2)
    low, high = old.calibrated or (np.inf, -np.inf)
    new = old._replace(
        interval=Interval(margin, "updated", len(references), slope, interval.level_centre),
        calibrated=(min(low, float(references.min())), max(high, float(references.max()))),
        non_negative=old.non_negative and bool(references.min() >= 0),
    )
    new = with_accepted_range(new)
    if not old.adulterant:
        return new
    left_out = review.before[review.used] + standard_error(old) * fit.correction.left_out
    tested = with_detection(new, references, left_out, np.arange(len(references)))
    if tested.detection or not old.detection:
        return tested._replace(metrics=old.metrics)
    wider = max(1.0, float(fit.margins.max()) / _margin(old))
    decision, detection, blanks = old.detection
    return new._replace(detection=Detection(wider * decision, wider * detection, blanks))


def _require_same_unit(target: Target, references: Floats, values: Floats) -> None:
    low, high = target.calibrated or (-np.inf, np.inf)
    reach, typical = _MAX_SHIFT * (high - low), float(np.median(references))
    if len(values) == 2:
        typical = float(references[np.abs(references - values).argmin()])  # two have no majority
    ratio = typical / (float(np.median(values)) or np.inf)
    spread = len(values) > 2 and references.std() < values.std() / 8 and 0 < ratio < 1 / 8
    if not low - reach <= typical <= high + reach or (spread and references.max() < high / 8):
        raise InputError(
            f"The laboratory's {target.name} is about {typical:.4g}, and the model covers "
            f"{low:.4g} to {high:.4g}. Its values would be multiplied by {ratio:.3g}, which is no "
            "drift. Check the values and their unit."
        )


def _require_same_direction(
    target: Target, references: Floats, values: Floats, instruments: Floats
) -> None:
    """Another constituent, such as moisture for fat, could be learned well and be quite wrong."""
    if len(values) - instruments.shape[1] < _MIN_FOR_DIRECTION or not np.ptp(references):
        return
    if stats.spearmanr(*(_centred(x, instruments) for x in (references, values)))[0] < _OPPOSITE:
        raise InputError(
            f"The laboratory's {target.name} falls as the model's rises, which is no drift. Check "
            "that the column holds this constituent, and that its rows match the scans."
        )


def _name_suspects(
    target: Target, names: list[str], references: Floats, expected: Floats, used: NDArray[np.bool_]
) -> None:
    for at in np.flatnonzero(~used):
        log.warning(
            f"Left out a likely gross error in {target.name}: {names[at]} has "
            f"{references[at]:.4g}, where the others point to {expected[at]:.4g}. Check it."
        )
