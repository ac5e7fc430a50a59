"""Photometric noise, from repeated scans of the white standard."""

from collections.abc import Sequence

import numpy as np

from edgenir.quality.qc_status import BASELINE, FAIL, PASS, Judgement
from edgenir.records import Record
from edgenir_devices.errors import DeviceError, InputError
from edgenir_devices.signals import UNKNOWN, Floats, convert_signal, convertible
from edgenir_devices.spectra import Reason, Spectra

SCANS = 10

_SEGMENTS = 8
_ALLOWED_GROWTH = 2  # over the instrument's own first test
_MOST_WHITE_AU = 0.2
_MICRO = 1e6


def judge(scans: Spectra, earlier: Sequence[Record], limit_uau: float | None = None) -> Judgement:
    """Without `limit_uau`, which bounds the mean and stays in force, the first test sets limits."""
    limits = dict(earlier[-1].details["check"]["limits"]) if earlier else {}
    if limit_uau is not None:
        limits["mean"] = limit_uau
    facts = {"first": not earlier, "values": {}, "limits": limits}
    absorbance = _absorbance(scans)
    if scans.faults or not np.isfinite(absorbance).all():
        unlit = Reason("no-light", "A scan has points with no light. Check the lamp.")
        return Judgement(FAIL, list(dict.fromkeys(scans.faults.values())) or [unlit], facts)
    if abs(level := np.median(absorbance)) > _MOST_WHITE_AU:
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
    facts["values"] = values
    if failures:
        return Judgement(FAIL, failures, facts)
    facts["limits"] = {name: _ALLOWED_GROWTH * value for name, value in values.items()} | limits
    if limits:
        return Judgement(PASS, [], facts)
    note = Reason("baseline", f"Later tests may reach {_ALLOWED_GROWTH} times this first one.")
    return Judgement(BASELINE, [note], facts)


def segment_noise(absorbance: Floats) -> Floats:
    """The RMS scatter between scans in each stretch of the axis, less each scan's slow offset."""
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
