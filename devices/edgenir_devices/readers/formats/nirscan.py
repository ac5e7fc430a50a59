"""The `.dat` files of the NIRscan and InnoSpectra programs."""

from collections.abc import Iterator

from edgenir_devices.nirscan_scan import decode_dat
from edgenir_devices.readers.source import Source
from edgenir_devices.spectra import Spectra


def read(source: Source, content: bytes) -> Iterator[Spectra]:
    scan = decode_dat(content, source.name)
    yield scan.replace(
        axis_unit=source.axis_unit or scan.axis_unit,
        signal=source.signal or scan.signal,
        meta={"file": source.name, "format": "nirscan-dat", **scan.meta},
    )
