"""Thermo OMNIC SPA files, through spectrochempy-omnic."""

import struct
from collections.abc import Iterator

from edgenir_devices.errors import InputError, needs_extra
from edgenir_devices.readers.source import Source, parsing
from edgenir_devices.readers.words import signal_in, unit_in
from edgenir_devices.signals import UNKNOWN
from edgenir_devices.spectra import Spectra

_BLOCK_COUNT_AT, _DIRECTORY_AT = 294, 304
_ENTRY = struct.Struct("<BxII6x")  # a block's kind, start and size
_HEADER, _VALUES = 2, 3


def read(source: Source, content: bytes) -> Iterator[Spectra]:
    with needs_extra("spa", "Reading a Thermo SPA file"):
        from spectrochempy_omnic import OMNICReader

    with parsing("SPA file"):
        _check_directory(content)
        file = OMNICReader(content, suffix=".spa")  # given bytes, it cannot take them for a URL
        values = file.data.astype(float)
    unit = unit_in(file.x_units or "")
    if not unit and not source.axis_unit:
        raise InputError(f"Its axis is {file.x_title!r}. If that is wrong, give --axis-unit.")
    # "intensity" is the library's word for a kind that it does not know.
    signal = UNKNOWN if file.title == "intensity" else signal_in(f"{file.title} {file.units}")
    yield source.spectra(
        file.x, values, unit, signal, meta={"format": "spa", "title": file.original_name}
    )


def _check_directory(content: bytes) -> None:
    (count,) = struct.unpack_from("<H", content, _BLOCK_COUNT_AT)
    blocks = [_ENTRY.unpack_from(content, _DIRECTORY_AT + at * _ENTRY.size) for at in range(count)]
    # The library reads on to a closing entry, whatever the count.
    while (block := _ENTRY.unpack_from(content, _DIRECTORY_AT + len(blocks) * _ENTRY.size))[0] > 1:
        blocks.append(block)
    if any(start + size > len(content) for _, start, size in blocks):
        raise ValueError("a block ends past the end of the file")
    if sum(kind == _VALUES for kind, _, _ in blocks) > 1:
        raise InputError("This is a group of spectra (SPG). Save each from OMNIC as an SPA file.")
    for kind, start, _ in blocks:
        if kind == _HEADER and struct.unpack_from("<I", content, start + 4)[0] > len(content):
            raise ValueError("it states more points than it has bytes")
