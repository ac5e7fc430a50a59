"""Preprocessing in a chemist's words. Each step fits on the data and lowers to operators.

A step's keyword arguments are its options in `--steps`. To add one, write it and list it in STEPS.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pywt
from scipy.signal import savgol_filter

from edgenir import operators as op
from edgenir_devices.axes import MAX_POINTS, describe_range
from edgenir_devices.errors import InputError
from edgenir_devices.resampling import Resampler
from edgenir_devices.signals import UNKNOWN, Floats, convertible

MAX_SCALES = 256
_NEGLIGIBLE_TAP = 1e-6  # of a filter's largest


class Stage(NamedTuple):
    """The calibration data as they reach a step."""

    axis: Floats
    axis_unit: str
    signal: str
    rows: Floats


class Lowered(NamedTuple):
    """A step's operators, with the axis and signal after them if those change."""

    operators: list[op.Operator]
    axis: Floats | None = None
    signal: str | None = None


def _require(condition: object, rule: str) -> None:
    if not condition:
        raise InputError(rule)


def points_between(axis: Floats, unit: str, low: float, high: float) -> np.ndarray:
    kept = np.flatnonzero((axis >= min(low, high)) & (axis <= max(low, high)))
    _require(len(kept) >= 3, f"it keeps {len(kept)} points of {describe_range(axis, unit)}")
    return kept


def crop(data: Stage, *, low: float = -np.inf, high: float = np.inf) -> Lowered:
    kept = points_between(data.axis, data.axis_unit, low, high)
    return Lowered([op.Resample(kept[None], np.ones((1, len(kept))))], axis=data.axis[kept])


def resample(data: Stage, *, points: int = 0, step: float = 0.0) -> Lowered:
    _require(bool(points) != bool(step), "give either points or step")
    first, last = data.axis[[0, -1]]
    if step:
        _require(step > 0, "step must be above 0")
        points = int(abs(last - first) / step + 1e-9) + 1
        last = first + np.sign(last - first) * step * (points - 1)
    _require(3 <= points <= MAX_POINTS, f"that is {points} points; 3 to {MAX_POINTS} are allowed")
    axis = np.linspace(first, last, points)
    resampler = Resampler(data.axis, axis)
    return Lowered([op.Resample(resampler.points, resampler.weights)], axis=axis)


def _to_signal(target: str) -> Callable[[Stage], Lowered]:
    def convert(data: Stage) -> Lowered:
        _require(data.signal != UNKNOWN, "the values' signal is unknown; state it with --signal")
        _require(convertible(data.signal, target), f"{data.signal} cannot become {target}")
        needed = data.signal != target
        return Lowered([op.ConvertSignal(data.signal, target)] if needed else [], signal=target)

    return convert


def savgol(
    data: Stage, *, window: int = 11, order: int = 2, deriv: int = 0, mode: str = "interp"
) -> Lowered:
    """Derivatives are per point, not per nm."""
    points = len(data.axis)
    _require(window % 2 and 3 <= window <= points, f"window must be odd, from 3 to {points}")
    _require(0 <= deriv <= order < window, "deriv <= order < window must hold")
    modes = ("interp", "nearest", "mirror", "constant")
    _require(mode in modes, f"mode must be one of {', '.join(modes)}")
    return Lowered([op.Filter(savgol_filter(np.eye(window), window, order, deriv, mode=mode))])


def snv(data: Stage) -> Lowered:
    return Lowered([op.Snv()])


def polynomials(points: int, order: int) -> Floats:
    """One shape a row, from the constant up to `order`."""
    _require(0 <= order <= min(10, points - 2), "order must be from 0 to 10, and below the points")
    return np.polynomial.legendre.legvander(np.linspace(-1, 1, points), order).T


def scatter_correction(
    reference: Floats, nuisances: Floats, weights: Floats | float = 1.0
) -> list[op.Operator]:
    """Fit each spectrum as gain x reference + nuisances, then undo all but the reference."""
    fit = np.linalg.pinv(np.vstack([reference, nuisances]) * weights)
    fit *= np.reshape(weights, (-1, 1))
    return [op.Divide(fit[:, 0].copy(), unsigned=True), op.Detrend(fit[:, 1:].copy(), nuisances)]


def emsc(data: Stage, *, order: int = 2) -> Lowered:
    reference, nuisances = data.rows.mean(axis=0), polynomials(len(data.axis), order)
    shape = reference - reference @ np.linalg.pinv(nuisances) @ nuisances
    _require(shape.std() > 1e-9 * data.rows.std(), "the mean spectrum has no shape to fit here")
    return Lowered(scatter_correction(reference, nuisances))


def msc(data: Stage) -> Lowered:
    return emsc(data, order=0)


def centre(data: Stage) -> Lowered:
    return Lowered([op.Affine(np.ones(1), -data.rows.mean(axis=0, dtype=np.float64))])


def autoscale(data: Stage) -> Lowered:
    mean = data.rows.mean(axis=0, dtype=np.float64)
    spread = data.rows.std(axis=0, dtype=np.float64)
    spread[spread <= 1e-12 * np.abs(mean)] = 1  # a constant point stays constant
    return Lowered([op.Affine(1 / spread, -mean / spread)])


def minmax(data: Stage) -> Lowered:
    return Lowered([op.MinMax(stretch=True)])


def meannorm(data: Stage) -> Lowered:
    means = np.abs(data.rows.mean(axis=1))
    _require((means > 1e-9 * data.rows.std(axis=1)).all(), "a spectrum's mean is zero here")
    return Lowered([op.Divide(np.full(len(data.axis), 1 / len(data.axis)))])


def offset(data: Stage, *, at: float = np.nan) -> Lowered:
    """Subtracts each spectrum's lowest value, or its value at the point nearest to `at`."""
    if np.isnan(at):
        return Lowered([op.MinMax(stretch=False)])
    span = describe_range(data.axis, data.axis_unit)
    _require(data.axis.min() <= at <= data.axis.max(), f"at must lie within {span}")
    fit = np.zeros((len(data.axis), 1))
    fit[np.abs(data.axis - at).argmin()] = 1
    return Lowered([op.Detrend(fit, np.ones((1, len(data.axis))))])


def polynomial(data: Stage, *, order: int = 2) -> Lowered:
    shapes = polynomials(len(data.axis), order)
    return Lowered([op.Detrend(np.linalg.pinv(shapes), shapes)])


def asls(data: Stage, *, lam: float = 1e4, p: float = 0.01, iterations: int = 50) -> Lowered:
    _require(0 < lam <= 1e10 and 0 < p < 1, "0 < lam <= 1e10 and 0 < p < 1 must hold")
    _require(1 <= iterations <= 1000, "iterations must be from 1 to 1000")
    return Lowered([op.AsymmetricBaseline(lam, p, iterations)])


def cwt(
    data: Stage, *, wavelet: str = "mexh", scales: str = "1-64", precision: int = 12
) -> Lowered:
    """PyWavelets' response to an impulse is stored, so a later release cannot change a model."""
    real = ["mexh", "morl", *pywt.wavelist("gaus")]
    _require(wavelet in real, f"wavelet must be one of {', '.join(real)}")
    _require(8 <= precision <= 20, "precision must be from 8 to 20")
    points = len(data.axis)
    impulse = np.zeros(2 * points - 1)
    impulse[points - 1] = 1
    bank = pywt.cwt(impulse, _parse_scales(scales), wavelet, precision=precision)[0]
    heights = np.abs(bank)
    felt = (heights > _NEGLIGIBLE_TAP * heights.max(axis=1, keepdims=True)).any(axis=0)
    reach = np.abs(np.flatnonzero(felt) - (points - 1)).max()
    trimmed = bank[:, points - 1 - reach : points + reach]
    return Lowered([op.Scalogram(trimmed.astype(np.float32), points)])


def _parse_scales(text: str) -> list[float]:
    """`1-64`, `2-64/2` for every second one, or `1+2+4+8`."""
    rule = f"scales must be like 1-64, 2-64/2 or 1+2+4: at most {MAX_SCALES}, from 1 to 4096"
    scales: list[float] = []
    for part in text.split("+"):
        span, _, stride = part.partition("/")
        first, _, last = span.partition("-")
        try:
            low, high, step = float(first), float(last or first), float(stride or 1)
        except ValueError:
            raise InputError(rule) from None
        _require(1 <= low <= high <= 4096 and step > (high - low) / MAX_SCALES, rule)
        scales += np.arange(low, high + 1e-9, step).tolist()
    _require(len(scales) <= MAX_SCALES, rule)
    return scales


class StepType(NamedTuple):
    """A step's function, and where it may stand. The defaults are the cautious ones."""

    fit: Callable[..., Lowered]
    stateless: bool = False  # learns nothing from the rows, so one fit serves every fold
    pointwise: bool = False  # so a crop after it may be done first
    after_cwt: bool = False


STEPS = {
    "crop": StepType(crop, stateless=True),
    "resample": StepType(resample, stateless=True),
    **{
        signal: StepType(_to_signal(signal), stateless=True, pointwise=True)
        for signal in ("absorbance", "reflectance", "transmittance")
    },
    "savgol": StepType(savgol, stateless=True),
    "snv": StepType(snv, stateless=True),
    "msc": StepType(msc),
    "emsc": StepType(emsc),
    "centre": StepType(centre, after_cwt=True),
    "autoscale": StepType(autoscale, after_cwt=True),
    "minmax": StepType(minmax, stateless=True),
    "meannorm": StepType(meannorm, stateless=True),
    "offset": StepType(offset, stateless=True),
    "polynomial": StepType(polynomial, stateless=True),
    "asls": StepType(asls, stateless=True),
    "cwt": StepType(cwt, stateless=True),
}
