"""The 3822 bytes that the instrument sends: raw samples and a wavelength calibration.

The errors here are clauses, which the file reader and the driver each put into a sentence.
"""

import math
import re
import struct
from typing import NamedTuple

import numpy as np

from edgenir_devices.errors import InputError
from edgenir_devices.nirscan_scan.scan import COLUMN, Scan, Section, text_field
from edgenir_devices.signals import Floats

BLOB_BYTES = 3822
HEADER_BYTES = 245  # the samples begin here, or later
MAX_SAMPLES = 864
_MAX_SECTIONS = 5
_LAST_MIRROR = 853

_HEADER = struct.Struct("<I27xhhHHI24x3d8sHBBB")
_SECTION = struct.Struct("<BBHHH2x")
_SIMPLE_CONFIGURATION = struct.Struct("<B50xHHBH")
_COUNTER_AT = 39


def _image(size: int, fields: bytes) -> bytes:
    """Return the bytes with which a TPL image of this size and format begins."""
    return b"tpl\0" + struct.pack("<I", size) + fields + b"\0"


_SIMPLE = _image(91, b"S(cvc#c#vvcvv)")
_SLEW = _image(82, b"S(cvc#c#vc)")


class _Layout(NamedTuple):
    images: dict[int, bytes]
    header_at: int
    samples_at: int


_ONE_SECTION = _Layout(
    {0: _image(3701, b"S(uc#cccccccjjvvu$(f#f#)c#vccccvc#c#vvcvvi#)")}, header_at=81, samples_at=245
)
_MANY_SECTIONS = _Layout(
    {
        0: _image(160, b"S(uc#cccccccjjvvu$(f#f#)c#vccc)"),
        160: _SLEW,
        242: _image(73, b"S(ccvvvv)#"),
        315: _image(3471, b"i#"),
    },
    header_at=56,
    samples_at=330,
)
# Where each image holds names, dates and serial numbers.
_PRIVATE = {
    _ONE_SECTION.images[0]: ((85, 112), (172, 180), (188, 236)),
    _MANY_SECTIONS.images[0]: ((60, 87), (147, 155)),
    _SIMPLE: ((34, 82),),
    _SLEW: ((31, 79),),
}


def is_known_image(content: bytes) -> bool:
    """Return whether `content` begins as a scan or a configuration does."""
    return content.startswith(tuple(_PRIVATE))


def anonymised(content: bytes) -> bytes:
    """Blank the names, dates and serial numbers of each scan and configuration in `content`."""
    result = bytearray(content)
    for image, fields in _PRIVATE.items():
        for found in re.finditer(re.escape(image), content):
            for start, stop in fields:
                field = slice(found.start() + start, found.start() + stop)
                result[field] = bytes(len(result[field]))
    return bytes(result)


def is_blob(content: bytes) -> bool:
    return _layout(content) is not None


def scan_counter(start_of_blob: bytes) -> bytes | None:
    """Return the counter that tells one scan from the next, or None if this is no scan."""
    layout = _layout(start_of_blob)
    return None if layout is None else start_of_blob[layout.header_at + _COUNTER_AT :][:4]


def decode_blob(blob: bytes) -> Scan:
    layout = _layout(blob)
    if len(blob) != BLOB_BYTES:
        raise InputError(f"it has {len(blob)} bytes where a scan has {BLOB_BYTES}")
    if layout is None or not all(blob.startswith(s, at) for at, s in layout.images.items()):
        raise InputError("its layout is not that of a scan")
    (version, system, detector, humidity, lamp, _, c0, c1, c2, serial, *sampling, gain) = (
        _HEADER.unpack_from(blob, layout.header_at)
    )
    if version != 1:
        raise InputError(f"its header has version {version}, and only 1 is known")
    sections = (
        _simple_section(blob, 185) if layout is _ONE_SECTION else configured_sections(blob[160:])
    )
    if any(section.kind != COLUMN for section in sections):
        raise InputError("it is a Hadamard scan, which only the maker's program can decode")
    intensities, dark = _above_dark(blob[layout.samples_at :], *sampling)
    if len(intensities) != sum(section.points for section in sections):
        raise InputError(f"its {len(intensities)} samples do not match its settings")
    wavelengths = np.concatenate([_wavelengths(section, c0, c1, c2) for section in sections])
    readings = sensor_readings(system, detector, humidity, lamp)
    return Scan(wavelengths, intensities, gain, sections, text_field(serial), readings, dark)


def sensor_readings(system: int, detector: int, humidity: int, lamp: int) -> dict[str, float]:
    readings = {"temperature_c": system / 100, "humidity_percent": humidity / 100, "lamp": lamp}
    # InnoSpectra units have no thermometer on the detector, and say 0.
    return {**readings, "detector_temperature_c": detector / 100} if detector else readings


def configured_sections(configuration: bytes) -> tuple[Section, ...]:
    if configuration.startswith(_SIMPLE) and len(configuration) >= 91:
        return _simple_section(configuration, 31)
    if configuration.startswith(_SLEW) and len(configuration) >= 155:
        return section_table(configuration[105:], count=configuration[81])
    raise InputError("its settings are in an unknown layout")


def section_table(table: bytes, count: int) -> tuple[Section, ...]:
    if not 1 <= count <= _MAX_SECTIONS:
        raise InputError(f"it has {count} sections, and 1 to {_MAX_SECTIONS} are possible")
    rows = _SECTION.iter_unpack(table[: count * _SECTION.size])
    return tuple(_checked(Section(*row)) for row in rows)


def _simple_section(content: bytes, at: int) -> tuple[Section, ...]:
    kind, start_nm, end_nm, width, points = _SIMPLE_CONFIGURATION.unpack_from(content, at)
    return (_checked(Section(kind, width, start_nm, end_nm, points)),)


def _checked(section: Section) -> Section:
    if section.kind > 1 or not section.points or section.start_nm > section.end_nm:
        raise InputError("its settings are impossible")
    return section


def _layout(content: bytes) -> _Layout | None:
    for layout in (_ONE_SECTION, _MANY_SECTIONS):
        if content.startswith(layout.images[0]):
            return layout
    return None


def _above_dark(content: bytes, count: int, first_dark: int, spacing: int) -> tuple[Floats, int]:
    """Return the counts above dark, and the dark level, read with all the mirrors off."""
    if count > MAX_SAMPLES or not spacing:
        raise InputError(f"it claims {count} samples with a dark one in every {spacing}")
    samples = np.frombuffer(content, "<i4", count).astype(np.float64)
    is_dark = np.arange(count) % spacing == first_dark
    dark = int(samples[is_dark].mean()) if is_dark.any() else 0
    return samples[~is_dark] - dark, dark


def _wavelengths(section: Section, c0: float, c1: float, c2: float) -> Floats:
    first, last = (_mirror_at(nm, c0, c1, c2) for nm in (section.start_nm, section.end_nm))
    # The firmware adds the step again and again; multiplying would round some columns otherwise.
    steps = np.full(section.points, (last - first) / max(section.points - 1, 1))
    steps[0] = first
    centres = np.trunc(np.cumsum(steps)) - (0 if section.width % 2 else 0.5)
    wavelengths: Floats = c2 * centres * centres + c1 * centres + c0
    return wavelengths


def _mirror_at(nm: int, c0: float, c1: float, c2: float) -> float:
    discriminant = c1 * c1 - 4 * c2 * (c0 - nm)
    roots = []
    if c2 and discriminant >= 0:
        roots = [(-c1 + sign * math.sqrt(discriminant)) / (2 * c2) for sign in (1, -1)]
    elif c1 and not c2:
        roots = [(nm - c0) / c1]
    for root in roots:
        if 0 <= root <= _LAST_MIRROR:
            return root
    raise InputError(f"its wavelength calibration does not reach {nm} nm")
