"""Spectral Evolution `.sed` files."""

from collections.abc import Iterator

from edgenir_devices.errors import InputError
from edgenir_devices.readers.formats.channels import channels, header_value, split_at
from edgenir_devices.readers.source import Source, parsing
from edgenir_devices.readers.text import decode
from edgenir_devices.signals import UNKNOWN
from edgenir_devices.spectra import Spectra

# The first of these columns that a file has is its spectrum.
_SIGNALS = {
    "reflect. %": "reflectance-percent",
    "reflect. [1.0]": "reflectance",
    "tgt./ref. %": "reflectance-percent",
    "tgt./ref.": "reflectance",
    "-log reflect.": "absorbance",
    "norm. dn (target)": "counts",
    "raw counts (target)": "counts",
    "rad. (target)": UNKNOWN,
    "irrad. (target)": UNKNOWN,
}


def read(source: Source, content: bytes) -> Iterator[Spectra]:
    with parsing("Spectral Evolution file"):
        header, (heading, *lines) = split_at(decode(content, source.encoding), "Data:")
        names = [name.strip() for name in heading.lower().split("\t")]
        columns = dict(zip(names, channels(lines, len(names)), strict=True))
        axis = columns["wvl"]
        if (stated := header_value(header, "Channels")) and int(stated) != len(axis):
            raise ValueError(f"it states {stated} channels, and holds {len(axis)}")
    name = next((name for name in _SIGNALS if name in columns), None)
    if name is None:
        raise InputError(
            f"None of its columns ({', '.join(names)[:200]}) is the target's reflectance or "
            "counts. Save it from DARWin with reflectance."
        )
    yield source.spectra(
        axis,
        columns[name],
        "nm",
        _SIGNALS[name],
        instrument=header_value(header, "Instrument").partition(" [")[0],
        meta={"format": "spectral-evolution", "title": header_value(header, "Comment")},
    )
