"""A model that follows its laboratory: corrected values, intervals and checks, from routine scans.

Every update starts from the frozen model and all the samples kept so far, so no value counts twice.
The correction is ordinary heads, and each instrument gets a variant of the heads and the monitor.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from edgenir.inference.parts import map_checks
from edgenir.inference.runtime import listed_as
from edgenir.model import Model
from edgenir.modelfile.manifest import (
    History,
    Manifest,
    Variant,
)
from edgenir_converters.arguments import as_list, require_model
from edgenir_converters.building import extension
from edgenir_converters.building.fingerprints import with_corrections
from edgenir_converters.building.intervals import usual_margin
from edgenir_converters.building.monitor import max_widening
from edgenir_converters.notices import log
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra
from edgenir_models.maintenance.correction import (
    FULL,
    Prior,
)
from edgenir_models.maintenance.history import merged, read_history, taken
from edgenir_models.maintenance.margins import RECENT, margin_elsewhere, untested_targets
from edgenir_models.maintenance.rescans import without_names
from edgenir_models.maintenance.revision import (
    corrected_for,
    revised,
)
from edgenir_models.maintenance.target_fit import Review, fit_target
from edgenir_models.maintenance.terms import Terms
from edgenir_models.products.calculated import with_calculated, without_calculated


class UpdatedModel(Model):
    """A model fresh from `update` or `adjust`. Its `reviews` are what `report` shows."""

    reviews: Sequence[Review] = ()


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
        with a `time` column. Rows without a value are ignored, and training scans left out.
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
    >>> new = update(new, routine[10:30])  # each counts once, and six repeat training scans
    >>> new.adjustment
    'updated from 24 laboratory samples'
    """
    require_model(model, "update")
    parent, model = model, without_calculated(model)
    history = merged(model.manifest.history, read_history(model, spectra, as_list(targets), group))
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
        fingerprints=with_corrections(model.manifest.fingerprints, history.scans),
    )
    count = max(int(review.used.sum()) for review in reviews)
    change = f"updated from {count} laboratory sample{'s' * (count != 1)}"
    kept = without_names(history)
    new = revised(manifest, change, parent, history.scans, history.references, history=kept)
    return reviewed(new, parent, reviews)


def reviewed(model: Model, parent: Model, reviews: Sequence[Review]) -> UpdatedModel:
    """Return the model with its reviews, and with its parent's calculated targets again."""
    errors = {
        review.target.name: {
            (review.instruments[at], review.names[at]): review.after[at] - review.references[at]
            for at in np.flatnonzero(review.used)[-3 * RECENT :]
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
    fits = [fit_target(history, terms, at, names.tolist(), numbers, prior) for at in valued]
    used = np.isin(history.samples, np.concatenate([fit.samples for fit in fits]))
    instruments = numbers[history.samples]
    targets, may_extend = untested_targets(history, valued, used, instruments)
    for fit in fits:
        targets[fit.position] = fit.review.target
    usual = np.array([usual_margin(targets[at]) for at in valued])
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
        wider = np.max([usual_margin(frozen.targets[at]) for at in valued] / usual)
        centre = frozen.checks.centre[None]
        guards = extension.update_guards(frozen.checks, centre, 0, max(wider - 1, 0))
        checks = extension.with_guards(frozen.checks, guards, widest)
        untouched = [name for name in frozen.instruments if not listed_as(name, names.tolist())]
        variants += [Variant(name, frozen.heads, checks) for name in untouched]
        elsewhere = np.array([margin_elsewhere(fit.changes[:, used], fit.margins) for fit in fits])
        variants.append(variant("", np.full(len(names), 1 / len(names)), elsewhere))
        default = variants[-1] if len(own) > 1 and default.instrument else default
    manifest = frozen._replace(
        heads=default.heads, checks=default.checks, targets=tuple(targets), variants=tuple(variants)
    )
    return manifest, [fit.review for fit in fits]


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
