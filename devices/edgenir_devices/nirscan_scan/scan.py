"""One decoded scan, and its absorbance against a reference."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from edgenir_devices.errors import InputError
from edgenir_devices.light import NO_LIGHT, light_fault, reflectance
from edgenir_devices.signals import Floats, convert_signal
from edgenir_devices.spectra import Reason, Spectra

FULL_SCALE = 8_388_607
COLUMN = 0
_GAINS = (1, 2, 4, 8, 16, 32, 64)
_EDGE_NM = 20  # a section's end points fall on whole mirrors, a few nm from those asked for
_FAINTEST = 500  # a scan in the dark stays within about 60 counts of zero


class Section(NamedTuple):
    """A stretch of wavelengths. `width` is in mirror columns."""

    kind: int
    width: int
    start_nm: int
    end_nm: int
    points: int


def instrument_name(serial: str) -> str:
    """Name a unit by its serial number alone, so that its driver and its files agree."""
    return f"NIRscan {serial}".strip()


def text_field(field: bytes) -> str:
    return field.partition(b"\0")[0].decode("ascii", "replace").strip()


@dataclass(frozen=True)
class Scan:
    """A decoded scan: `intensities` in counts above `dark`, and its sensors' `readings`."""

    wavelengths: Floats
    intensities: Floats
    gain: int
    sections: tuple[Section, ...]
    serial: str
    readings: dict[str, Any]
    dark: float = 0

    def __post_init__(self) -> None:
        if self.gain not in _GAINS:
            raise InputError(f"its gain is {self.gain}, and not a power of two up to 64")
        if np.abs(self.intensities).max() > 2 * FULL_SCALE:
            raise InputError("it holds counts that the detector cannot give")
        remaining = self.wavelengths
        for section in self.sections:
            part, remaining = remaining[: section.points], remaining[section.points :]
            inside = (part > section.start_nm - _EDGE_NM) & (part < section.end_nm + _EDGE_NM)
            if not inside.all() or (np.diff(part) < 0).any():
                raise InputError("its wavelengths do not match its settings")

    @property
    def fault(self) -> Reason | None:
        found = light_fault(self.intensities + self.dark, self.dark, FULL_SCALE, _FAINTEST)
        return found or (NO_LIGHT if self.intensities.min() <= 0 else None)


def to_spectra(scan: Scan, reference: Scan | None) -> Spectra:
    """Return a scan's absorbance, or its counts if there is no reference."""
    values, signal, fault = scan.intensities, "counts", scan.fault
    if reference is not None:
        ratio = reflectance(scan.intensities, 0, matched_reference(scan, reference))
        values, signal = convert_signal(ratio, "reflectance", "absorbance"), "absorbance"
        if not fault and (unfit := reference.fault):
            fault = Reason(unfit.code, f"The white reference is unfit: take it again. {unfit.text}")
    return Spectra(
        scan.wavelengths,
        values,
        "nm",
        signal,
        instruments=[instrument_name(scan.serial)],
        meta={**scan.readings, "gain": scan.gain},
        faults={0: fault} if fault else {},
    )


def matched_reference(scan: Scan, reference: Scan) -> Floats:
    """Return the reference at the scan's wavelengths and gain, rounded as the makers do."""
    counts = reference.intensities
    if scan.sections != reference.sections:
        _check_covers(scan.sections, reference.sections)
        known = reference.wavelengths
        if np.diff(known).min() <= 0:
            raise InputError("its white reference repeats a wavelength")
        above = np.minimum(np.searchsorted(known, scan.wavelengths), len(known) - 1)
        slopes = (np.diff(counts) / np.diff(known))[np.maximum(above - 1, 0)]
        correction = np.trunc(slopes * (scan.wavelengths - known[above]))
        counts = np.maximum(counts[above] + correction, 0)
    return np.trunc(counts * scan.gain / reference.gain)


def _check_covers(wanted: tuple[Section, ...], offered: tuple[Section, ...]) -> None:
    whole = offered[0]
    if len(offered) > 1 or whole.points < 2:
        raise InputError("its white reference was taken with other settings")
    for section in wanted:
        if section.start_nm < whole.start_nm or section.end_nm > whole.end_nm:
            raise InputError(f"its white reference covers only {whole.start_nm}-{whole.end_nm} nm")
        if section.width != whole.width:
            raise InputError(f"its width is {section.width}, and its reference's is {whole.width}")
