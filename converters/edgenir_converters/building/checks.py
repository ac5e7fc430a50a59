"""Fits the signal checks, T² and Q, with limits taken from samples that the PCA had not seen."""

from collections.abc import Callable

import numpy as np
from scipy import stats
from sklearn.utils.extmath import randomized_svd

from edgenir.modelfile.manifest import Checks
from edgenir.operators import Snv
from edgenir_converters.building.samples import (
    Indices,
    count_samples,
    group_kfold,
    sample_quantile,
)
from edgenir_converters.preprocessing.library import polynomials
from edgenir_devices.signals import Floats

MAX_COMPONENTS = 15
SAMPLES_PER_COMPONENT = 5
FALSE_ALARMS = 0.0005  # for each of T² and Q, if their logarithms were normal
UNEXPLAINED = 3e-7  # of a spectrum's own variation
_SIGNAL_MARGIN = 1000.0**2  # on squares: a thousand times the calibration's amplitudes
_SAMPLES_TO_SEE_TAIL = 100
_FOLDS = 8


def fit_checks(
    scans: Floats, prepared: Floats, groups: Indices, snv: bool, predict: Callable[[Floats], Floats]
) -> Checks:
    """Fit the limits on signal, T² and Q.

    `prepared` is `scans` after the model's front, and what `predict` takes.
    """
    rows = Snv()(prepared) if snv else prepared
    blind = np.empty((0, rows.shape[1])) if snv else _blind_shapes(prepared, predict)
    visible = rows - rows @ blind.T @ blind
    max_count = min(
        MAX_COMPONENTS, count_samples(groups) // SAMPLES_PER_COMPONENT, rows.shape[1] // 3
    )
    centre, components, variances = principal_components(visible, max(max_count, 1))
    floor = rounding_variance(rows)
    count = max(1, int(np.sum(variances > floor)))

    distances, residuals = np.empty((2, len(rows)))
    for fit, held_out in group_kfold(groups, _FOLDS, seed=0):
        fold_centre, fold_components, fold_variances = principal_components(visible[fit], count)
        centred = visible[held_out] - fold_centre
        scores = centred @ fold_components.T
        distances[held_out] = scores**2 @ (1 / np.maximum(fold_variances, floor))
        residuals[held_out] = np.sum((centred - scores @ fold_components) ** 2, axis=1)

    return Checks(
        max_power=_SIGNAL_MARGIN * float(np.median(np.mean(scans**2, axis=1))),
        min_variance=float(np.median(scans.var(axis=1))) / _SIGNAL_MARGIN,
        snv=snv,
        centre=centre,
        components=np.vstack([components[:count], blind]),
        weights=np.concatenate([1 / np.maximum(variances[:count], floor), np.zeros(len(blind))]),
        t2_limit=tail_limit(distances, groups),
        q_limit=max(tail_limit(residuals, groups), floor),
    )


def principal_components(rows: Floats, count: int) -> tuple[Floats, Floats, Floats]:
    """Return the centre, a row for each component, and their variances."""
    centre = rows.mean(axis=0)
    _, singular, components = randomized_svd(rows - centre, count, n_iter=3, random_state=0)
    return centre, components, singular**2 / max(len(rows) - 1, 1)


def rounding_variance(rows: Floats) -> float:
    """Under this, components describe rounding, and a harmless resampling would look foreign."""
    own = np.sum((rows - rows.mean(axis=1, keepdims=True)) ** 2, axis=1)
    return float(UNEXPLAINED * own.mean())


def tail_limit(held_out: Floats, groups: Indices) -> float:
    """Extends the upper tail, as few sets are large enough to show a rare quantile.

    It rests on the median and the 90th percentile, so a few bad calibration scans cannot widen it.
    """
    samples = count_samples(groups)
    logs = np.log(np.maximum(held_out, np.finfo(float).tiny))
    median, upper = (sample_quantile(logs, groups, share * samples) for share in (0.5, 0.9))
    spread = (upper - median) / stats.norm.ppf(0.9)
    extended = np.exp(median + stats.norm.ppf(1 - FALSE_ALARMS) * spread)
    # A set of several clusters has a wide spread but no tail. A small set may hide more of one.
    return float(min(extended, max(2, _SAMPLES_TO_SEE_TAIL / samples) * held_out.max()))


def _blind_shapes(prepared: Floats, predict: Callable[[Floats], Floats]) -> Floats:
    """Orthonormal baselines that do not move the prediction, and so are not held against a scan."""
    rows = prepared[:: max(1, len(prepared) // 8)]
    usual = predict(rows)
    blind = []
    for shape in polynomials(rows.shape[1], min(4, rows.shape[1] - 2)):
        moved = predict(rows + shape * rows.std()) - usual
        if not np.abs(moved).max() <= 1e-6 * usual.std(axis=0).max():
            break
        blind.append(shape)
    return np.linalg.qr(np.reshape(blind, (-1, rows.shape[1])).T)[0].T
