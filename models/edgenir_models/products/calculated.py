"""Gives calculated targets their range and interval, and keeps both true to their inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import Any

import numpy as np
from scipy.stats import qmc

from edgenir.inference.batch import half_widths
from edgenir.inference.calculated import OPERATIONS, evaluate
from edgenir.model import Model
from edgenir.modelfile.manifest import Formula, Interval, Limit, Target
from edgenir_converters.building.intervals import CONFORMAL_SAMPLES, COVERAGE
from edgenir_converters.building.samples import scan_weights
from edgenir_converters.building.targets import HeldOut, calibrate_targets
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats

_POINTS = 256  # spread over the inputs' ranges, to see how a formula behaves there
_MIN_TO_CORRELATE = 8  # samples


def without_calculated(model: Model) -> Model:
    """Return the model with its measured targets alone, for work that changes its heads."""
    if not any(target.formula for target in model.targets):
        return model
    return _with_targets(model, ())


def with_calculated(
    model: Model, like: Model, errors: Mapping[str, Mapping[Any, float]] = {}
) -> Model:
    """Give a changed model the calculated targets of `like`, with intervals that follow its own.

    `errors` has, by target, the changed model's error for each sample that it had not yet seen.
    Where there are enough, they show afresh how the inputs' errors go together.
    """
    measured = {target.name: target for target in model.targets}
    calculated = [_remeasured(each, measured, errors) for each in like.targets if each.formula]
    return add_calculated(without_calculated(model), calculated)


def add_calculated(model: Model, calculated: Sequence[Target]) -> Model:
    """Return the model with these targets after its own, each with a range and an interval."""
    if not calculated:
        return model
    measured = {target.name: target for target in model.targets}
    own = [target for target in model.targets if target.formula]
    return _with_targets(model, [*own, *(_following(target, measured) for target in calculated)])


def held_out_calculated(target: Target, inputs: Sequence[HeldOut]) -> HeldOut | None:
    """Apply a formula to its inputs' held-out values, where a scan has all. Each holds one target.

    Return None if too few samples are left to set an interval.
    """
    assert target.formula
    rows = inputs[0].data.rows
    for each in inputs:
        rows = np.intersect1d(rows, each.data.rows[np.isfinite(each.outputs[:, 0])])
    places = [np.intersect1d(each.data.rows, rows, return_indices=True)[1] for each in inputs]
    data = inputs[0].data[places[0]] if len(rows) else None
    if data is None or data.samples < CONFORMAL_SAMPLES:
        return None
    pairs = list(zip(inputs, places, strict=True))
    references = np.array([each.data.references[at, 0] for each, at in pairs])
    outputs = np.array([each.outputs[at, 0] for each, at in pairs])
    errors = (outputs - references) * np.sqrt(scan_weights(data.groups))
    formula = target.formula._replace(correlation=_correlation(errors))
    with np.errstate(all="ignore"):
        reference, output = (
            evaluate(formula, list(each))[:, None] for each in (references, outputs)
        )
    data = replace(data, targets=(target._replace(formula=formula),), references=reference)
    return HeldOut(data, output, inputs[0].protocol)


def validated(held_out: HeldOut, inputs: Sequence[Target], limits: Mapping[str, Limit]) -> Target:
    """Return a calculated target with the interval and figures of its own held-out errors."""
    _require_no_zero_divisor(held_out.data.targets[0], inputs)
    (target,) = calibrate_targets(held_out.data, held_out, limits)
    assert target.formula
    margins = tuple(each.interval.margin for each in (*inputs, target) if each.interval)
    return target._replace(formula=target.formula._replace(margins=margins))


def _correlation(errors: Floats) -> tuple[tuple[float, ...], ...]:
    """Return the correlation between rows of errors. It is about zero, so that a bias counts."""
    errors = errors / (np.linalg.norm(errors, axis=1, keepdims=True) + np.finfo(float).tiny)
    return tuple(map(tuple, (errors @ errors.T).tolist()))


def _remeasured(
    target: Target, measured: Mapping[str, Target], errors: Mapping[str, Mapping[Any, float]]
) -> Target:
    """Return a calculated target with the correlation of these errors, if there are enough."""
    formula = target.formula
    assert formula
    own = [errors.get(name, {}) for name in formula.inputs]
    common = [sample for sample in own[0] if all(sample in each for each in own)]
    inputs = [measured[name] for name in formula.inputs]
    margins = np.array([each.interval.margin for each in inputs if each.interval])
    if len(common) < _MIN_TO_CORRELATE or not target.interval or len(margins) < len(inputs):
        return target
    correlation = _correlation(np.array([[each[sample] for sample in common] for each in own]))
    effects = _slopes(formula, _points(inputs)) * margins[:, None]
    usual = np.einsum("ip,ij,jp->", effects, np.array(correlation), effects)
    worst = np.sum(np.abs(effects).sum(axis=0) ** 2)
    # A correlation is uncertain by about one over the root of the samples' number.
    margin = float(np.sqrt((usual + (worst - usual) / np.sqrt(len(common))) / _POINTS))
    return target._replace(
        formula=formula._replace(correlation=correlation, margins=(*margins.tolist(), margin)),
        interval=target.interval._replace(margin=margin),
    )


def _points(inputs: Sequence[Target]) -> Floats:
    """Return a row for each input, with values spread evenly over all their ranges."""
    low, high = np.array([each.calibrated for each in inputs]).T[:, :, None]
    spread = qmc.Halton(len(inputs), scramble=False).random(_POINTS).T
    # A formula's extremes are mostly at the corners, which Halton's points only come near.
    corners = np.array(list(islice(product((0, 1), repeat=len(inputs)), _POINTS // 4))).T
    spread[:, -corners.shape[1] :] = corners
    points: Floats = low + (high - low) * spread
    return points


def _with_targets(model: Model, calculated: Sequence[Target]) -> Model:
    # The columns of class screens come after those of all the targets.
    shift = len(calculated) - sum(bool(target.formula) for target in model.targets)
    measured = [
        target._replace(class_screens=tuple((c, at + shift) for c, at in target.class_screens))
        for target in model.targets
        if not target.formula
    ]
    changed = Model.of(model.manifest._replace(targets=(*measured, *calculated)))
    changed.attachments = model.attachments
    return changed


def _following(target: Target, measured: Mapping[str, Target]) -> Target:
    """Return a calculated target with the interval that its inputs now give it."""
    formula = target.formula
    assert formula
    inputs = [measured[name] for name in formula.inputs]
    if untested := [each.name for each in inputs if not (each.interval and each.calibrated)]:
        raise InputError(f"Cannot calculate {target.name}: {untested[0]} has no interval.")
    _require_no_zero_divisor(target, inputs)
    points = _points(inputs)
    values = evaluate(formula, list(points))
    slopes = _slopes(formula, points)
    intervals = [each.interval for each in inputs if each.interval]
    if formula.margins and target.interval:
        *before, own = formula.margins
        now = np.array([each.margin for each in intervals])
        growth = _growth(slopes, np.array(formula.correlation), np.array(before), now)
        interval = target.interval._replace(margin=own * growth)
    else:
        widths = [
            half_widths(each, at, 1.0) * np.ones(_POINTS)
            for each, at in zip(inputs, points, strict=True)
        ]
        samples = min(each.samples for each in intervals)
        interval = _worst_case(values, np.sum(np.abs(slopes) * widths, axis=0), samples)
        target = target._replace(calibrated=(float(values.min()), float(values.max())))
    useless = target.useless or any(each.useless for each in inputs)
    # Its inputs' ranges guard it, so it has no range of its own to refuse a scan by.
    return target._replace(interval=interval, useless=useless, accepted=None, bounded=False)


def _slopes(formula: Formula, points: Floats) -> Floats:
    """Return the derivative by each input at each point, by the complex-step method."""
    step = 1e-20
    moves = 1j * step * np.eye(len(points))[:, :, None]
    return np.array([evaluate(formula, list(points + move)).imag / step for move in moves])


def _growth(slopes: Floats, correlation: Floats, before: Floats, now: Floats) -> float:
    """Return how many times wider a formula's interval is, now that its inputs' have changed.

    What an input's error has gained was never measured, so it is not trusted to cancel.
    """
    if np.array_equal(before, now):
        return 1.0
    kept = np.minimum(before, now)
    old = correlation * np.outer(before, before)
    new = correlation * np.outer(kept, kept) + np.diag(now**2 - kept**2)
    was, is_now = (np.einsum("ip,ij,jp->", slopes, each, slopes) for each in (old, new))
    return float(np.sqrt(is_now / was)) if was > 0 else 1.0


def _worst_case(values: Floats, widths: Floats, samples: int) -> Interval:
    """Return an interval that follows the value, and is as wide as nearly all of `widths`."""
    if not np.ptp(values) > 1e-9 * np.abs(values).max():
        raise InputError("A calculated target must change with its inputs, and this one does not.")
    slope = float(np.polyfit(values, widths, 1)[0] / widths.mean())
    shape = Interval(1.0, "propagated", samples, slope, float(values.mean()))
    scales = half_widths(Target("", interval=shape), values, 1.0)
    return shape._replace(margin=float(np.quantile(widths / scales, COVERAGE)))


def _require_no_zero_divisor(target: Target, inputs: Sequence[Target]) -> None:
    """Follow the lowest and highest value of each term, over all that the inputs accept."""
    assert target.formula
    stack: list[tuple[float, float]] = []
    for token in target.formula.program:
        if isinstance(token, str):
            right, left = stack.pop(), stack.pop()
            if token == "/" and right[0] <= 0 <= right[1]:
                raise InputError(
                    f"Cannot calculate {target.name}: within the model's range, its divisor runs "
                    f"from {right[0]:.3g} to {right[1]:.3g}, and so may be zero. Check its units."
                )
            ends = [OPERATIONS[token](a, b) for a in left for b in right]
            stack.append((min(ends), max(ends)))
        else:
            stack.append(
                (token, token) if isinstance(token, float) else inputs[token].accepted or (0, 0)
            )
