"""Spectra from files, recognised by their content."""

from edgenir_devices.readers.cells import find_column, to_floats
from edgenir_devices.readers.duplicate_exports import scan_key
from edgenir_devices.readers.files import iter_spectra, read, read_bytes, read_columns
from edgenir_devices.readers.references import join_references
from edgenir_devices.readers.source import NotSpectraError

__all__ = [
    "NotSpectraError",
    "find_column",
    "iter_spectra",
    "join_references",
    "read",
    "read_bytes",
    "read_columns",
    "scan_key",
    "to_floats",
]
