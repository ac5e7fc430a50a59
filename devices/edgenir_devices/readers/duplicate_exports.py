"""Tells the several files of one scan from different scans under like names."""

import math
import re
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from edgenir_devices.readers.notes import log
from edgenir_devices.readers.words import TIMESTAMP
from edgenir_devices.signals import Floats, convert_signal, convertible
from edgenir_devices.spectra import Spectra

_FORM = r"_[ari]$"  # InnoSpectra's absorbance, reflectance and intensity exports
_FINGERPRINT_POINTS = 32


def scan_key(path: str | PurePath) -> str:
    """Return the part of a file's name that all exports of one scan share.

    OPUS counts scans in the extension, so x.0 and x.1 differ. An ending such as _a marks a
    duplicate only after a timestamp, since people also letter their samples.
    """
    name = PurePath(path).name.casefold().removesuffix(".gz")
    stem = re.sub(r"\.[a-z]\w*$", "", name).removesuffix(".0")
    return re.sub(f"({TIMESTAMP}){_FORM}", r"\1", stem)


def family_key(path: PurePath) -> str:
    """Return the part of a name shared by a family: files that may be exports of one scan."""
    return re.sub(_FORM, "", scan_key(path))


def reading_order(path: PurePath) -> tuple[int, bool]:
    """Return a sort key that puts first the export with most in it, such as absorbance."""
    form = re.search(_FORM, path.stem.lower())
    return "ari".index(form[0][1]) if form else -1, path.suffix.lower() in (".dat", ".dpt")


def log_damaged_duplicate(failure: Exception) -> None:
    log.warning("Left out a duplicate of a file that was read. %s", failure)


@dataclass(eq=False, slots=True)
class ScanFingerprint:
    """A few of a scan's values, by which it is recognised in another file of its family."""

    span: tuple[float, ...]  # the axis's length and ends
    values: Floats
    signal: str
    time: str
    is_timestamped: bool
    is_dat: bool

    def is_duplicate_of(self, other: "ScanFingerprint") -> bool:
        pairs = zip(self.span, other.span, strict=True)
        if not all(math.isclose(mine, theirs, rel_tol=1e-4) for mine, theirs in pairs):
            return False
        if self.is_timestamped:
            return True
        if self.time and other.time:
            return self.time == other.time
        values = self.values
        if convertible(self.signal, other.signal):
            values = convert_signal(values, self.signal, other.signal)
        elif "counts" in (self.signal, other.signal) and (self.is_dat or other.is_dat):
            return True  # there is only the name to go by
        is_near = np.abs(values - other.values) <= 2e-5 + 1e-5 * np.abs(other.values)
        return bool(is_near.any() and (is_near | np.isnan(values * other.values)).all())


def scan_fingerprints(path: PurePath, spectra: Spectra) -> list[ScanFingerprint]:
    axis, kind = spectra.axis, spectra.meta.get("format")
    span = (len(axis), float(axis[0]), float(axis[-1]))
    time = spectra.meta.get("time", "") if kind == "nirscan" else ""
    is_timestamped = bool(re.search(f"{TIMESTAMP}$", scan_key(path)))
    thinned = spectra.values[:, :: len(axis) // _FINGERPRINT_POINTS + 1]
    return [
        ScanFingerprint(
            span, values.copy(), spectra.signal, time, is_timestamped, kind == "nirscan-dat"
        )
        for values in np.where(np.isfinite(thinned), thinned, np.nan)
    ]
