"""Spectra Vista (SVC) `.sig` files."""

from collections.abc import Iterator

from edgenir_devices.readers.formats.channels import channels, header_value, split_at
from edgenir_devices.readers.source import Source, parsing
from edgenir_devices.readers.text import decode
from edgenir_devices.spectra import Spectra


def read(source: Source, content: bytes) -> Iterator[Spectra]:
    with parsing("SVC file"):
        header, lines = split_at(decode(content, source.encoding), "data=")
        axis, _reference, _target, reflectance = channels(lines, 4)
    yield source.spectra(
        axis,
        reflectance,
        "nm",
        "reflectance-percent",
        instrument=header_value(header, "instrument"),
        meta={"format": "svc", "title": header_value(header, "comm")},
    )
