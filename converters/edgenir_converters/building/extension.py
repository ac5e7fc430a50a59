"""Extends a model's checks to new samples, with no calibration data. The old ones stay usual."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd

from edgenir.modelfile.manifest import Checks, Monitor
from edgenir.operators import Snv
from edgenir.operators.base import energies
from edgenir_converters.building.checks import MAX_COMPONENTS
from edgenir_converters.building.disturbances import DISTURBANCES
from edgenir_converters.building.monitor import GUARD_THRESHOLD, MAX_SENSITIVITY, USUAL_NOVELTY
from edgenir_converters.building.samples import Indices, count_samples, group_kfold
from edgenir_devices.signals import Floats

_FOLDS = 10
_HEADROOM = 3.0  # of a limit, over the 90th percentile of held-out samples
_NEW_COMPONENT = 0.1  # of the limit of Q: what a new component must explain of some scan
_STRAY = 30.0  # times the limit of Q, and the other new samples' median
_MIN_TO_FIND_STRAYS = 3


class Guards(NamedTuple):
    rows: Floats
    offsets: Floats
    sensitivities: Floats


def check_space(checks: Checks, prepared: Floats) -> Floats:
    """Return scans that have been through the model's front as T², Q and the monitor see them."""
    return Snv()(prepared) if checks.snv else prepared


def scores_and_residuals(checks: Checks, rows: Floats) -> tuple[Floats, Floats]:
    scores = (rows - checks.centre) @ checks.components.T
    return scores, rows - checks.centre - scores @ checks.components


def strays(checks: Checks, rows: Floats, groups: Indices) -> NDArray[np.bool_]:
    """Return which scans are far from the calibration, and from the other new samples too."""
    if count_samples(groups) < _MIN_TO_FIND_STRAYS:
        return np.zeros(len(rows), bool)
    q = _held_out(checks, rows, groups)[1]
    found: NDArray[np.bool_] = q > _STRAY * max(checks.q_limit, float(np.median(q)))
    return found


def extended(checks: Checks, prepared: Floats, groups: Indices) -> Checks:
    """Return checks for which samples like these are usual too. No limit tightens."""
    rows = check_space(checks, prepared)
    t2, q = np.quantile(_held_out(checks, rows, groups), 0.9, axis=1, method="lower")
    return _with_components(checks, rows)._replace(
        t2_limit=max(checks.t2_limit, _HEADROOM * float(t2)),
        q_limit=max(checks.q_limit, _HEADROOM * float(q)),
        monitor=checks.monitor and _extended_monitor(checks.monitor, rows, groups),
    )


def _extended_monitor(monitor: Monitor, rows: Floats, groups: Indices) -> Monitor:
    sketch = rows @ monitor.directions.T
    novelty = np.zeros(len(rows))
    for fit, held_out in _folds(groups):
        novelty[held_out] = energies(sketch[held_out] @ _shrinkage(sketch[fit]))
    scale = max(1.0, USUAL_NOVELTY * float(np.median(novelty)))

    readings = rows @ monitor.guards.T + monitor.offsets
    centre, reach = readings.mean(axis=0), GUARD_THRESHOLD * readings.std(axis=0)
    reach = np.hypot(reach, 1 / np.sqrt(count_samples(groups)))
    low, high = np.minimum(centre - reach, -1), np.maximum(centre + reach, 1)
    wider = (high - low) / 2
    return Monitor(
        directions=_shrinkage(sketch) @ monitor.directions / np.sqrt(scale),
        guards=monitor.guards / wider[:, None],
        offsets=(monitor.offsets - (high + low) / 2) / wider,
        sensitivities=np.minimum(monitor.sensitivities * wider, MAX_SENSITIVITY),
        thresholds=monitor.thresholds * wider,
        novelties=monitor.novelties * wider**2 / scale,
    )


def update_guards(checks: Checks, rows: Floats, at_calibration: float, everywhere: float) -> Guards:
    """Return guards that add these amounts to the widening: on the calibration's scans, and on all.

    A correction that was learned on changed scans may be wrong for scans that have not changed.
    The first guard is the matched filter for that change, and reads 0 on the new scans, `rows`.
    """
    scores, residuals = scores_and_residuals(checks, rows)
    # The inverse of the calibration's covariance, if its residuals are as wide as Q allows.
    whitened = (scores.mean(axis=0) * checks.weights) @ checks.components
    whitened += residuals.mean(axis=0) * len(checks.weights) / checks.q_limit
    moved = rows @ whitened
    distance = max(float(moved.mean() - checks.centre @ whitened), np.finfo(float).eps)
    threshold = max(GUARD_THRESHOLD * max(np.sqrt(distance), moved.std()), distance / 2)
    reading = distance / threshold
    back = at_calibration / max(reading - 1, 0.5) if reading > 1 else 0.0
    return Guards(
        np.array([whitened / threshold, 0 * whitened]),
        np.array([-moved.mean() / threshold, 2]),
        np.array([back, everywhere]),
    )


def with_guards(checks: Checks, added: Guards, max_widening: float) -> Checks:
    """Return checks with an update's guards, in place of any from an earlier one."""
    monitor, kept = checks.monitor or _blank_monitor(len(checks.centre)), slice(len(DISTURBANCES))
    monitor = monitor._replace(
        guards=np.vstack([monitor.guards[kept], added.rows]),
        offsets=np.append(monitor.offsets[kept], added.offsets),
        sensitivities=np.append(monitor.sensitivities[kept], added.sensitivities),
        thresholds=np.append(monitor.thresholds[kept], [1, 1]),
        novelties=np.append(monitor.novelties[kept], [0, 0]),
    )
    return checks._replace(monitor=monitor, max_widening=max_widening)


def _blank_monitor(points: int) -> Monitor:
    count = len(DISTURBANCES)
    return Monitor(np.zeros((1, points)), np.zeros((count, points)), *np.zeros((4, count)))


def _folds(groups: Indices) -> list[tuple[Indices, Indices]]:
    return group_kfold(groups, _FOLDS, seed=0) if count_samples(groups) > 1 else []


def _shrinkage(sketch: Floats) -> Floats:
    """Return the matrix that scales down each direction in which scans vary more than usual."""
    moments, axes = np.linalg.eigh(sketch.T @ sketch / len(sketch))
    usual = 1 / (USUAL_NOVELTY * sketch.shape[1])
    matrix: Floats = axes / np.sqrt(np.maximum(moments / usual, 1)) @ axes.T
    return matrix


def _with_components(checks: Checks, rows: Floats) -> Checks:
    """Add the main directions of these scans' residuals, and widen components as they need."""
    residuals = scores_and_residuals(checks, rows)[1]
    count = min(len(rows), MAX_COMPONENTS)
    added = randomized_svd(residuals, count, n_iter=2, random_state=0)[2]
    added = added[np.max((residuals @ added.T) ** 2, axis=0) > _NEW_COMPONENT * checks.q_limit]
    components = np.vstack([checks.components, added])
    moments = np.mean(((rows - checks.centre) @ components.T) ** 2, axis=0)
    # What Q accepted along a new component must pass T² now.
    weights = np.append(checks.weights, np.full(len(added), 2 / checks.q_limit))
    return checks._replace(
        components=components, weights=weights / np.maximum(weights * moments, 1)
    )


def _held_out(checks: Checks, rows: Floats, groups: Indices) -> Floats:
    """Return each scan's T² and Q under checks that were extended without its sample."""
    found = np.zeros((2, len(rows)))
    for fit, held_out in _folds(groups):
        wider = _with_components(checks, rows[fit])
        scores, residuals = scores_and_residuals(wider, rows[held_out])
        found[:, held_out] = scores**2 @ wider.weights, energies(residuals)
    return found
