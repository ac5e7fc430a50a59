"""Galactic SPC files, through spcfile, apart from the old layout, which it does not read."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from spcfile import SPCFile

from edgenir_devices.errors import InputError
from edgenir_devices.readers.source import Source, on_disk, parsing
from edgenir_devices.signals import UNKNOWN, Floats
from edgenir_devices.spectra import Spectra

_ARBITRARY, _RAMAN_SHIFT = 0, 13
_UNITS = {_ARBITRARY: None, 1: "cm-1", 2: "um", 3: "nm", _RAMAN_SHIFT: "cm-1"}
_SIGNALS = {
    2: "absorbance",
    3: "kubelka-munk",
    4: "counts",
    10: "absorbance",
    12: "counts",
    128: "transmittance",
    129: "reflectance",
}
_OWN_AXES = 0x40  # a flag; the header's count of points then means something else
_SHORT_VALUES, _MULTIPLE, _STORED_AXIS = 0x01, 0x04, 0x80  # other flags
_LOG_OFFSET_AT = 248
# Flags, exponent, points, first and last x, and the codes of the two units.
_OLD_HEADER = struct.Struct("<BxhfffBB206x")


class _Contents(NamedTuple):
    blocks: list[tuple[Floats, Floats]]  # each axis, with the spectra on it
    x_code: int
    y_code: int
    meta: dict[str, str]


def read(source: Source, content: bytes) -> Iterator[Spectra]:
    with parsing("SPC file"):
        file = _old_layout(content) if content[1:2] == b"M" else _new_layout(content)
    if file.x_code not in _UNITS and not source.axis_unit:
        raise InputError(
            f"Its axis has SPC's unit {file.x_code}, which is not a wavelength or a wavenumber. "
            "If that is wrong, give --axis-unit."
        )
    signal = "raman" if file.x_code == _RAMAN_SHIFT else _SIGNALS.get(file.y_code, UNKNOWN)
    names = iter(source.sample_names(sum(len(values) for _, values in file.blocks)))
    for axis, values in file.blocks:
        yield source.spectra(
            axis,
            values,
            _UNITS.get(file.x_code),
            signal,
            samples=[next(names) for _ in values],
            meta={"format": "spc", **file.meta},
        )


def _new_layout(content: bytes) -> _Contents:
    order = "<" if content[1:2] == b"K" else ">"
    (points,) = struct.unpack_from(f"{order}I", content, 4)
    if points > len(content) and not content[0] & _OWN_AXES:
        raise ValueError(f"it states {points} points")
    (log_at,) = struct.unpack_from(f"{order}I", content, _LOG_OFFSET_AT)
    if log_at and struct.unpack_from(f"{order}I", content, log_at)[0] > len(content):
        raise ValueError("its log is longer than the file")
    with on_disk(content) as path:
        file = SPCFile(path)
    if not len(file):
        raise ValueError("a part of it is missing")
    step = len(file) if file.has_shared_x else 1
    blocks = [
        (file[start].x, np.array([part.y for part in file.subfiles[start : start + step]]))
        for start in range(0, len(file), step)
    ]
    meta = {"title": file.comment, "source": file.source_str}
    return _Contents(blocks, file.x_unit_code, file.y_unit_code, meta)


def _old_layout(content: bytes) -> _Contents:
    """Parse the old format, whose values are 32-bit fixed-point with the high half first."""
    flags, exponent, points, first, last, x_code, y_code = _OLD_HEADER.unpack_from(content)
    if flags & (_SHORT_VALUES | _OWN_AXES | _STORED_AXIS):
        raise InputError("This kind of old SPC file is not read. Save it as new-format SPC.")
    if not 0 < points < len(content):
        raise ValueError(f"it states {points:g} points")
    record = [("flags", "u1"), ("exponent", "i1"), ("rest", "V30"), ("y", "<u2", (int(points), 2))]
    parts = np.frombuffer(content, record, offset=_OLD_HEADER.size)
    if not len(parts) or (len(parts) > 1 and not flags & _MULTIPLE):
        raise ValueError("its size does not fit its header")
    exponents = parts["exponent"][:, None].astype(int) if flags & _MULTIPLE else exponent
    integers = np.ascontiguousarray(parts["y"][..., ::-1]).view("<i4")[..., 0]
    values = np.ldexp(integers.astype(float), exponents - 32)
    return _Contents([(np.linspace(first, last, int(points)), values)], x_code, y_code, {})
