"""The registry of file formats. A format's module is imported only when a file needs it.

A format is recognised by a file's first bytes. A file that none recognises is a text table.
"""

import re
import struct
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import NamedTuple

from edgenir_devices.errors import InputError
from edgenir_devices.readers.cuts import check_written
from edgenir_devices.readers.source import Source
from edgenir_devices.spectra import Spectra

WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class Format(NamedTuple):
    """A format that edgenir reads.

    `module`, in `edgenir_devices.readers`, has `read(source, content)`, which yields Spectra.
    `recognizes` is given a file's first bytes. A file with one of the `suffixes` was meant to hold
    spectra, so a folder reports it when it cannot be read.
    """

    module: str
    suffixes: str
    recognizes: Callable[[bytes], bool]

    def read(self, source: Source, content: bytes) -> Iterator[Spectra]:
        module = import_module(f"edgenir_devices.readers.{self.module}")
        for spectra in module.read(source, content):
            check_written(content, spectra)
            yield spectra


class UnreadFormat(NamedTuple):
    """A format that edgenir can only name: by its first bytes, or by a binary file's suffix."""

    name: str
    suffixes: str
    mark: bytes | None = None


def _starts_with(*marks: bytes) -> Callable[[bytes], bool]:
    return lambda start: start.startswith(marks)


def _has_text(word: bytes, pattern: bytes) -> Callable[[bytes], bool]:
    """Match text in UTF-8 or UTF-16. The `word` spares most files the slower `pattern`."""

    def recognizes(start: bytes) -> bool:
        if word[:1] not in start:  # the quickest search
            return False
        text = start.replace(b"\0", b"")
        return word in text and re.search(pattern, text) is not None

    return recognizes


def _is_asd(start: bytes) -> bool:
    return b"\0" in start[:200] and re.match(rb"ASD|as[2-8]", start) is not None


def _is_foss(start: bytes) -> bool:
    """Recognise a Foss file. It has no signature, but its segments add up to its points."""
    if not start.startswith((b"\1\0", b"\2\0")) or len(start) < 202:
        return False
    points, segments, *sizes = struct.unpack_from("<6xH152x21H", start)
    return bool(0 < points == sum(sizes[:segments]))


def _is_spa(start: bytes) -> bool:
    return start.startswith(b"Spectral Data File") and b"\0" in start


def _is_nirscan(start: bytes) -> bool:
    if b"\0" not in start:
        return False
    from edgenir_devices.nirscan_scan import is_dat

    return is_dat(start)


def _is_spc(start: bytes) -> bool:
    return start[1:2] in (b"K", b"L", b"M") and b"\0" in start[:32]


_is_jcamp = _has_text(b"##", rb"(?im)(^|[\r\xbf\xfe])\s{0,9}##(jcamp|xydata|xypoints)")
_is_jaz = _has_text(b">>>>>Begin", rb"Data<<<<<\s{1,9}W(\t[DRSP]){1,4}\s")
_is_sed = _has_text(b"Wvl", rb"Data:\s{1,9}(Chan.#\t)?Wvl ?\t")
_is_sig = _has_text(b"Vista", rb"(?s)\A.{0,9}/\*{3}\W{1,2}Spectra\W{1,2}Vista")
# R compresses with gzip, which is already undone, or with bzip2 or xz.
_R_MARKS = (b"RDX2\n", b"RDX3\n", b"RDA2\n", b"RDA3\n", b"X\n\0\0\0", b"BZh91AY&SY", b"\xfd7zXZ\0")

# The first match wins, so the formats with the weakest marks come last.
FORMATS = (
    Format("excel", "", _starts_with(*WORKBOOK_MARKS)),
    Format("formats.opus", "", _starts_with(b"\n\n\xfe\xfe")),
    Format("formats.spa", ".spa .spg", _is_spa),
    Format("formats.matlab", "", _starts_with(b"MATLAB 5.0 MAT", b"MATLAB 7.3 MAT")),
    Format("formats.r_data", "", _starts_with(*_R_MARKS)),
    Format("formats.asd", ".asd", _is_asd),
    Format("formats.foss", ".nir .cal", _is_foss),
    Format("formats.jaz", ".jaz", _is_jaz),
    Format("formats.spectral_evolution", ".sed", _is_sed),
    Format("formats.svc", ".sig", _is_sig),
    Format("formats.nirscan", ".dat", _is_nirscan),
    Format("formats.spc", ".spc", _is_spc),
    Format("formats.jcamp", ".dx .jdx .jcm", _is_jcamp),
)

UNREAD_FORMATS = (
    UnreadFormat("a Büchi NIRCal project", "", b"NIRCAL Project File"),
    UnreadFormat("a PerkinElmer file", ".sp .fsm", b"PEPE"),
    UnreadFormat("a VIAVI MicroNIR .sam file", ".sam", b"\x04MNIR"),
    UnreadFormat("a JASCO file", ".jws", b"L~S "),
    UnreadFormat("an Avantes AvaSoft file", ".abs .trm .roh .abs8 .trm8 .rfl8 .raw8 .irr8"),
    UnreadFormat("an Ocean .ProcSpec file", ".procspec"),
    UnreadFormat("an Unscrambler project", ".unsb .00d"),
    UnreadFormat("a Foss or Metrohm NSAS file", ".da"),
    UnreadFormat("an Agilent Cary file", ".bsw .dsw"),
    UnreadFormat("an ENVI spectral library", ".sli"),
    UnreadFormat("a MATLAB version 4 file, or a damaged one", ".mat"),
    UnreadFormat("a NumPy file", ".npy .npz", b"\x93NUMPY"),
    UnreadFormat("a Parquet table", ".parquet"),
)


def find_format(name: str, start: bytes) -> Format | None:
    """Return the format of the file that begins with `start`, or None if it may be text.

    Raises InputError, with the format's name, for one that edgenir knows and does not read.
    """
    found = next((known for known in FORMATS if known.recognizes(start)), None)
    # Several makers keep their data in the containers that Excel uses.
    by_suffix = b"\0" in start[:1024] and (not found or start.startswith(WORKBOOK_MARKS))
    for unread in UNREAD_FORMATS:
        if (unread.mark and unread.mark in start[: len(unread.mark) + 4] and b"\0" in start) or (
            by_suffix and _suffix(name) in unread.suffixes.split()
        ):
            raise InputError(
                f"This is {unread.name}, which edgenir does not read. "
                "Export it as JCAMP-DX or CSV from the program that wrote it."
            )
    return found


def has_spectral_suffix(name: str) -> bool:
    """Return whether a file's suffix is that of spectra. OPUS and ASD number their files."""
    suffix = _suffix(name)
    return suffix[1:].isdigit() or any(suffix in known.suffixes.split() for known in FORMATS)


def _suffix(name: str) -> str:
    _, dot, ending = name.lower().rpartition(".")
    return dot + ending
