"""Reading by path: files and folders, in blocks or all at once."""

import io
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from edgenir_devices.errors import InputError
from edgenir_devices.readers.combine import combine
from edgenir_devices.readers.folders import read_folder
from edgenir_devices.readers.source import Source
from edgenir_devices.readers.streams import PEEKED_BYTES, read_stream, read_stream_columns
from edgenir_devices.spectra import Spectra

AnyPath: TypeAlias = str | PathLike[str]


def iter_spectra(
    paths: AnyPath | Iterable[AnyPath], *, axis_unit: str | None = None, signal: str | None = None
) -> Iterator[Spectra]:
    """The spectra of files and folders, in order. A big text table comes in small blocks.

    `axis_unit` and `signal` say what a file does not, and override what it says. A file that cannot
    be read is an error, which is raised once the others have been given.
    """

    def read_file(path: Path) -> Iterator[Spectra]:
        name = path.name.encode(errors="backslashreplace").decode()  # so that it can be printed
        return read_stream(Source(name, axis_unit, signal), _open(path))

    failures: list[InputError] = []
    for path in map(Path, [paths] if isinstance(paths, str | PathLike) else paths):
        try:
            yield from read_folder(path, read_file, failures) if path.is_dir() else read_file(path)
        except InputError as error:
            failures.append(error)
    if len(failures) > 1:
        raise InputError(
            "\n".join([f"{len(failures)} files could not be read.", *map(str, failures)])
        )
    if failures:
        raise failures[0]


def read(
    paths: AnyPath | Iterable[AnyPath], *, axis_unit: str | None = None, signal: str | None = None
) -> Spectra:
    """All the spectra as one, on the first one's axis, over the range that they share."""
    return combine(list(iter_spectra(paths, axis_unit=axis_unit, signal=signal)))


def read_bytes(
    content: bytes, name: str, *, axis_unit: str | None = None, signal: str | None = None
) -> list[Spectra]:
    """The spectra in a file's content. `name` names samples, and the file in messages."""
    stream = io.BufferedReader(io.BytesIO(content), PEEKED_BYTES)
    return list(read_stream(Source(name, axis_unit, signal), stream))


def read_columns(path: AnyPath) -> dict[str, list[str]]:
    """A plain CSV or Excel table, as text by column. `to_floats` gives a column's numbers."""
    return read_stream_columns(Path(path).name, _open(Path(path)))


def _open(path: Path) -> "io.BufferedReader[Any]":
    try:
        return io.BufferedReader(io.FileIO(path), PEEKED_BYTES)
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from error
