"""Fits the monitor, which reads off each scan how much wider its interval must be.

Two things make a model's error grow without troubling T² or Q.

A scan may leave the space that the calibration spans. Models that agree on the calibration then
part company, by the scan's residual times their coefficients. So the residual is weighted by the
model's sensitivity at each wavelength, and its size beside that of held-out samples is the scan's
novelty. A few random directions measure it, and ride in the checks' matrix product.

Or the instrument may be disturbed along a direction that samples vary in too. A guard is the
matched filter for one disturbance. It estimates the amount, which the model's sensitivity to that
disturbance turns into an error.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from edgenir.modelfile.manifest import Monitor, Target, target_columns
from edgenir.operators.base import energies
from edgenir_converters.building.checks import principal_components, rounding_variance
from edgenir_converters.building.disturbances import DISTURBANCES
from edgenir_converters.building.samples import Indices, count_samples, group_kfold
from edgenir_devices.signals import Floats

_DIRECTIONS = 12
_MAX_COMPONENTS = 40
_MAX_SCANS = 1500
_MAX_PROBED_POINTS = 300
_PROBED_SCANS, _DISTURBED_SCANS = 3, 60
_FOLDS = 5
_MIN_WEIGHT = 0.15  # of a wavelength that the model hardly uses
_HARMLESS = 0.05  # of the usual half-width
USUAL_NOVELTY = 1.2  # times the held-out mean: up to here, nothing widens
GUARD_THRESHOLD = 2.2  # standard deviations of a guard on held-out samples
_GUARD_REACH = 2.0  # the interval grows by this many times the error that a guard reads
MAX_SENSITIVITY = 6.0  # so that a guard which mostly reads noise cannot refuse sound scans
_MAX_UNSEEN_ERROR = 2.0  # half-widths, from a disturbance at its guard's threshold
_WIDENING_LIMITS = (2.5, 8.0)
_MIN_PROBABILITY = 1e-6

Transform = Callable[[Floats], Floats]


class _Subspace(NamedTuple):
    """A probabilistic PCA: `noise` is the variance in every direction beyond the components."""

    centre: Floats
    components: Floats
    variances: Floats
    noise: float

    def residual_directions(self, sketch: Floats) -> Floats:
        """Shrink each component to the noise's size, so that small ones count as residual too.

        The centre is taken out as well, so that the directions need no offset.
        """
        shrinkage = 1 - np.sqrt(self.noise / (self.variances + self.noise))
        directions = sketch - (sketch @ self.components.T * shrinkage) @ self.components
        amount = self.matched_filters(self.centre[None])
        without: Floats = directions - (directions @ self.centre)[:, None] * amount
        return without

    def matched_filters(self, signatures: Floats) -> Floats:
        """Return the least noisy unbiased estimator of each signature's amount."""
        shares = self.variances / (self.variances + self.noise)
        filters = signatures - (signatures @ self.components.T * shares) @ self.components
        gains = np.sum(filters * signatures, axis=1, keepdims=True)
        unbiased: Floats = filters / np.where(gains > 0, gains, np.inf)
        return unbiased


def fit_monitor(
    scans: Floats,
    nm: Floats,
    groups: Indices,
    prepare: Transform,
    predict: Transform,
    targets: Sequence[Target],
) -> Monitor:
    """`prepare` takes scans to the space of the checks, and `predict` from there to the outputs."""
    random = np.random.default_rng(0)
    some = np.sort(random.permutation(len(scans))[:_MAX_SCANS])
    scans, groups = scans[some], groups[some]
    rows = prepare(scans)

    def in_margins(rows: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return _in_margins(predict(rows), targets)

    count = max(1, min(_MAX_COMPONENTS, count_samples(groups) // 2, rows.shape[1] // 3))
    step = 3 * np.sqrt(
        _fit_subspace(rows, count, 1e-3 * rounding_variance(rows)).noise * rows.shape[1]
    )
    slopes = _sensitivity_by_point(in_margins, random.permutation(rows)[:_PROBED_SCANS], step)
    scale = float(np.sqrt(np.mean(slopes**2)))
    weights = np.hypot(slopes / scale, _MIN_WEIGHT) if scale else np.ones(len(slopes))
    disturbed = random.permutation(scans)[:_DISTURBED_SCANS]
    signatures, effects = _signatures(disturbed, nm, prepare, in_margins)
    rows, signatures = rows * weights, signatures * weights
    sketch = np.linalg.qr(random.normal(size=(rows.shape[1], _DIRECTIONS)))[0].T
    # A residual too small to move the answer, as from rounding or resampling, is no novelty.
    harmless = min(rounding_variance(rows), (_HARMLESS / scale) ** 2 if scale else np.inf)

    novelty, amounts = np.empty(len(rows)), np.empty((len(rows), len(signatures)))
    for fit, held_out in group_kfold(groups, _FOLDS, seed=0):
        subspace = _fit_subspace(rows[fit], count, harmless)
        novelty[held_out] = energies(rows[held_out] @ subspace.residual_directions(sketch).T)
        amounts[held_out] = (rows[held_out] - subspace.centre) @ subspace.matched_filters(
            signatures
        ).T

    subspace = _fit_subspace(rows, count, harmless)
    floor = harmless * len(sketch) / sketch.shape[1]
    directions = subspace.residual_directions(sketch) / np.sqrt(
        USUAL_NOVELTY * _robust_mean(novelty) + floor
    )
    thresholds = GUARD_THRESHOLD * np.sqrt(_robust_mean(amounts**2)) + np.finfo(np.float32).eps
    guards = subspace.matched_filters(signatures) / thresholds[:, None]
    return Monitor(
        directions=directions * weights,
        guards=guards * weights,
        offsets=-guards @ subspace.centre,
        sensitivities=np.minimum(_GUARD_REACH * effects * thresholds, MAX_SENSITIVITY),
        thresholds=thresholds,
        novelties=thresholds**2 * np.sum((signatures @ directions.T) ** 2, axis=1),
    )


def allow_for_unseen(
    scans: Floats, nm: Floats, predict: Transform, monitor: Monitor, targets: tuple[Target, ...]
) -> tuple[Target, ...]:
    """Widen any interval that a disturbance too small for its guard would miss by far.

    That befalls only a very precise model. `predict` takes scans to the outputs.
    """
    scans = np.random.default_rng(0).permutation(scans)[:_DISTURBED_SCANS]
    answers, errors = predict(scans), []
    for each, threshold in zip(DISTURBANCES.values(), monitor.thresholds, strict=True):
        amounts = np.full((len(scans), 1), each.usual_amount)
        with np.errstate(all="ignore"):
            moved = np.abs(predict(each.apply(scans, nm, amounts)) - answers)
        share = min(1, threshold / each.usual_amount)  # a guard reads in proportion to that amount
        errors.append(share * np.median(np.nan_to_num(moved, posinf=0), axis=0))
    floors = np.max(errors, axis=0) / _MAX_UNSEEN_ERROR

    def widened(target: Target, span: slice) -> Target:
        if target.classes or target.screen or not (interval := target.interval):
            return target
        floor = float(floors[span][0])
        return (
            target._replace(interval=interval._replace(margin=floor))
            if floor > interval.margin
            else target
        )

    return tuple(map(widened, targets, target_columns(targets)))


def log_odds(probabilities: Floats) -> Floats:
    """Return each class's log probability, less the mean over the classes."""
    logs = np.log(np.maximum(probabilities, _MIN_PROBABILITY))
    centred: Floats = logs - logs.mean(axis=1, keepdims=True)
    return centred


def _in_margins(outputs: Floats, targets: Sequence[Target]) -> Floats:
    """Return the outputs in usual half-widths, so that all targets can be weighed together."""
    columns = []
    for target, span in zip(targets, target_columns(tuple(targets)), strict=True):
        if target.classes:
            usual = target.interval and target.interval.log_odds_margin
            columns.append(2 * log_odds(outputs[:, span]) / (usual or 4))
        elif not target.screen:
            columns.append(outputs[:, span] / _usual_margin(target))
    return np.hstack(columns)


def _usual_margin(target: Target) -> float:
    low, high = target.calibrated or (0, 1)
    return max(
        target.interval.margin if target.interval else (high - low) / 20, 1e-6 * (high - low)
    )


def max_widening(targets: Sequence[Target]) -> float:
    """Return the widening at which an interval covers half of the range, and is of no use."""
    ranges = [
        np.ptp(each.calibrated) / 4 / _usual_margin(each) for each in targets if each.calibrated
    ]
    return float(np.clip(max(ranges, default=4), *_WIDENING_LIMITS))


def _fit_subspace(rows: Floats, count: int, min_residual: float) -> _Subspace:
    centre, components, variances = principal_components(rows, min(count, len(rows) - 2) or 1)
    left = max(rows.var(axis=0, ddof=1).sum() - variances.sum(), min_residual)
    return _Subspace(centre, components, variances, float(left / rows.shape[1]))


def _sensitivity_by_point(predict: Transform, rows: Floats, step: float) -> Floats:
    """A finite step, since trees, neighbours and integer networks have no slope at a point."""
    points = rows.shape[1]
    probed = np.arange(0, points, -(-points // _MAX_PROBED_POINTS))
    steps = step * (probed[:, None] == np.arange(points))
    changes = np.nan_to_num(
        [predict(row + steps) - predict(row[None]) for row in rows], posinf=0, neginf=0
    )
    energy = np.interp(np.arange(points), probed, np.mean(changes**2, axis=(0, 2)))
    slopes: Floats = np.sqrt(gaussian_filter1d(energy, points / 50)) / step
    return slopes


def _signatures(
    scans: Floats, nm: Floats, prepare: Transform, predict: Transform
) -> tuple[Floats, Floats]:
    """For one unit of each disturbance: the mean change of a scan, and how far the answer moves."""
    rows, signatures, effects = prepare(scans), [], []
    answers = predict(rows)
    for apply, usual_amount, _ in DISTURBANCES.values():
        with np.errstate(all="ignore"):
            disturbed = prepare(apply(scans, nm, np.full((len(scans), 1), usual_amount)))
        moved = np.nan_to_num(np.abs(predict(disturbed) - answers), posinf=0).max(axis=1)
        change = np.nan_to_num(disturbed - rows, posinf=0, neginf=0).mean(axis=0)
        felt = np.linalg.norm(change) > 1e-9 * np.linalg.norm(rows[0])  # SNV removes a gain
        signatures.append(change / usual_amount if felt else np.zeros_like(change))
        effects.append(np.quantile(moved, 0.75) / usual_amount)
    return np.array(signatures), np.array(effects)


def _robust_mean(squares: Floats) -> Floats:
    """A few spoilt calibration scans must not make gross faults look usual."""
    mean: Floats = np.minimum(squares, 3 * np.quantile(squares, 0.9, axis=0)).mean(axis=0)
    return mean
