"""A folder of files, in which one scan may have left several."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path, PurePath
from typing import TypeAlias

import numpy as np

from edgenir_devices.errors import InputError
from edgenir_devices.readers.source import NotSpectraError, notify
from edgenir_devices.readers.words import TIMESTAMP
from edgenir_devices.signals import convert_signal, convertible
from edgenir_devices.spectra import Spectra

_ReadFile: TypeAlias = Callable[[Path], Iterator[Spectra]]

_FORM = r"_[ari]$"  # InnoSpectra's absorbance, reflectance and intensity exports
_HOUSEKEEPING = (".", "~$", "thumbs.db", "desktop.ini")


def scan_key(path: str | PurePath) -> str:
    """What the names of one scan's files share.

    OPUS counts scans in the extension, so x.0 and x.1 differ. An ending such as _a marks a twin
    only after a timestamp, since people also letter their samples.
    """
    name = PurePath(path).name.casefold().removesuffix(".gz")
    stem = re.sub(r"\.[a-z]\w*$", "", name).removesuffix(".0")
    return re.sub(f"({TIMESTAMP}){_FORM}", r"\1", stem)


def read_folder(folder: Path, read_file: _ReadFile, damaged: list[InputError]) -> Iterator[Spectra]:
    """Each scan once, by name. What is not spectra is named and left out; `damaged` gets errors."""
    families: dict[str, list[Path]] = defaultdict(list)
    for path in sorted(folder.iterdir()):
        if path.name.lower().startswith(_HOUSEKEEPING):
            continue
        if path.is_file():
            families[re.sub(_FORM, "", scan_key(path))].append(path)
        else:
            notify(f"Left out {path.name}: only the files directly in a folder are read.")
    found = False
    for family in families.values():
        for spectra in _read_family(sorted(family, key=_preference), read_file, damaged):
            found = True
            yield spectra
    if not (found or damaged):
        raise InputError(f"There are no spectra in the folder {folder}.")


def _preference(path: Path) -> tuple[int, bool]:
    """The fullest of a scan's files comes first."""
    form = re.search(_FORM, path.stem.lower())
    return "ari".index(form[0][1]) if form else -1, path.suffix.lower() in (".dat", ".dpt")


def _read_family(
    paths: list[Path], read_file: _ReadFile, damaged: list[InputError]
) -> Iterator[Spectra]:
    scans: dict[Path, Spectra] = {}
    failures: dict[Path, InputError] = {}
    for path in paths:
        try:
            blocks = read_file(path)
            first = next(blocks)
        except InputError as error:
            failures[path] = error
            continue
        if len(first) == 1:
            if any(_same_scan(path, first, *kept) for kept in scans.items()):
                continue
            scans[path] = first
        try:
            yield from chain([first], blocks)
        except InputError as error:
            damaged.append(error)
    for path, failure in failures.items():
        if isinstance(failure, NotSpectraError):
            notify(f"Left out {path.name}: it holds no spectra that edgenir can find.")
        elif scan_key(path) in map(scan_key, scans):
            notify(f"Left out a twin of a file that was read. {failure}")
        else:
            damaged.append(failure)


def _same_scan(path: Path, scan: Spectra, other_path: Path, other: Spectra) -> bool:
    """Like names alone prove nothing."""
    if scan.axis.shape != other.axis.shape or not np.allclose(scan.axis, other.axis, rtol=1e-4):
        return False
    key = scan_key(path)
    vendor_named = re.search(TIMESTAMP, key) or ".dat" in (path.suffix, other_path.suffix)
    if vendor_named and key == scan_key(other_path):
        return True
    if scan.meta.get("format") == "nirscan" and "time" in scan.meta:
        return bool(scan.meta["time"] == other.meta.get("time"))
    values = scan.values
    if convertible(scan.signal, other.signal):
        values = convert_signal(values, scan.signal, other.signal)
    return np.allclose(values, other.values, rtol=1e-5, atol=2e-5, equal_nan=True)
