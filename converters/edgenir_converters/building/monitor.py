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
from edgenir_converters.building.intervals import usual_margin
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
    targets: tuple[Target, ...],
) -> tuple[Monitor, tuple[Target, ...]]:
    """Return the monitor, and the targets with intervals that allow for what it cannot see.

    `prepare` takes scans to the space of the checks, and `predict` from there to the outputs.
    """
    random = np.random.default_rng(0)
    some = np.sort(random.permutation(len(scans))[:_MAX_SCANS])
    scans, groups = scans[some], groups[some]
    rows = prepare(scans)

    def answer(rows: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return _answers(predict(rows), targets)

    count = max(1, min(_MAX_COMPONENTS, count_samples(groups) // 2, rows.shape[1] // 3))
    step = 3 * np.sqrt(
        _fit_subspace(rows, count, 1e-3 * rounding_variance(rows)).noise * rows.shape[1]
    )
    slopes = _sensitivity_by_point(answer, random.permutation(rows)[:_PROBED_SCANS], step)
    signatures, errors = _disturb(random.permutation(scans)[:_DISTURBED_SCANS], nm, prepare, answer)
    importance = np.mean((slopes / _usual_margins(targets)) ** 2, axis=1)
    weights = np.ones(len(slopes))
    if importance.any():
        weights = np.sqrt(importance / importance.mean() + _MIN_WEIGHT**2)
    rows, signatures = rows * weights, signatures * weights
    sketch = np.linalg.qr(random.normal(size=(rows.shape[1], _DIRECTIONS)))[0].T
    harmless = _harmless_residual(rows, slopes, targets)

    novelty, amounts = np.empty(len(rows)), np.empty((len(rows), len(signatures)))
    for fit, held_out in group_kfold(groups, _FOLDS, seed=0):
        subspace = _fit_subspace(rows[fit], count, harmless)
        novelty[held_out] = energies(rows[held_out] @ subspace.residual_directions(sketch).T)
        amounts[held_out] = (rows[held_out] - subspace.centre) @ subspace.matched_filters(
            signatures
        ).T
    thresholds = GUARD_THRESHOLD * np.sqrt(_robust_mean(amounts**2)) + np.finfo(np.float32).eps
    targets = _allow_for_unseen(targets, errors, thresholds)

    subspace = _fit_subspace(rows, count, harmless)
    floor = _harmless_residual(rows, slopes, targets) * len(sketch) / sketch.shape[1]
    directions = subspace.residual_directions(sketch) / np.sqrt(
        USUAL_NOVELTY * _robust_mean(novelty) + floor
    )
    guards = subspace.matched_filters(signatures) / thresholds[:, None]
    effects = np.quantile(np.max(errors / _usual_margins(targets), axis=2), 0.75, axis=1)
    monitor = Monitor(
        directions=directions * weights,
        guards=guards * weights,
        offsets=-guards @ subspace.centre,
        sensitivities=np.minimum(_GUARD_REACH * effects * thresholds, MAX_SENSITIVITY),
        thresholds=thresholds,
        novelties=thresholds**2 * np.sum((signatures @ directions.T) ** 2, axis=1),
    )
    return monitor, targets


def log_odds(probabilities: Floats) -> Floats:
    """Return each class's log probability, less the mean over the classes."""
    logs = np.log(np.maximum(probabilities, _MIN_PROBABILITY))
    centred: Floats = logs - logs.mean(axis=1, keepdims=True)
    return centred


def max_widening(targets: Sequence[Target]) -> float:
    """Return the widening at which an interval covers half of the range, and is of no use."""
    ranges = [
        np.ptp(each.calibrated) / 4 / usual_margin(each)
        for each in targets
        if each.calibrated and each.interval
    ]
    return float(np.clip(max(ranges, default=4), *_WIDENING_LIMITS))


def _answers(outputs: Floats, targets: tuple[Target, ...]) -> Floats:
    """Return the numbers, and the classes' log odds. A screen has no interval to widen."""
    return np.hstack(
        [
            log_odds(outputs[:, span]) if target.classes else outputs[:, span]
            for target, span in zip(targets, target_columns(targets), strict=True)
            if not target.screen
        ]
    )


def _usual_margins(targets: Sequence[Target]) -> Floats:
    """Return a half-width for each column of `_answers`, so that they can be weighed together."""
    margins = []
    for target in targets:
        if target.classes:
            usual = target.interval and target.interval.log_odds_margin
            margins += [(usual or 4) / 2] * target.width
        elif not target.screen:
            margins.append(usual_margin(target))
    return np.array(margins)


def _allow_for_unseen(
    targets: tuple[Target, ...], errors: Floats, thresholds: Floats
) -> tuple[Target, ...]:
    """Widen any interval that a disturbance too small for its guard would miss by far.

    That befalls only a very precise model.
    """
    unseen = np.minimum(thresholds, [each.usual_amount for each in DISTURBANCES.values()])
    floors = np.max(unseen[:, None] * np.median(errors, axis=1), axis=0) / _MAX_UNSEEN_ERROR
    widened, column = [], 0
    for target in targets:
        if target.width == 1 and (interval := target.interval):
            margin = max(interval.margin, float(floors[column]))
            target = target._replace(interval=interval._replace(margin=margin))
        widened.append(target)
        column += 0 if target.screen else target.width
    return tuple(widened)


def _harmless_residual(rows: Floats, slopes: Floats, targets: Sequence[Target]) -> float:
    """A residual too small to move the answer, as from rounding or resampling, is no novelty."""
    sensitivity = float(np.mean((slopes / _usual_margins(targets)) ** 2))
    return min(rounding_variance(rows), _HARMLESS**2 / sensitivity if sensitivity else np.inf)


def _fit_subspace(rows: Floats, count: int, min_residual: float) -> _Subspace:
    centre, components, variances = principal_components(rows, min(count, len(rows) - 2) or 1)
    left = max(rows.var(axis=0, ddof=1).sum() - variances.sum(), min_residual)
    return _Subspace(centre, components, variances, float(left / rows.shape[1]))


def _sensitivity_by_point(answer: Transform, rows: Floats, step: float) -> Floats:
    """Return the size of each answer's slope, with a row for each point.

    The step is finite, since trees, neighbours and integer networks have no slope at a point.
    """
    points = np.arange(rows.shape[1])
    probed = points[:: -(-len(points) // _MAX_PROBED_POINTS)]
    steps = step * (probed[:, None] == points)
    changes = np.nan_to_num(
        [answer(row + steps) - answer(row[None]) for row in rows], posinf=0, neginf=0
    )
    squares = [np.interp(points, probed, each) for each in np.mean(changes**2, axis=0).T]
    slopes: Floats = np.sqrt(gaussian_filter1d(squares, len(points) / 50)).T / step
    return slopes


def _disturb(
    scans: Floats, nm: Floats, prepare: Transform, answer: Transform
) -> tuple[Floats, Floats]:
    """Return the mean change of a scan, and every scan's errors, per unit of each disturbance."""
    rows, signatures, errors = prepare(scans), [], []
    answers = answer(rows)
    for apply, usual_amount, _ in DISTURBANCES.values():
        with np.errstate(all="ignore"):
            disturbed = prepare(apply(scans, nm, np.full((len(scans), 1), usual_amount)))
        change = np.nan_to_num(disturbed - rows, posinf=0, neginf=0).mean(axis=0)
        felt = np.linalg.norm(change) > 1e-9 * np.linalg.norm(rows[0])  # SNV removes a gain
        signatures.append(change / usual_amount if felt else np.zeros_like(change))
        errors.append(np.nan_to_num(np.abs(answer(disturbed) - answers), posinf=0) / usual_amount)
    return np.array(signatures), np.array(errors)


def _robust_mean(squares: Floats) -> Floats:
    """A few spoilt calibration scans must not make gross faults look usual."""
    mean: Floats = np.minimum(squares, 3 * np.quantile(squares, 0.9, axis=0)).mean(axis=0)
    return mean
