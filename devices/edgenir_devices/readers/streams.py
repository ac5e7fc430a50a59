"""Reading an open file: unpacks it, hands it to its format's reader, and names it in errors."""

import io
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from edgenir_devices.errors import InputError, MissingExtraError
from edgenir_devices.readers.formats import WORKBOOK_MARKS, find_format, has_spectral_suffix
from edgenir_devices.readers.source import COPY_AGAIN, NotSpectraError, Source, parsing
from edgenir_devices.readers.tables.alignment import align_header
from edgenir_devices.readers.tables.grid import Grid
from edgenir_devices.readers.tables.layout import find_layout
from edgenir_devices.readers.tables.table import Columns, named_columns, read_spectra
from edgenir_devices.readers.text import decode_stream
from edgenir_devices.readers.words import TIMESTAMP
from edgenir_devices.spectra import Spectra

MAX_FILE_BYTES = 256 * 2**20  # of a file that is held in memory; text tables are streamed
MAX_UNPACKED_BYTES = 4 * 2**30
PEEKED_BYTES = 65_536
UTF16_MARKS = (BOM_UTF16_LE, BOM_UTF16_BE)

_GZIP = b"\x1f\x8b"
# A file named like this was meant to hold spectra, so a folder does not pass over it.
_SPECTRAL_NAME = rf"(\.(dpt|sam|spectrum)|{TIMESTAMP}(_[ari])?\.csv)$"
_DOCUMENT_NAME = r"\.(html?|md|json|xml|pdf|docx?|pptx?|log|py|enir|keras)$"
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


def read_stream(source: Source, stream: "io.BufferedReader[Any]") -> Iterator[Spectra]:
    with _named_in_errors(source.name), _unpacked(stream) as content:
        if known := find_format(source.name, content.peek(PEEKED_BYTES)):
            yield from known.read(source, _read_all(content))
        else:
            grid = _text_grid(source, content)
            yield from read_spectra(grid, find_layout(grid))


def read_stream_columns(
    source: Source, stream: "io.BufferedReader[Any]", rank: Callable[[Columns], float] | None = None
) -> Columns:
    """Read a plain table. Of a workbook's sheets, it is the first that `rank` puts highest."""
    with _named_in_errors(source.name), _unpacked(stream) as content:
        if not content.peek(PEEKED_BYTES).startswith(WORKBOOK_MARKS):
            return named_columns(_text_grid(source, content))
        from edgenir_devices.readers import excel

        return excel.read_columns(source, _read_all(content), rank)


def _text_grid(source: Source, content: "io.BufferedReader[Any]") -> Grid:
    if not content.peek(1):
        raise InputError(f"The file is empty. {COPY_AGAIN}")
    if not source.encoding and _is_binary(content.peek(1024)[:1024]):
        if source.name.lower().endswith(_TABLE_SUFFIXES):
            raise InputError(
                "It is damaged, or in another encoding. Save it as CSV UTF-8, or give --encoding."
            )
        raise NotSpectraError(
            "This is not a format that edgenir reads. Export it as CSV, JCAMP-DX or SPC."
        )
    grid = Grid(source, decode_stream(content, source.encoding))
    align_header(grid)
    return grid


def _is_binary(start: bytes) -> bool:
    """Return whether a file is not text. Some instruments pad a line of text with NULs."""
    if start.startswith(UTF16_MARKS):
        return start[2:4] == b"\0\0"
    return b"\0" in start[:4] or (b"\0" in start and bool(re.search(rb"[\1-\10\16-\31]", start)))


def _read_all(stream: "io.BufferedReader[Any]") -> bytes:
    chunks: list[bytes] = []
    while chunk := stream.read(2**20):
        chunks.append(chunk)
        if len(chunks) * 2**20 > MAX_FILE_BYTES:
            raise InputError(
                f"It is over the limit of {MAX_FILE_BYTES >> 20} MB. Export it as CSV."
            )
    return b"".join(chunks)


@contextmanager
def _named_in_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MissingExtraError) as error:
        foreign = isinstance(error, NotSpectraError) or re.search(_DOCUMENT_NAME, name.lower())
        meant = has_spectral_suffix(name) or re.search(_SPECTRAL_NAME, name.lower())
        kind = NotSpectraError if foreign and not meant else InputError
        raise kind(
            str(error) if str(error).startswith(f"{name} ") else f"{name}: {error}"
        ) from error


@contextmanager
def _unpacked(stream: "io.BufferedReader[Any]") -> Iterator["io.BufferedReader[Any]"]:
    with stream:
        if not stream.peek(2).startswith(_GZIP):
            yield stream
            return
        with io.BufferedReader(_Gunzip(stream), PEEKED_BYTES) as unpacked:
            yield unpacked


class _Gunzip(io.RawIOBase):
    def __init__(self, packed: "io.BufferedReader[Any]") -> None:
        from gzip import GzipFile

        self._file = GzipFile(fileobj=packed)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with parsing("gzip file"):
            count = self._file.readinto(buffer)
        if self._file.tell() > MAX_UNPACKED_BYTES:
            raise InputError(f"It unpacks to over {MAX_UNPACKED_BYTES >> 30} GB. Unpack it first.")
        return count
