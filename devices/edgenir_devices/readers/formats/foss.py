"""Foss WinISI and ISIscan `.NIR` and `.CAL` files, with their constituents."""

import struct
from collections.abc import Iterator

import numpy as np

from edgenir_devices.errors import InputError
from edgenir_devices.readers.cells import distinct_names
from edgenir_devices.readers.notes import log
from edgenir_devices.readers.source import Source, parsing
from edgenir_devices.readers.text import decode
from edgenir_devices.readers.words import instrument_name
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra

_COUNTS = struct.Struct("<2x4H")  # live spectra, deleted spectra, points, constituents
_MODEL, _SERIAL = slice(130, 151), slice(151, 160)
_SEGMENTS_AT, _SPACING_AT, _RANGES_AT, _NAMES_AT, _RECORDS_AT = 160, 202, 204, 384, 896
_EVEN_SPACING = 1
_MAX_SEGMENTS = 7
_MAX_CONSTITUENTS = 32
_NAME_BYTES = 16
_VALUES_IN_BLOCK = 32  # a spectrum is padded to whole blocks


def read(source: Source, content: bytes) -> Iterator[Spectra]:
    with parsing("Foss file"):
        live, deleted, points, constituents = _COUNTS.unpack_from(content)
        axis = _axis(content)
        records = np.frombuffer(content, _record_type(points), live + deleted, _RECORDS_AT)
        records = records[records["deleted"] == 0]
        if len(records) != live:
            raise ValueError(f"it states {live} spectra, and holds {len(records)}")
        values = records["values"][:, :points].astype(float)
    if not live:
        raise InputError("It holds no spectra, or only deleted ones.")
    names = [_text(name, source) for name in records["name"]]
    model, serial = _text(content[_MODEL], source), _text(content[_SERIAL], source)
    yield source.spectra(
        axis,
        values,
        "nm",
        "absorbance",
        samples=[name or source.row_name(row) for row, name in enumerate(names)],
        instrument=instrument_name(model, serial) if serial.strip("0") else "",
        columns=_constituents(source, content, records["constituents"][:, :constituents]),
        meta={"format": "foss"},
    )


def _record_type(points: int) -> np.dtype[np.void]:
    padded = points + -points % _VALUES_IN_BLOCK
    return np.dtype(
        {
            "names": ["name", "deleted", "values", "constituents"],
            "formats": ["S13", "u1", ("<f4", padded), ("<f4", _MAX_CONSTITUENTS)],
            "offsets": [0, 15, 256, 256 + 4 * padded],
        }
    )


def _axis(content: bytes) -> Floats:
    count, *sizes = struct.unpack_from(f"<{1 + _MAX_SEGMENTS}H", content, _SEGMENTS_AT)
    if struct.unpack_from("<H", content, _SPACING_AT) != (_EVEN_SPACING,):
        raise InputError("Its wavelengths are not evenly spaced. Export it as JCAMP-DX or CSV.")
    ranges = np.frombuffer(content, "<f4", 3 * _MAX_SEGMENTS, _RANGES_AT).reshape(3, -1).T
    segments = []
    for size, (start, step, end) in zip(sizes[:count], ranges[:count].tolist(), strict=True):
        if not abs(start + step * (size - 1) - end) < abs(step) / 2:
            raise ValueError(f"{size} points, {step:g} nm apart, do not span {start:g} to {end:g}")
        segments.append(np.linspace(start, end, size))
    return np.concatenate(segments)


def _constituents(source: Source, content: bytes, values: Floats) -> dict[str, list[str]]:
    """Return each constituent's cells. WinISI stores a missing value as 0."""
    fields = np.frombuffer(content, f"S{_NAME_BYTES}", values.shape[1], _NAMES_AT)
    names = distinct_names([_text(field, source) for field in fields], range(len(fields)))
    if zeros := np.count_nonzero(values == 0):
        log.warning(
            f"{source.name}: constituent values of 0 are read as missing ({zeros} of them)."
        )
    cells = np.where(values == 0, "", values.astype(str))
    return dict(zip(names, cells.T.tolist(), strict=True))


def _text(field: bytes, source: Source) -> str:
    return decode(field.partition(b"\0")[0], source.encoding).strip()
