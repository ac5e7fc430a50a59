"""A kernel and the weights that follow it, in float32.

Lightly regularised weights are huge and cancel. So the part of the kernel that is linear in the
change meets them here, in float64, and the graph sums only the far smaller remainder.
"""

from math import comb, factorial

import numpy as np

from edgenir.operators import Kernel
from edgenir_converters.export.tensors import Rows, where
from edgenir_devices.signals import Floats

_SERIES_REACH = 0.5
_SERIES = [1 / factorial(power) for power in range(2, 10)]  # exp's, to float32 within that reach


def emit_weighted_kernel(kernel: Kernel, weights: Floats, change: Rows, typical: Floats) -> Rows:
    references = kernel.references.reshape(len(kernel.references), -1).astype(np.float64)
    change, row, gamma = change.flat(), typical.ravel(), kernel.gamma
    if kernel.function == "rbf":
        return _rbf(references - row, gamma, weights, change)
    start, slopes = gamma * references @ row + kernel.offset, gamma * references.T
    step, degree = change @ slopes, int(kernel.degree)
    if kernel.function == "sigmoid":
        return (np.tanh(step + start) - np.tanh(start)) @ weights
    if degree != kernel.degree or degree < 2:
        return ((step + start) ** kernel.degree - start**kernel.degree) @ weights
    first, *higher = (comb(degree, at) * start ** (degree - at) for at in range(1, degree + 1))
    return change @ (slopes * first @ weights) + _from_the_square(higher, step) @ weights


def _rbf(towards: Floats, gamma: float, weights: Floats, change: Rows) -> Rows:
    """The kernel is its typical value, times exp(step) for each reference, times a common fade."""
    log_start, slopes = -gamma * np.sum(towards**2, axis=1), 2 * gamma * towards.T
    log_fade = (change * change).reduced("sum") * -gamma
    start, fade, step = np.exp(log_start), np.exp(log_fade), change @ slopes
    near = _from_the_square(_SERIES, step) * start * fade
    far = np.exp(step + log_start + log_fade) - (step + 1) * start * fade
    remainder = where(abs(step) <= _SERIES_REACH, near, far)
    linear = change @ (slopes * start @ weights)
    return remainder @ weights + linear * fade + (fade - 1) * (start @ weights)


def _from_the_square(coefficients: list[Rows], step: Rows) -> Rows:
    """A polynomial whose lowest term is the square."""
    total = step * coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = (total + coefficient) * step
    return total * step
