"""Galactic SPC files, through spcfile."""

import struct
from collections.abc import Iterator

import numpy as np
from spcfile import SPCFile

from edgenir_devices.errors import InputError
from edgenir_devices.readers.source import Source, on_disk, parsing
from edgenir_devices.signals import UNKNOWN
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


def read(source: Source, content: bytes) -> Iterator[Spectra]:
    if content[1:2] == b"M":
        raise InputError("This is the old SPC layout. Save it as new-format SPC or as JCAMP-DX.")
    with parsing("SPC file"), on_disk(content) as path:
        (points,) = struct.unpack_from("<I" if content[1:2] == b"K" else ">I", content, 4)
        if points > len(content) and not content[0] & _OWN_AXES:
            raise ValueError(f"it states {points} points")
        file = SPCFile(path)
        if not len(file) or (file.log_offset and file.log_offset >= len(content)):
            raise ValueError("a part of it is missing")
    if file.x_unit_code not in _UNITS and not source.axis_unit:
        raise InputError(f"Its axis is {file.x_unit}. If that is wrong, give --axis-unit.")
    signal = (
        "raman" if file.x_unit_code == _RAMAN_SHIFT else _SIGNALS.get(file.y_unit_code, UNKNOWN)
    )
    names = source.sample_names(len(file))
    step = len(file) if file.has_shared_x else 1
    for start in range(0, len(file), step):
        yield source.spectra(
            file[start].x,
            np.array([part.y for part in file.subfiles[start : start + step]]),
            _UNITS.get(file.x_unit_code),
            signal,
            samples=names[start : start + step],
            meta={"format": "spc", "title": file.comment, "source": file.source_str},
        )
