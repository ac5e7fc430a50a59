"""Bias and slope correction: an update with no other term, for one instrument."""

from collections.abc import Mapping, Sequence

import numpy as np

from edgenir.inference.pipeline import T2, Pipeline, Q
from edgenir.model import Model
from edgenir.modelfile.manifest import History
from edgenir_converters.arguments import as_list, require_model
from edgenir_converters.building.assembly import for_instrument, instruments_of
from edgenir_converters.building.fingerprints import with_corrections
from edgenir_converters.notices import log
from edgenir_devices.errors import InputError
from edgenir_devices.spectra import Spectra
from edgenir_models.maintenance.correction import UNLIMITED
from edgenir_models.maintenance.history import chosen_targets, merged, read_history, taken
from edgenir_models.maintenance.revision import (
    MIN_SPREAD,
    corrected_for,
    reference_variance,
    revised,
)
from edgenir_models.maintenance.target_fit import Review
from edgenir_models.maintenance.terms import Terms, standard_error
from edgenir_models.maintenance.updating import UpdatedModel, corrected, reviewed
from edgenir_models.products.calculated import without_calculated

MIN_FOR_BIAS, MIN_FOR_SLOPE = 10, 20
_STEEPEST = 2.0


def adjust(
    model: Model,
    spectra: Spectra | None = None,
    *,
    slope: bool = False,
    bias: float | Mapping[str, float] | None = None,
    targets: Sequence[str] = (),
    group: str | None = None,
) -> UpdatedModel:
    """Correct a model's bias, and perhaps its slope, by least squares or by a given amount.

    The interval never narrows, the figures of merit remain the calibration's, and a value that the
    others contradict is logged and left out. `update` does more, and from fewer values.

    Parameters
    ----------
    spectra
        One instrument's scans with laboratory values: of 10 samples, or 20 for `slope`.
    bias
        In place of `spectra`: what to add to the values, by target if there are several.
    targets, group
        As for `update`.

    Examples
    --------
    >>> import edgenir
    >>> adjust(edgenir.load("demo"), bias=-0.4).adjustment
    'fat -0.4, typed in'
    """
    require_model(model, "adjust")
    parent, model, targets = model, without_calculated(model), as_list(targets)
    if bias is not None and spectra is None and not slope:
        return _with_bias(for_instrument(model, None), bias, targets, parent)
    if spectra is None or bias is not None:
        raise InputError("Give either scans with laboratory values, or a bias alone.")
    instruments = corrected_for(spectra, model.manifest.instruments)
    own = next(filter(model.suits, instruments_of(spectra)), None)
    model_here = for_instrument(model, own)
    history = merged(None, read_history(model_here, spectra, targets, group, may_all_be_known=True))
    history = _passing_checks(history._replace(instruments=("",) * len(history.names)))
    counts = np.isfinite(history.references).sum(axis=0)
    count = int(counts[counts > 0].min(initial=len(history.names)))
    if count < (needed := MIN_FOR_SLOPE if slope else MIN_FOR_BIAS):
        raise InputError(
            f"This correction needs {needed} samples that pass the checks, and {count} do. "
            "`edgenir update` works from one, and takes scans that have changed."
        )
    manifest, reviews = corrected(history, dict.fromkeys(("bias", "slope")[: 1 + slope], UNLIMITED))
    changes = ", ".join(_in_words(review, slope) for review in reviews)
    change = f"{changes}, from {min(review.used.sum() for review in reviews)} samples"
    known = with_corrections(model.manifest.fingerprints, history.scans)
    manifest = manifest._replace(instruments=instruments, fingerprints=known)
    new = revised(manifest, change, parent, history.scans, history.references)
    return reviewed(new, parent, reviews)


def _passing_checks(history: History) -> History:
    """A large bias pushes values out of range and widens intervals, so only T² and Q count."""
    frozen = history.frozen
    pipeline = Pipeline(frozen.front, frozen.checks, ())
    passing = pipeline.table(history.scans.astype(float))[[T2, Q]].max(axis=0) <= 1
    if not passing.all():
        log.warning(f"Left out {np.sum(~passing)} of {len(passing)} scans that fail the checks.")
    history = history._replace(scans=history.scans[passing], samples=history.samples[passing])
    return taken(history, np.unique(history.samples))


def _in_words(review: Review, slope: bool) -> str:
    """Return the line that was fitted, and refuse a slope that the samples cannot support."""
    name, values = review.target.name, review.before[review.used]
    references = review.references[review.used]
    if not slope:
        return f"{name} {np.mean(references - values):+.4g}"
    if values.var(ddof=1) < MIN_SPREAD**2 * reference_variance(review.target):
        raise InputError(
            f"The samples' {name} spans only {references.min():.4g} to {references.max():.4g}, and "
            "a slope from them would be wrong over the rest of the model's range. Add low and high "
            "samples, or leave out --slope."
        )
    gain, offset = np.polyfit(values, references, 1)
    if not 1 / _STEEPEST <= gain <= _STEEPEST:
        raise InputError(
            f"{name} would be multiplied by {gain:.3g}, which is no drift. Check that the "
            "laboratory's values are in the model's unit, and span its range."
        )
    return f"{name} x {gain:.4g} {offset:+.4g}"


def _with_bias(
    model: Model, bias: float | Mapping[str, float], names: Sequence[str], parent: Model
) -> UpdatedModel:
    given = bias if isinstance(bias, Mapping) else {}
    targets = chosen_targets(model, list(given) or names)
    amounts = list(bias.values()) if isinstance(bias, Mapping) else [bias]
    if len(targets) != len(amounts):
        raise InputError(f"Say whose bias it is, as in {targets[0].name}=0.2.")
    coefficients, changes = {}, []
    for target, amount in zip(targets, amounts, strict=True):
        low, high = target.calibrated or (-np.inf, np.inf)
        if not abs(amount) < high - low:
            raise InputError(
                f"A bias of {amount:g} is more than the whole range of {target.name}, "
                f"{low:.4g} to {high:.4g}. Check the number and its unit."
            )
        position = [each.name for each in model.targets].index(target.name)
        coefficients[position] = {"bias": np.array([amount / standard_error(target)])}
        changes.append(f"{target.name} {amount:+.4g}")
    heads = Terms(model.manifest, model.manifest.probe.inputs).heads(coefficients)
    change = f"{', '.join(changes)}, typed in"
    return reviewed(revised(model.manifest._replace(heads=heads), change, parent), parent, ())
