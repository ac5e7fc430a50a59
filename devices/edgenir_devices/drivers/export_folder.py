"""Picks the new, whole scans out of a folder that another program writes to."""

import os
import re
import stat
import time
from collections import Counter, defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgenir_devices.errors import DeviceError, EdgenirError, InputError
from edgenir_devices.readers import NotSpectraError, read_bytes
from edgenir_devices.readers.duplicate_exports import (
    ScanFingerprint,
    family_key,
    log_damaged_duplicate,
    reading_order,
    scan_fingerprints,
    scan_key,
)
from edgenir_devices.readers.streams import UTF16_MARKS
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra

MAX_FILES = 20_000
MAX_FILE_BYTES = 64 * 2**20
_UNFINISHED_FACTOR = 10  # a file that looks unfinished must lie still this many times longer
_LISTING_SHARE = 0.25  # of the time, at most, goes on listing a large folder
_HASHED_BITS = 15  # fine enough for noise to tell two scans apart
# Duplicate tables keep their order, so a row's duplicate is among so many of the oldest or newest.
_SEARCHED_ROWS = 200
_AXIS_HEADING = re.compile(rb"\W*wave ?(length|number)", re.IGNORECASE)
# Values with no wavelengths are a scan that cannot be read. A log has times or words among its own.
_RUN_OF_NUMBERS = re.compile(rb'(?<![\w.])(?:[-+]?\d[\d.]*+(?:[eE][-+]?\d++)?[\s,;|"]++){16}')
_DRAFT_STARTS = (".", "~")
_DRAFT_ENDS = (".tmp", ".temp", ".part", ".partial", ".crdownload", ".bak", "~")


class _Stamp(NamedTuple):
    modified_ns: int
    size: int
    inode: int


@dataclass
class _File:
    stamp: _Stamp
    still_since: float
    is_read: bool = False
    is_overdue: bool = False  # it has settled, and still looks like an unfinished export
    ends_its_lines: bool = False
    last_rows: Counter[int] = field(default_factory=Counter)  # hashes, as last read
    #: Hashes of every row that it has held, so that a rewritten table repeats none.
    rows: Counter[int] = field(default_factory=Counter)
    #: The same rows, in order. Duplicate files share one fingerprint for each scan.
    scans: dict[ScanFingerprint, None] = field(default_factory=dict)


class ExportFolder:
    """Gives each scan that arrives in a folder, once its file has lain still for `settle_s`."""

    def __init__(self, path: Path, pattern: str, settle_s: float, **stated: str | None) -> None:
        parts = Path(pattern).parts
        if not parts or Path(pattern).anchor or any("**" in p and p != "**" for p in parts):
            raise InputError(
                f"pattern matches names in the folder, as *.csv does; not {pattern!r}."
            )
        self._path, self._settle_s, self._stated = path, settle_s, stated
        self._pattern = _in_either_case(pattern)
        self._started = False
        self._unread: list[_File] = []  # at the last listing
        self._files: dict[Path, _File] = {}
        self._families: dict[tuple[Path, str], list[Path]] = defaultdict(list)
        self._usual_points = 0
        self._export_suffixes = {".csv"}  # and those of the files that have held scans
        #: When the newest file that has been read arrived, on the folder's own clock.
        self.read_until_ns = 0
        self._next_listing = 0.0
        self._ready: deque[Spectra | DeviceError] = deque()

    @property
    def is_receiving(self) -> bool:
        """Whether an export has arrived whose scan, or error, is yet to be given."""
        return bool(self._ready) or any(file.is_overdue for file in self._unread)

    @property
    def is_idle(self) -> bool:
        """Whether all that has arrived has been given."""
        return not self._ready and all(file.is_read for file in self._unread)

    def scans_since(self, time_ns: int) -> list[Path]:
        """Return the files with scans that arrived or changed after that time, oldest first."""
        arrivals = {path: _arrival_ns(path) for path, file in self._files.items() if file.rows}
        return sorted((p for p in arrivals if arrivals[p] > time_ns), key=arrivals.__getitem__)

    def start(self) -> None:
        """Check the folder. The first call also takes all that is there as old."""
        self._list_changed()
        if self._started:
            return
        for path, file in self._files.items():
            with suppress(EdgenirError, OSError):
                content = self._content(path)
                self._new_rows(path, self._parse(path, content))
                file.ends_its_lines = not _is_mid_line(content)
            self._mark_read(path)
        self._started = True

    def next_scan(self) -> Spectra | None:
        if not self._ready and (began := time.monotonic()) >= self._next_listing:
            changed = self._list_changed()
            self._next_listing = began + (time.monotonic() - began) / _LISTING_SHARE
            for path in self._settled(changed):
                self._collect(path)
        found = self._ready.popleft() if self._ready else None
        if isinstance(found, DeviceError):
            raise found
        return found

    def _list_changed(self) -> list[Path]:
        """List the folder, and return the files that have changed since they were read."""
        stamps = self._stamps()
        left = {
            file.stamp: file for path, file in self._files.items() if stamps.get(path) != file.stamp
        }
        for path, stamp in stamps.items():
            if path not in self._files:
                self._files[path] = _File(stamp, time.monotonic())
                self._families[_family(path)].append(path)
            file = self._files[path]
            if file.stamp != stamp:
                file.stamp, file.still_since, file.is_read = stamp, time.monotonic(), False
            if not file.is_read and stamp in left:
                # Renamed. The old name keeps its rows too, as the program may use it again.
                file.last_rows = left[stamp].last_rows
                file.rows |= file.last_rows
                file.scans |= left[stamp].scans
        changed = [path for path in stamps if not self._files[path].is_read]
        self._unread = [self._files[path] for path in changed]
        return changed

    def _stamps(self) -> dict[Path, _Stamp]:
        if not self._path.is_dir():
            raise DeviceError(
                "unplugged", f"There is no folder {self._path}. Check its name, and its drive."
            )
        if not os.access(self._path, os.R_OK | os.X_OK):
            raise DeviceError("no-permission", f"You may not read {self._path}. Ask for access.")
        stamps, depth = {}, len(self._path.parts)
        for path in self._path.glob(self._pattern):
            is_hidden = any(name.startswith(_DRAFT_STARTS) for name in path.parts[depth:])
            if is_hidden or path.name.lower().endswith(_DRAFT_ENDS):
                continue
            with suppress(FileNotFoundError):
                if stat.S_ISREG((status := path.stat()).st_mode):
                    stamps[path] = _Stamp(status.st_mtime_ns, status.st_size, status.st_ino)
            if len(stamps) > MAX_FILES:
                raise InputError(f"{self._path} has over {MAX_FILES} files. Move old ones away.")
        return stamps

    def _settled(self, changed: list[Path]) -> list[Path]:
        """Return the files to read now, oldest first. A family waits until all of it is still."""
        families = defaultdict(list)
        for path in sorted(sorted(changed), key=reading_order):
            families[_family(path)].append(path)
        by_age = sorted(
            families.values(), key=lambda family: self._files[family[0]].stamp.modified_ns
        )
        return [
            path
            for family in by_age
            if all(self._still_s(path) >= self._settle_s for path in family)
            for path in family
        ]

    def _collect(self, path: Path) -> None:
        """Queue a file's new scans or its error, unless it may still be being written."""
        file = self._files[path]
        may_grow = self._still_s(path) < _UNFINISHED_FACTOR * self._settle_s
        content = None
        try:
            content = self._content(path)
            blocks = self._parse(path, content)
            status = path.stat()
        except (InputError, OSError) as error:
            has_values = bool(_RUN_OF_NUMBERS.search(content or b""))
            is_empty = content is not None and _has_no_rows(content)
            is_export = (
                bool(file.last_rows)
                or (is_empty and path.suffix.lower() in self._export_suffixes)
                or (content != b"" and not isinstance(error, NotSpectraError))
                or has_values
            )
            if may_grow:
                file.is_overdue = is_export and not self._has_duplicate(path)
                return
            if is_export:
                self._report(path, InputError(f"{path.name} holds no scan.") if is_empty else error)
        else:
            was_written_to = (status.st_mtime_ns, status.st_size) != file.stamp[:2]
            is_short = any(len(block.axis) < self._usual_points for block in blocks)
            if was_written_to or (may_grow and (is_short or _is_mid_line(content))):
                file.is_overdue = not self._has_duplicate(path)
                return
            file.ends_its_lines = not _is_mid_line(content)
            self._ready += (block[row] for block, row in self._new_rows(path, blocks))
        self._mark_read(path)

    def _mark_read(self, path: Path) -> None:
        file = self._files[path]
        file.is_read, file.is_overdue = True, False
        self.read_until_ns = max(self.read_until_ns, _arrival_ns(path))
        if file.rows:
            self._export_suffixes.add(path.suffix.lower())

    def _has_duplicate(self, path: Path) -> bool:
        """Return whether another file has given the scan that this one is named for."""
        return scan_key(path) in map(scan_key, self._only_in_duplicates(path).values())

    def _report(self, path: Path, error: Exception) -> None:
        if self._has_duplicate(path):
            log_damaged_duplicate(error)
        else:
            self._ready.append(DeviceError("bad-file", str(error)))

    def _content(self, path: Path) -> bytes:
        file = self._files[path]
        if file.stamp.size > MAX_FILE_BYTES:
            raise InputError(f"{path.name} is over {MAX_FILE_BYTES >> 20} MB. Start a new file.")
        content = path.read_bytes()
        if content.startswith(UTF16_MARKS):  # so that its line ends can be found as bytes
            content = content.decode("utf-16", "ignore").encode()
        if file.ends_its_lines and _is_mid_line(content):
            return content[: max(content.rfind(b"\n"), content.rfind(b"\r")) + 1]
        return content

    def _parse(self, path: Path, content: bytes) -> list[Spectra]:
        blocks = read_bytes(content, path.name, **self._stated)
        last_fault = blocks[-1].faults.get(len(blocks[-1]) - 1)
        if _is_mid_line(content) and last_fault and last_fault.code == "unreadable":
            blocks[-1] = blocks[-1][:-1]  # the rest of this row is yet to come
        return blocks

    def _new_rows(self, path: Path, blocks: list[Spectra]) -> list[tuple[Spectra, int]]:
        """Return the rows that neither this file nor a duplicate has given before."""
        file, awaited = self._files[path], self._only_in_duplicates(path)
        file.last_rows = Counter()
        new = []
        for block in blocks:
            self._usual_points = len(block.axis)
            scans = zip(_row_hashes(block.values), scan_fingerprints(path, block), strict=True)
            for row, (row_hash, scan) in enumerate(scans):
                file.last_rows[row_hash] += 1
                if file.last_rows[row_hash] <= file.rows[row_hash]:
                    continue
                oldest, newest = iter(awaited), reversed(awaited)
                ends = chain(islice(oldest, _SEARCHED_ROWS), islice(newest, _SEARCHED_ROWS))
                if duplicate := next(filter(scan.is_duplicate_of, ends), None):
                    del awaited[duplicate]
                else:
                    new.append((block, row))
                file.scans[duplicate or scan] = None
        file.rows |= file.last_rows
        return new

    def _only_in_duplicates(self, path: Path) -> dict[ScanFingerprint, Path]:
        """Return the scans that files of like name have given, and that this one has not held."""
        own = self._files[path].scans
        return {
            scan: duplicate
            for duplicate in self._families[_family(path)]
            for scan in self._files[duplicate].scans
            if scan not in own
        }

    def _still_s(self, path: Path) -> float:
        return time.monotonic() - self._files[path].still_since


def _in_either_case(pattern: str) -> str:
    """Make a glob pattern ignore case: Windows programs write .CSV as readily as .csv."""
    letter_outside_brackets = r"[A-Za-z](?![^\[]*\])"
    return re.sub(letter_outside_brackets, lambda hit: f"[{hit[0]}{hit[0].swapcase()}]", pattern)


def _row_hashes(values: Floats) -> list[int]:
    """Hash each row without its last digits, which Excel and pandas change on saving."""
    values = np.nan_to_num(values)
    _, sizes = np.frexp(np.abs(values).max(axis=1, keepdims=True))
    rounded = np.ldexp(values, _HASHED_BITS - sizes).round().astype(np.int32)
    return [hash(row.tobytes()) for row in np.hstack([sizes, rounded])]


def _family(path: Path) -> tuple[Path, str]:
    return path.parent, family_key(path)


def _is_mid_line(content: bytes) -> bool:
    return b"\0" not in content and not content.endswith((b"\n", b"\r"))


def _has_no_rows(content: bytes) -> bool:
    """Return whether a file is empty, or holds only a table's header."""
    lines = content.strip().splitlines()
    return b"\0" not in content and (len(lines) <= 1 or bool(_AXIS_HEADING.match(lines[-1])))


def _arrival_ns(path: Path) -> int:
    """Return when a file arrived: its status time, as a copy keeps its modification time."""
    with suppress(OSError):
        status = path.stat()  # on Windows, the status time is that of the file's creation
        return max(status.st_ctime_ns, status.st_mtime_ns * (os.name == "nt"))
    return 0
