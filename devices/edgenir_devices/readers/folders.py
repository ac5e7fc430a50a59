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
    fullest_first,
    mention_damaged_twin,
    scan_key,
    sketches,
)
from edgenir_devices.readers.source import NotSpectraError, log
from edgenir_devices.spectra import Spectra

_ReadFile: TypeAlias = Callable[[Path], Iterator[Spectra]]

_HOUSEKEEPING = (".", "~$", "thumbs.db", "desktop.ini")


def read_folder(folder: Path, read_file: _ReadFile, damaged: list[InputError]) -> Iterator[Spectra]:
    """Each scan once, by name. What is not spectra is named and left out; `damaged` gets errors."""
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
        for spectra in _read_family(sorted(family, key=fullest_first), read_file, damaged):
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
            (scan,) = sketches(path, first)
            if any(map(scan.is_twin_of, scans.values())):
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
            mention_damaged_twin(failure)
        else:
            damaged.append(failure)
