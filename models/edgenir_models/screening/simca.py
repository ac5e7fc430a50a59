"""DD-SIMCA: a PCA of authentic spectra, with a chi-square limit fitted to their distances."""

import numpy as np
from scipy import stats

from edgenir.operators import Operator, Screen, run
from edgenir_converters.calibration.checks import principal_components
from edgenir_converters.calibration.nonsense import nonsense
from edgenir_converters.calibration.samples import Indices, count_samples, sample_folds
from edgenir_converters.steps import Step, fit_steps
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra

FALSE_ALARMS = 0.05
_EXPLAINED = 0.9
_MOST_COMPONENTS = 10
_SAMPLES_PER_COMPONENT = 4
_FOLDS = 15


def fit_simca(spectra: Spectra, groups: Indices, steps: list[Step]) -> tuple[Operator, ...]:
    """The limit comes from held-out distances: a small PCA fits its own samples far too well."""
    chain = fit_steps(steps, spectra)
    rows = run(chain, spectra.values)
    if rows.ndim != 2:
        raise InputError("A screen works on spectra. Leave cwt out of its steps.")
    most = np.clip(count_samples(groups) // _SAMPLES_PER_COMPONENT, 1, _MOST_COMPONENTS)
    centre, components, variances = principal_components(rows, int(most))
    explained = np.cumsum(variances) / rows.var(axis=0, ddof=1).sum()
    count = min(int(np.searchsorted(explained, _EXPLAINED)) + 1, len(variances))

    inside, outside = np.empty((2, len(rows)))
    for fit, held_out in sample_folds(groups, _FOLDS, seed=0):
        fold_centre, fold_components, fold_variances = principal_components(rows[fit], count)
        centred = rows[held_out] - fold_centre
        squares = (centred @ fold_components.T) ** 2
        inside[held_out] = squares @ (1 / fold_variances)
        outside[held_out] = np.sum(centred**2, axis=1) - squares.sum(axis=1)
    inside_freedom, outside_freedom = degrees_of_freedom(inside), degrees_of_freedom(outside)
    limit = acceptance_limit(inside_freedom, outside_freedom)
    screen = Screen(
        centre,
        components[:count],
        score_weights=inside_freedom / inside.mean() / variances[:count] / limit,
        residual_weight=float(outside_freedom / outside.mean() / limit),
        likeness_limit=_likeness_limit(chain, spectra.values.mean(axis=0), rows),
    )
    return (*chain, screen)


def degrees_of_freedom(distances: Floats) -> int:
    return int(np.clip(np.round(2 * distances.mean() ** 2 / distances.var(ddof=1)), 1, 250))


def acceptance_limit(inside_freedom: int, outside_freedom: int) -> float:
    return float(stats.chi2.ppf(1 - FALSE_ALARMS, inside_freedom + outside_freedom))


def _likeness_limit(chain: tuple[Operator, ...], scan: Floats, rows: Floats) -> float:
    """Halfway to the nearest kind of nonsense, so that nonsense is refused and not failed."""
    spoilt = np.vstack([*nonsense(scan[None]), np.full_like(scan, scan.mean())])
    centre = rows.mean(axis=0)
    with np.errstate(all="ignore"):
        nearest = np.nanmin(np.sum((run(chain, spoilt) - centre) ** 2, axis=1))
    return float(max(nearest / 4, np.sum((rows - centre) ** 2, axis=1).max()))
