"""Fits one target's correction to its laboratory values, and reviews how it would have done."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgenir.modelfile.manifest import (
    History,
    Target,
)
from edgenir_converters.building.intervals import usual_margin
from edgenir_converters.building.leakage import knows_training_scans
from edgenir_converters.building.samples import Indices, count_samples, sample_means
from edgenir_converters.notices import log
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats
from edgenir_models.maintenance import laboratory
from edgenir_models.maintenance.correction import (
    BIAS_AND_DRIFT,
    FULL,
    Correction,
    Prior,
    fit_robustly,
)
from edgenir_models.maintenance.margins import (
    MIN_TO_NARROW,
    RECENT,
    corrected_target,
    instrument_margins,
)
from edgenir_models.maintenance.rescans import across_instruments
from edgenir_models.maintenance.terms import Terms, standard_error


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


class TargetFit(NamedTuple):
    """One target's correction. `changes` has a row by instrument and a column by scan."""

    position: int
    correction: Correction
    samples: Indices  # those that were used
    changes: Floats
    margins: Floats
    review: Review


def fit_target(
    history: History, terms: Terms, position: int, names: list[str], numbers: Indices, prior: Prior
) -> TargetFit:
    """Fit one target's correction. `numbers` has each sample's instrument, out of `names`."""
    target, groups = history.frozen.targets[position], history.samples
    samples = np.flatnonzero(np.isfinite(history.references[:, position]))
    references, scale = history.references[samples, position], standard_error(target)
    by_scan, values = terms.of(position), terms.values(position)
    by_sample = {name: sample_means(rows, groups)[samples] for name, rows in by_scan.items()}
    before = sample_means(values[:, None], groups)[samples, 0]
    laboratory.require_same_unit(target, references, before)
    instruments = np.eye(len(names))[numbers[samples]]
    laboratory.require_same_direction(target, references, before, instruments)
    scaled, physical = (references - before) / scale, across_instruments(history)[samples]
    found, used = fit_robustly(by_sample, scaled, instruments, prior, physical)
    if prior is FULL and laboratory.too_alike(target, references[used], instruments[used]):
        log.warning(
            f"The samples' {target.name} spans only {references[used].min():.4g} to "
            f"{references[used].max():.4g}, so only its bias is corrected. Add low and high "
            "samples to correct more."
        )
        prior = BIAS_AND_DRIFT
        found, used = fit_robustly(by_sample, scaled, instruments, prior, physical)

    parts = [rows @ by_scan[name].T for name, rows in found.coefficients.items()]
    changes = scale * np.sum(parts, axis=0)
    after = values + changes[numbers[groups], np.arange(len(groups))]
    if not used.any():
        raise InputError(
            f"The {target.name} of {history.names[samples[0]]}, {references[0]:.4g}, is too far "
            f"from the model's {before[0]:.4g} to be believed alone. Check it. If it is right, add "
            "a second sample."
        )
    left_out = before[used] + scale * found.left_out
    judged = references[used], before[used], left_out, instruments[used]
    laboratory.require_matching_rows(target, *(each[-RECENT - len(names) :] for each in judged))
    means = sample_means(after[:, None], groups)[:, 0]
    # A sample's mean was fitted, and a single scan will be answered.
    scatter = float(np.mean((after - means[groups])[np.isin(groups, samples[used])] ** 2))
    expected = means[samples]
    laboratory.name_suspects(
        target, [history.names[at] for at in samples], references, expected, used
    )
    errors = (references - before)[used]
    margins = (
        instrument_margins(found, errors / scale, instruments[used], scatter / scale**2) * scale
    )
    count = count_samples(physical[used])
    if count < MIN_TO_NARROW or prior is not FULL or not knows_training_scans(history.frozen):
        margins = np.maximum(margins, usual_margin(target))
    laboratory.warn_if_too_wide(target, float(margins.max()), count)

    forecasts = expected.copy()
    forecasts[used] = before[used] + scale * found.forecasts
    corrections = {
        name: (float(changes[at, numbers[groups] == at][-RECENT:].mean()), float(margins[at]))
        for at, name in enumerate(names)
    }
    review = Review(
        corrected_target(target, margins, references[used], left_out),
        [history.names[at] for at in samples],
        [history.instruments[at] for at in samples],
        *(references, before, forecasts, used, corrections),
    )
    return TargetFit(position, found, samples[used], changes, margins, review)
