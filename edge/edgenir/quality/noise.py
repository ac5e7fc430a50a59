"""Photometric noise, from repeated scans of the white standard."""

import numpy as np

from edgenir.quality.details import CheckDetails, CheckOutcome, Judgement
from edgenir.records import Record
from edgenir_devices.errors import DeviceError, InputError
from edgenir_devices.signals import UNKNOWN, Floats, convert_signal, convertible
from edgenir_devices.spectra import Reason, Spectra

SCANS = 10

_SEGMENTS = 8
_ALLOWED_GROWTH = 2  # over the instrument's own first test
_MAX_WHITE_AU = 0.2
_MICRO = 1e6


def judge(scans: Spectra, previous: Record | None, limit_uau: float | None = None) -> Judgement:
    """Judge a noise test against the limits that the previous one passed on.

    The first test sets them. `limit_uau` bounds the mean instead, and stays in force.
    """
    limits = dict(CheckDetails.of(previous).limits) if previous else {}
    if limit_uau is not None:
        limits["mean"] = limit_uau
    details = CheckDetails(first=not previous, limits=limits)
    absorbance = _absorbance(scans)
    if scans.faults or not np.isfinite(absorbance).all():
        unlit = Reason("no-light", "A scan has points with no light. Check the lamp.")
        reasons = list(dict.fromkeys(scans.faults.values())) or [unlit]
        return Judgement(CheckOutcome.FAIL, details._replace(reasons=reasons))
    if abs(level := np.median(absorbance)) > _MAX_WHITE_AU:
        raise DeviceError(
            "not-white",
            f"The absorbance is {level:.2f}, so this is not the white standard, or the reference "
            "is wrong. Present the standard, take a new reference and test again.",
        )
    segments = segment_noise(absorbance[:, np.argsort(scans.axis)]) * _MICRO
    values = {"mean": float(segments.mean()), "worst": float(segments.max())}
    failures = [
        Reason(
            "noisy",
            f"The {name} noise is {values[name]:.3g} µAU, and {limit:.3g} is allowed. Let the "
            "instrument warm up, keep it still and test again. If it stays high, have it serviced.",
        )
        for name, limit in limits.items()
        if values[name] > limit
    ]
    if failures:
        return Judgement(CheckOutcome.FAIL, details._replace(values=values, reasons=failures))
    set_now = {name: _ALLOWED_GROWTH * value for name, value in values.items()}
    details = details._replace(values=values, limits=set_now | limits)
    if limits:
        return Judgement(CheckOutcome.PASS, details)
    note = Reason(
        "baseline", f"This first test sets the limits, at {_ALLOWED_GROWTH} times its noise."
    )
    return Judgement(CheckOutcome.BASELINE, details._replace(reasons=[note]))


def segment_noise(absorbance: Floats) -> Floats:
    """Return the RMS scatter between scans in each segment of the axis, less each one's offset."""
    count = max(1, min(_SEGMENTS, absorbance.shape[1] // 10))
    noise = []
    for segment in np.array_split(absorbance - absorbance.mean(axis=0), count, axis=1):
        scans, points = segment.shape
        scatter = segment - segment.mean(axis=1, keepdims=True)
        noise.append(np.sqrt((scatter**2).sum() / ((scans - 1) * (points - 1))))
    return np.array(noise)


def _absorbance(scans: Spectra) -> Floats:
    if scans.signal == UNKNOWN or not convertible(scans.signal, "absorbance"):
        raise InputError(
            f"The noise test needs absorbance or reflectance, and the scans' signal is "
            f"{scans.signal}. State it in the device's URI, as in ?signal=absorbance."
        )
    return convert_signal(scans.values, scans.signal, "absorbance")
