"""Reading by path: files and folders, in blocks or all at once."""

import io
from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from edgenir_devices.errors import InputError
from edgenir_devices.readers.combine import combine
from edgenir_devices.readers.folders import read_folder
from edgenir_devices.readers.options import AnyPath, ReadOptions, check_options
from edgenir_devices.readers.source import Source
from edgenir_devices.readers.streams import PEEKED_BYTES, read_stream, read_stream_columns
from edgenir_devices.readers.tables.table import Columns
from edgenir_devices.spectra import Spectra


def iter_spectra(
    paths: AnyPath | Iterable[AnyPath], **options: Unpack[ReadOptions]
) -> Iterator[Spectra]:
    """Yield the spectra of files and folders, in order. A big text table comes in small blocks.

    The options are those of `read`. A file that cannot be read raises InputError, once the spectra
    of the others have been given.
    """
    options = check_options(options)

    def read_file(path: Path) -> Iterator[Spectra]:
        name = path.name.encode(errors="backslashreplace").decode()  # so that it can be printed
        return read_stream(Source(name, **options), _open(path))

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


def read(paths: AnyPath | Iterable[AnyPath], **options: Unpack[ReadOptions]) -> Spectra:
    """Read files and folders as one Spectra, on the first file's axis, over the range they share.

    Each option says what a file does not, and overrides what it says.

    Parameters
    ----------
    paths : path or iterable of paths
        Files in any format that edgenir reads, or folders of them.
    axis_unit : {"nm", "cm-1"}, optional
    signal : str, optional
        What the values are, such as "absorbance" or "reflectance".
    layout : {"rows", "columns", "long"}, optional
        Whether a table has a spectrum in each row, one in each column, or a point in each row.
    delimiter : str, optional
        What separates a text table's cells, such as ";", "tab" or "space".
    decimal : {".", ","}, optional
        The decimal mark. The other mark then groups thousands.
    encoding : str, optional
        For text that is not UTF-8, UTF-16 or Windows-1252.
    sheet : str or int, optional
        A workbook's sheet, by its name or its number from 1.
    axis : array, str or path, optional
        The wavelengths of a table that only numbers its channels: the points, a file that lists
        them, or "FIRST:LAST" or "FIRST:LAST:STEP" for even steps.

    Raises
    ------
    InputError
        If a file is damaged, or could be read in two ways. The message names the cause.
    """
    return combine(list(iter_spectra(paths, **options)))


def read_bytes(content: bytes, name: str, **options: Unpack[ReadOptions]) -> list[Spectra]:
    """Read the spectra in a file's content. `name` names samples, and the file in messages."""
    stream = io.BufferedReader(io.BytesIO(content), PEEKED_BYTES)
    return list(read_stream(Source(name, **check_options(options)), stream))


def read_columns(
    path: AnyPath, rank: Callable[[Columns], float] | None = None, **options: Unpack[ReadOptions]
) -> Columns:
    """Read a plain CSV or Excel table, as text by column. `to_floats` gives a column's numbers.

    Of `read`'s options, `delimiter`, `decimal`, `encoding` and `sheet` apply. Without `sheet`, a
    workbook gives its first table with numbers in it, of those that `rank` scores highest.
    """
    source = Source(Path(path).name, **check_options(options))
    return read_stream_columns(source, _open(Path(path)), rank)


def _open(path: Path) -> "io.BufferedReader[Any]":
    try:
        return io.BufferedReader(io.FileIO(path), PEEKED_BYTES)
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from error
