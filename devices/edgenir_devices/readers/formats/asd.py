"""ASD FieldSpec, LabSpec and QualitySpec files, versions 1 to 8."""

import struct
from collections.abc import Iterator

import numpy as np

from edgenir_devices.readers.source import Source, parsing
from edgenir_devices.readers.words import instrument_name
from edgenir_devices.signals import UNKNOWN
from edgenir_devices.spectra import Spectra

# The kind of spectrum, its first wavelength and step, the number type, the points, the serial.
_HEADER = struct.Struct("<186xB4xffB4xH194xH82x")
# Whether a white reference was taken, and the length of the text that comes before it.
_REFERENCE_HEADER = struct.Struct("<H16xH")
_NUMBER_TYPES = {0: "<f4", 1: "<i4", 2: "<f8"}
_SIGNALS = {0: "counts", 1: "reflectance", 6: "transmittance", 8: "absorbance"}


def read(source: Source, content: bytes) -> Iterator[Spectra]:
    with parsing("ASD file"):
        kind, start, step, number_type, points, serial = _HEADER.unpack_from(content)
        if number_type not in _NUMBER_TYPES or not step > 0:
            raise ValueError("its header is not valid")
        stored = np.frombuffer(content, _NUMBER_TYPES[number_type], points, _HEADER.size)
        axis, values = start + step * np.arange(points), stored.astype(float)
        signal = _SIGNALS.get(kind, UNKNOWN)
        if not content.startswith(b"ASD"):  # after version 1, counts are stored whatever the kind
            offset = _HEADER.size + stored.nbytes
            has_reference, text_bytes = _REFERENCE_HEADER.unpack_from(content, offset)
            offset += _REFERENCE_HEADER.size + text_bytes
            if has_reference:
                values /= np.frombuffer(content, stored.dtype, points, offset)
                signal = signal if signal == "transmittance" else "reflectance"
            else:
                signal = "counts"
    yield source.spectra(
        axis,
        values,
        "nm",
        signal,
        instrument=instrument_name("ASD", serial) if serial else "",
        meta={"format": "asd"},
    )
