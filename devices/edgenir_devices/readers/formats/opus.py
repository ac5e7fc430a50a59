"""Bruker OPUS files, through brukeropus."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from brukeropus import read_opus
from brukeropus.file.parse import parse_directory, parse_header

from edgenir_devices.errors import InputError
from edgenir_devices.readers.source import Source, on_disk, parsing
from edgenir_devices.readers.words import instrument_name
from edgenir_devices.signals import UNKNOWN
from edgenir_devices.spectra import Spectra

# The stored result is read, since OPUS corrects it in ways that the single channels do not show.
_RESULTS = {
    "a": "absorbance",
    "logr": "absorbance",
    "r": "reflectance",
    "t": "transmittance",
    "km": "kubelka-munk",
    "ra": "raman",
    "atr": UNKNOWN,
    "sm": "counts",
}
_UNITS = {"WN": "cm-1", "MI": "um", "NM": "nm"}
_DIRECTORY_ENTRY_BYTES = 12
_DERIVATIVE, _EXTENSION = 4, 5  # places in a block's type


def read(source: Source, content: bytes) -> Iterator[Spectra]:
    with parsing("OPUS file"), on_disk(content) as path:
        _check_whole(content)
        file = read_opus(path)
        block, signal = _result(file)
        if block.dxu not in _UNITS:
            raise InputError(f"Its axis is in {block.dxu!r}. Save it from OPUS in cm-1.")
        values = np.asarray(block.y, dtype=float)
        slack = abs(block.mxy - block.mny)
        if slack and (values.min() < block.mny - slack or values.max() > block.mxy + slack):
            raise ValueError("its values leave the range that it states")
        spectra = source.spectra(
            block.x,
            values,
            _UNITS[block.dxu],
            UNKNOWN if block.block.type[_DERIVATIVE] else signal,
            instrument=instrument_name(file.ins, file.srn),
            meta={"format": "opus", "title": file.snm, "block": block.label},
        )
    yield spectra


def _check_whole(content: bytes) -> None:
    """Refuse a half-copied file, which can parse with an uncorrected block as its result."""
    _, start, capacity, count = parse_header(content)
    blocks = parse_directory(content[start : start + capacity * _DIRECTORY_ENTRY_BYTES])
    if len(blocks) < count or any(start + size > len(content) for _, size, start in blocks):
        raise ValueError("a block ends past the end of the file")
    written = len(content.rstrip(b"\0"))
    if any(start >= written and size for _, size, start in blocks):
        raise ValueError("its last block holds only zeros")


def _result(file: Any) -> tuple[Any, str]:
    """Return the block that OPUS shows, which brukeropus lists first, and its signal."""
    lost = [*file.parse_error_blocks, *file.unmatched_data_blocks]
    for kind, signal in _RESULTS.items():
        if any(block.get_data_key() == kind and not block.type[_EXTENSION] for block in lost):
            raise ValueError("a spectrum's block cannot be read")
        blocks = [
            data for data in file.iter_data() if re.fullmatch(rf"{kind}(_c)?(_\d+)?", data.key)
        ]
        if blocks:
            return min(blocks, key=lambda data: data.block.type[_DERIVATIVE]), signal
        if kind in file.series_keys:
            raise InputError("It holds a 3D series. Extract its spectra in OPUS first.")
    raise InputError("It holds no result spectrum. In OPUS, save absorbance or reflectance.")
