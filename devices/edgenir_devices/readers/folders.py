"""A folder of files, in which one scan may have left several."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import TypeAlias

from edgenir_devices.errors import InputError
from edgenir_devices.readers.duplicate_exports import (
    ScanFingerprint,
    family_key,
    log_damaged_duplicate,
    reading_order,
    scan_fingerprints,
    scan_key,
)
from edgenir_devices.readers.notes import log
from edgenir_devices.readers.source import NotSpectraError
from edgenir_devices.spectra import Spectra

_ReadFile: TypeAlias = Callable[[Path], Iterator[Spectra]]

_HOUSEKEEPING = (".", "~$", "thumbs.db", "desktop.ini")


def read_folder(folder: Path, read_file: _ReadFile, damaged: list[InputError]) -> Iterator[Spectra]:
    """Yield each scan once, in order of name, and add damaged files' errors to `damaged`."""
    families: dict[str, list[Path]] = defaultdict(list)
    for path in sorted(folder.iterdir()):
        if path.name.lower().startswith(_HOUSEKEEPING):
            continue
        if path.is_file():
            families[family_key(path)].append(path)
        else:
            log.warning("Left out %s: only the files directly in a folder are read.", path.name)
    found = False
    for family in families.values():
        for spectra in _read_family(sorted(family, key=reading_order), read_file, damaged):
            found = True
            yield spectra
    if not (found or damaged):
        raise InputError(f"There are no spectra in the folder {folder}.")


def _read_family(
    paths: list[Path], read_file: _ReadFile, damaged: list[InputError]
) -> Iterator[Spectra]:
    scans: dict[Path, ScanFingerprint] = {}
    failures: dict[Path, InputError] = {}
    for path in paths:
        try:
            blocks = read_file(path)
            first = next(blocks)
        except InputError as error:
            failures[path] = error
            continue
        if len(first) == 1 and len(paths) > 1:
            (scan,) = scan_fingerprints(path, first)
            if any(map(scan.is_duplicate_of, scans.values())):
                continue
            scans[path] = scan
        try:
            yield from chain([first], blocks)
        except InputError as error:
            damaged.append(error)
    for path, failure in failures.items():
        if isinstance(failure, NotSpectraError):
            log.warning("Left out %s: it holds no spectra that edgenir can find.", path.name)
        elif scan_key(path) in map(scan_key, scans):
            log_damaged_duplicate(failure)
        else:
            damaged.append(failure)
