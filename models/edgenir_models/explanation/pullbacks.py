"""Carries a gradient back through the device's operators, from each one's output to its input."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import ndimage, signal, sparse
from scipy.sparse.linalg import spsolve

from edgenir import operators
from edgenir.operators import Operator
from edgenir_devices.signals import Floats


def inputs_along(chain: Sequence[Operator], rows: Floats) -> list[Floats]:
    """What each operator is given, and last the chain's output."""
    stages = [rows]
    for operator in chain:
        stages.append(operator(stages[-1]))
    return stages


def pull_back(chain: Sequence[Operator], stages: Sequence[Floats], gradient: Floats) -> Floats:
    """Carry a gradient back through a chain. `stages` are those of `inputs_along`."""
    for operator, rows in reversed(list(zip(chain, stages, strict=False))):
        gradient = PULLBACKS[operator.kind](operator, rows, gradient).reshape(rows.shape)
    return gradient


def _dots(first: Floats, second: Floats) -> Floats:
    dots: Floats = np.sum(first * second, axis=1, keepdims=True)
    return dots


def _marks(rows: Floats, points: Any) -> Floats:
    """1 at one point of each row."""
    marks: Floats = 1.0 * (np.arange(rows.shape[1]) == points[:, None])
    return marks


def _quotient(rows: Floats, gradient: Floats, sizes: Floats, size_slopes: Floats) -> Floats:
    """For rows divided by `sizes`, which change with the rows by `size_slopes`."""
    return (gradient - _dots(gradient, rows) / sizes * size_slopes) / sizes


def _resample(resample: operators.Resample, rows: Floats, gradient: Floats) -> Floats:
    pulled = np.zeros(rows.shape)
    for points, weights in zip(resample.points, resample.weights, strict=True):
        np.add.at(pulled.T, points, (gradient * weights).T)
    return pulled


def _filter(moving: operators.Filter, rows: Floats, gradient: Floats) -> Floats:
    window = len(moving.response)
    half = window // 2
    end = rows.shape[1] - half
    inner = np.pad(gradient[:, half:end], [(0, 0), (half, half)])
    pulled: Floats = ndimage.convolve1d(inner, moving.response[:, half], mode="constant")
    pulled[:, :window] += gradient[:, :half] @ moving.response[:, :half].T
    pulled[:, -window:] += gradient[:, end:] @ moving.response[:, half + 1 :].T
    return pulled


def _scalogram(cwt: operators.Scalogram, rows: Floats, gradient: Floats) -> Floats:
    reach = cwt.bank.shape[1] // 2
    by_scale = signal.fftconvolve(gradient, cwt.bank[None, :, ::-1], axes=2)
    pulled: Floats = by_scale[:, :, reach : reach + cwt.points].sum(axis=1)
    return pulled


def _flatten(flatten: operators.Flatten, rows: Floats, gradient: Floats) -> Floats:
    if flatten.by_point:
        return gradient.reshape(rows.swapaxes(1, 2).shape).swapaxes(1, 2)
    return gradient


def _pointwise(function: Operator, rows: Floats, gradient: Floats) -> Floats:
    step = 1e-6 * np.maximum(np.abs(rows), 1e-3)
    slopes: Floats = (function(rows + step) - function(rows - step)) / (2 * step)
    return gradient * slopes


def _snv(snv: operators.Snv, rows: Floats, gradient: Floats) -> Floats:
    centred, sizes = rows - rows.mean(axis=1, keepdims=True), rows.std(axis=1, keepdims=True)
    pulled = _quotient(centred, gradient, sizes, centred / (sizes * rows.shape[1]))
    pulled -= pulled.mean(axis=1, keepdims=True)
    return pulled


def _floor(floor: operators.MinMax, rows: Floats, gradient: Floats) -> Floats:
    if floor.stretch:
        lifted = rows - rows.min(axis=1, keepdims=True)
        gradient = _normalize(operators.Normalize(0), lifted, gradient)
    totals: Floats = gradient.sum(axis=1, keepdims=True)
    return gradient - totals * _marks(rows, rows.argmin(axis=1))


def _divide(divide: operators.Divide, rows: Floats, gradient: Floats) -> Floats:
    return _quotient(rows, gradient, (rows @ divide.weights)[:, None], divide.weights)


def _normalize(normalize: operators.Normalize, rows: Floats, gradient: Floats) -> Floats:
    if order := normalize.order:
        sizes = np.linalg.norm(rows, order, axis=1, keepdims=True)
        return _quotient(rows, gradient, sizes, np.sign(rows) * np.abs(rows / sizes) ** (order - 1))
    highest = _marks(rows, rows.argmax(axis=1))
    return _quotient(rows, gradient, _dots(rows, highest), highest)


def _softmax(softmax: operators.Softmax, rows: Floats, gradient: Floats) -> Floats:
    probabilities = softmax(rows)
    return probabilities * (gradient - _dots(gradient, probabilities))


def _baseline(baseline: operators.AsymmetricBaseline, rows: Floats, gradient: Floats) -> Floats:
    """Once its weights have settled, the baseline is a linear smoother."""
    points = rows.shape[1]
    differences = sparse.diags_array([1.0, -2, 1], offsets=[0, 1, 2], shape=(points - 2, points))
    penalty = baseline.smoothness * (differences.T @ differences)
    settled = np.where(baseline(rows) >= 0, baseline.asymmetry, 1 - baseline.asymmetry)
    smoothed = [
        spsolve((penalty + sparse.diags_array(weights)).tocsc(), row)
        for weights, row in zip(settled, gradient, strict=True)
    ]
    pulled: Floats = gradient - settled * np.array(smoothed)
    return pulled


def _kernel(kernel: operators.Kernel, rows: Floats, gradient: Floats) -> Floats:
    references = kernel.references.reshape(len(kernel.references), -1).astype(np.float64)
    rows = rows.reshape(len(rows), -1)
    if kernel.function == "rbf":
        pulls = 2 * gradient * kernel(rows)
        pulled: Floats = pulls @ references - pulls.sum(axis=1, keepdims=True) * rows
    elif kernel.function == "sigmoid":
        pulled = (gradient * (1 - kernel(rows) ** 2)) @ references
    else:
        bases = kernel.gamma * rows @ references.T + kernel.offset
        pulled = (gradient * kernel.degree * bases ** (kernel.degree - 1)) @ references
    return kernel.gamma * pulled


def _screen(screen: operators.Screen, rows: Floats, gradient: Floats) -> Floats:
    centred = rows - screen.centre
    scores = centred @ screen.components.T * (screen.score_weights - screen.residual_weight)
    distance = scores @ screen.components + screen.residual_weight * centred
    return 2 * (gradient[:, :1] * distance + gradient[:, 1:] * centred / screen.likeness_limit)


# Each takes the operator, its input rows, and the gradient with respect to its output.
PULLBACKS: dict[str, Callable[[Any, Floats, Floats], Floats]] = {
    "activation": _pointwise,
    "affine": lambda affine, rows, gradient: gradient * affine.scale,
    "asymmetric-baseline": _baseline,
    "convert-signal": _pointwise,
    "dense": lambda dense, rows, gradient: gradient @ dense.matrix.T,
    "detrend": lambda trend, rows, gradient: gradient - gradient @ trend.shapes.T @ trend.fit.T,
    "divide": _divide,
    "exp": _pointwise,
    "filter": _filter,
    "flatten": _flatten,
    "floor": _floor,
    "keras": lambda network, rows, gradient: network.pull_back(rows, gradient),
    "kernel": _kernel,
    "normalize": _normalize,
    "resample": _resample,
    "scalogram": _scalogram,
    "screen": _screen,
    "snv": _snv,
    "softmax": _softmax,
}
