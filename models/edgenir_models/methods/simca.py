"""DD-SIMCA: a PCA of authentic spectra, with a limit fitted to their held-out distances."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from edgenir.modelfile.manifest import Head
from edgenir.operators import Operator, Screen, run
from edgenir_converters.building.checks import principal_components, rounding_variance
from edgenir_converters.building.columns import row_name
from edgenir_converters.building.corruption import corrupted_spectra
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import (
    Indices,
    count_samples,
    group_kfold,
    mean_and_spread,
    sample_quantile,
)
from edgenir_converters.notices import log
from edgenir_converters.preprocessing import Step, fit_steps, parse_steps, usual_savgol
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra
from edgenir_models.methods.base import FitResult, Settings

FALSE_ALARMS = 0.05
_MAX_COMPONENTS = 20
_SAMPLES_PER_COMPONENT = 2
_MIN_GAIN = 0.15  # of the held-out Q; a component of noise takes less
_GROSS = 20  # times the upper quartile of the held-out Q
_PRECISION = 1e-12  # Q is a difference of squares, and under this share of them it is rounding
_FOLDS = 15


class _Distances(NamedTuple):
    """T² and Q, with a row for each scan and a column for each number of components."""

    score_distance: Floats
    orthogonal_distance: Floats


def fit(data: Dataset, settings: Settings) -> FitResult:
    """Fit a screen on the authentic rows, whose reference value is 1."""
    pure = data[np.flatnonzero(data.references[:, 0])]
    steps = steps_for(pure, settings)
    return FitResult([Head(fit_simca(pure.spectra, pure.groups, steps, settings.in_fold), (0, 1))])


def steps_for(data: Dataset, settings: Settings) -> list[Step]:
    """By default, remove scatter and baseline, which say only how a sample was presented."""
    if settings.steps is not None:
        return settings.steps
    savgol = usual_savgol(len(data.spectra.axis))
    return parse_steps(f"snv,{savgol}:deriv=1" if savgol else "snv")


def fit_simca(
    spectra: Spectra, groups: Indices, steps: list[Step], quiet: bool = False
) -> tuple[Operator, ...]:
    """Fit the PCA and its limit on held-out distances: a small PCA fits its own rows too well."""
    chain = fit_steps(steps, spectra)
    rows = run(chain, spectra.values)
    if rows.ndim != 2:
        raise InputError("A screen works on spectra. Leave cwt out of its steps.")
    held_out = _held_out_distances(rows, groups)
    # One spoilt scan would stretch the limit until every adulterant fits under it.
    residuals = held_out.orthogonal_distance[:, -1]
    gross = residuals > _GROSS * sample_quantile(residuals, groups, 0.75 * count_samples(groups))
    if gross.any() and not quiet:
        log.warning(
            f"The screen left out {gross.sum()} of {len(rows)} authentic scans that are grossly "
            f"unlike the others (first: {row_name(spectra, int(gross.argmax()))}). Check them."
        )
    if gross.any():
        spectra, rows, groups = spectra[np.flatnonzero(~gross)], rows[~gross], groups[~gross]
        held_out = _held_out_distances(rows, groups)

    count = _supported_components(held_out.orthogonal_distance)
    score_distance, orthogonal_distance = (distances[:, count - 1] for distances in held_out)
    sd_freedom, od_freedom = (
        degrees_of_freedom(score_distance),
        degrees_of_freedom(orthogonal_distance),
    )
    sd_weight, od_weight = (
        sd_freedom / score_distance.mean(),
        od_freedom / orthogonal_distance.mean(),
    )
    limit = max(
        acceptance_limit(sd_freedom, od_freedom),
        _prediction_limit(sd_weight * score_distance + od_weight * orthogonal_distance, groups),
    )
    centre, components, variances = principal_components(rows, count)
    screen = Screen(
        centre,
        components,
        score_weights=sd_weight / variances / limit,
        residual_weight=float(od_weight / limit),
        likeness_limit=_likeness_limit(chain, spectra.values.mean(axis=0), rows),
    )
    return (*chain, screen)


def degrees_of_freedom(distances: Floats) -> int:
    return int(np.clip(np.round(2 * distances.mean() ** 2 / distances.var(ddof=1)), 1, 250))


def acceptance_limit(sd_freedom: int, od_freedom: int) -> float:
    return float(stats.chi2.ppf(1 - FALSE_ALARMS, sd_freedom + od_freedom))


def _held_out_distances(rows: Floats, groups: Indices) -> _Distances:
    max_count = min(
        _MAX_COMPONENTS, count_samples(groups) // _SAMPLES_PER_COMPONENT, rows.shape[1] // 3
    )
    floor = rounding_variance(rows)
    count = max(1, int(np.sum(principal_components(rows, max(max_count, 1))[2] > floor)))
    score_distance, orthogonal_distance = np.empty((2, len(rows), count))
    for fit, held_out in group_kfold(groups, _FOLDS, seed=0):
        centre, components, variances = principal_components(rows[fit], count)
        centred = rows[held_out] - centre
        squares, total = (centred @ components.T) ** 2, np.sum(centred**2, axis=1, keepdims=True)
        score_distance[held_out] = np.cumsum(squares / variances, axis=1)
        orthogonal_distance[held_out] = np.maximum(
            total - np.cumsum(squares, axis=1), _PRECISION * total
        )
    return _Distances(score_distance, orthogonal_distance)


def _supported_components(orthogonal_distance: Floats) -> int:
    """Choose the last component that lowers the cross-validated mean Q by at least 15 %.

    Too few leave natural variation in Q, where it hides an adulterant.
    """
    left = orthogonal_distance.mean(axis=0)
    counts = np.arange(2, len(left) + 1)
    return int(counts[left[1:] < (1 - _MIN_GAIN) * left[:-1]].max(initial=1))


def _prediction_limit(totals: Floats, groups: Indices) -> float:
    """Chi-square takes the distances' mean and spread as known, which few samples cannot give."""
    mean, spread = mean_and_spread(np.log(totals), groups)
    samples = count_samples(groups)
    reach = stats.t.ppf(1 - FALSE_ALARMS, samples - 1) * np.sqrt(1 + 1 / samples)
    return float(np.exp(mean + reach * spread))


def _likeness_limit(chain: tuple[Operator, ...], scan: Floats, rows: Floats) -> float:
    """Halfway to the nearest kind of nonsense, so that nonsense is refused and not failed."""
    spoilt = np.vstack([*corrupted_spectra(scan[None]), np.full_like(scan, scan.mean())])
    centre = rows.mean(axis=0)
    with np.errstate(all="ignore"):
        nearest = np.nanmin(np.sum((run(chain, spoilt) - centre) ** 2, axis=1))
    return float(max(nearest / 4, np.sum((rows - centre) ** 2, axis=1).max()))
