"""Ocean Jaz files, whose columns are headed W, D, R, S and P."""

from collections.abc import Iterator

from edgenir_devices.errors import InputError
from edgenir_devices.readers.formats.channels import channels, header_value, split_at
from edgenir_devices.readers.source import Source, parsing
from edgenir_devices.readers.text import decode
from edgenir_devices.signals import UNKNOWN
from edgenir_devices.spectra import Spectra

_SIGNALS = {"P": UNKNOWN, "S": "counts"}  # the processed spectrum, or else the sample's channel


def read(source: Source, content: bytes) -> Iterator[Spectra]:
    with parsing("Jaz file"):
        text = decode(content, source.encoding)
        header, (heading, *lines) = split_at(text, ">>>>>Begin (?:Processed )?Spectral Data<<<<<")
        end = next((at for at, line in enumerate(lines) if line.startswith(">>>>>End")), None)
        if end is None:
            raise ValueError("its closing line is missing")
        names = heading.upper().split()
        columns = dict(zip(names, channels(lines[:end], len(names)), strict=True))
        axis = columns["W"]
    name = next((name for name in _SIGNALS if name in columns), None)
    if name is None:
        raise InputError("It holds only a dark or reference spectrum. Save the processed one.")
    yield source.spectra(
        axis,
        columns[name],
        "nm",
        _SIGNALS[name],
        instrument=header_value(header, "Spectrometers"),
        meta={"format": "jaz"},
    )
