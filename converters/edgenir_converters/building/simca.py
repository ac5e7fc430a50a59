"""DD-SIMCA: a PCA of authentic spectra, with a limit fitted to their held-out distances."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from edgenir.modelfile.manifest import Head, Target
from edgenir.operators import Dense, Operator, Screen, run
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

FALSE_ALARMS = 0.05
CLASS_FALSE_ALARMS = 0.01  # a screen that nobody asked for must seldom be in the way
MIN_AUTHENTIC = 8
_MAX_CLASS_SCREENS = 24
_MAX_COMPONENTS = 20
_SAMPLES_PER_COMPONENT = 2
_MIN_GAIN = 0.15  # of the held-out Q; a component of noise takes less
_GROSS = 20  # times the upper quartile of the held-out Q
_PRECISION = 1e-12  # Q is a difference of squares, and under this share of them it is rounding
_FOLDS = 15
_MIN_NARROW_WINDOW = 7


class _Distances(NamedTuple):
    """T² and Q, with a row for each scan and a column for each number of components."""

    score_distance: Floats
    orthogonal_distance: Floats


def usual_screen_steps(points: int, derivative: int = 1) -> list[Step]:
    """Remove scatter and baseline, which say only how a sample was presented."""
    savgol = usual_savgol(points)
    if savgol and derivative == 2:  # for narrow bands, which a wide window would smooth away
        savgol = f"savgol:window={max(_MIN_NARROW_WINDOW, points // 50 | 1)}:order=2"
    return parse_steps(f"snv,{savgol}:deriv={derivative}" if savgol else "snv")


def fit_class_screens(
    data: Dataset, front: tuple[Operator, ...], targets: tuple[Target, ...]
) -> tuple[list[Head], tuple[Target, ...]]:
    """Give each class that has samples enough a screen, so that a model can say "none of these".

    A class that passes gets a second, on the narrow bands that a second derivative shows. With no
    limit the label is the whole answer, and so every class does.
    """
    heads: list[Head] = []
    if not any(target.classes for target in targets):
        return heads, targets
    rows, first = run(front, data.X), sum(target.width for target in targets)
    prepared = Spectra(np.linspace(1000, 2000, rows.shape[1]), rows, "nm")  # steps go by points
    found = list(targets)
    for position, (target, labels) in enumerate(zip(targets, data.references.T, strict=False)):
        passing = [
            at
            for at, name in enumerate(target.classes)
            if target.limit and name in target.limit.classes
        ]
        views = [(label, derivative) for derivative in (1, 2) for label in passing]
        views += [(label, 1) for label in range(len(target.classes)) if label not in passing]
        if not passing:
            views += [(label, 2) for label in range(len(target.classes))]
        screens = []
        for label, derivative in views[:_MAX_CLASS_SCREENS]:
            own, steps = labels == label, usual_screen_steps(rows.shape[1], derivative)
            if count_samples(data.groups[own]) >= MIN_AUTHENTIC:
                chain = fit_simca(prepared[own], data.groups[own], steps, True, CLASS_FALSE_ALARMS)
                screens.append((label, first + len(heads)))
                heads.append(Head((*chain, Dense(np.eye(2, 1), np.zeros(1))), screens[-1][1:]))
        found[position] = target._replace(class_screens=tuple(screens))
    return heads, tuple(found)


def fit_simca(
    spectra: Spectra,
    groups: Indices,
    steps: list[Step],
    quiet: bool = False,
    false_alarms: float = FALSE_ALARMS,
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
        acceptance_limit(sd_freedom, od_freedom, false_alarms),
        _prediction_limit(
            sd_weight * score_distance + od_weight * orthogonal_distance, groups, false_alarms
        ),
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


def acceptance_limit(sd_freedom: int, od_freedom: int, false_alarms: float = FALSE_ALARMS) -> float:
    return float(stats.chi2.ppf(1 - false_alarms, sd_freedom + od_freedom))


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


def _prediction_limit(totals: Floats, groups: Indices, false_alarms: float) -> float:
    """Chi-square takes the distances' mean and spread as known, which few samples cannot give."""
    mean, spread = mean_and_spread(np.log(totals), groups)
    samples = count_samples(groups)
    reach = stats.t.ppf(1 - false_alarms, samples - 1) * np.sqrt(1 + 1 / samples)
    return float(np.exp(mean + reach * spread))


def _likeness_limit(chain: tuple[Operator, ...], scan: Floats, rows: Floats) -> float:
    """Halfway to the nearest kind of nonsense, so that nonsense is refused and not failed."""
    spoilt = np.vstack([*corrupted_spectra(scan[None]), np.full_like(scan, scan.mean())])
    centre = rows.mean(axis=0)
    with np.errstate(all="ignore"):
        nearest = np.nanmin(np.sum((run(chain, spoilt) - centre) ** 2, axis=1))
    return float(max(nearest / 4, np.sum((rows - centre) ** 2, axis=1).max()))
