"""Any instrument whose program exports files, such as the VIAVI MicroNIR."""

import hashlib
import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from edgenir_devices.drivers.device import Device
from edgenir_devices.drivers.export_folder import ExportFolder
from edgenir_devices.drivers.settings import stated
from edgenir_devices.errors import InputError
from edgenir_devices.spectra import Reason, Spectra
from edgenir_devices.storage import load_json, save_json

_MAX_NAMES = 5

_log = logging.getLogger(__name__)


class _Progress(NamedTuple):
    """How far a folder had been read when edgenir last watched it."""

    read_until_ns: int


class Watch(Device):
    """Gives each scan that reaches the folder after the first connection, once and in order."""

    waits_for_operator = has_button = True
    _how_to_start = "Check that the instrument's program exports to the watched folder."

    def __init__(
        self,
        address: str = "",
        *,
        pattern: str = "*",
        settle_s: float = 0.5,
        timeout_s: float = 600,
        axis_unit: str | None = None,
        signal: str | None = None,
    ) -> None:
        super().__init__(address)
        if not address:
            raise InputError("Name the folder that the instrument exports to: watch:FOLDER.")
        folder = Path(address).expanduser()
        self.source = f"watch:{folder.resolve()}" + (
            "" if pattern == "*" else f"?pattern={pattern}"
        )
        self._folder = ExportFolder(folder, pattern, settle_s, **stated(axis_unit, signal))
        self._timeout_s = timeout_s
        self._progress: _Progress | None = None
        self._progress_name = f"watch/{hashlib.sha256(os.fsencode(self.source)).hexdigest()[:16]}"
        #: Names the files that arrived while edgenir was stopped. Their scans are not given.
        self.missed: Reason | None = None

    @property
    def is_receiving(self) -> bool:
        """Whether an export has arrived whose scan, or error, is yet to be given."""
        return self._folder.is_receiving

    def _connect(self) -> None:
        self._folder.start()
        if self._progress is None:
            earlier = load_json(self._progress_name, _Progress)
            if earlier and (paths := self._folder.scans_since(earlier.read_until_ns)):
                self.missed = _missed(paths)
                _log.warning("%s", self.missed.text)
            self._save_progress()

    def _disconnect(self) -> None:
        if self._progress:
            self._save_progress()

    def scan(self) -> Spectra:
        # Outside the lock, so that another thread can close the device during the wait.
        return self.wait_for_button(self._timeout_s)

    def _poll_button(self) -> Spectra | None:
        self._save_progress()  # of earlier polls, whose scans have been dealt with by now
        return self._folder.next_scan()

    def _save_progress(self) -> None:
        progress = _Progress(self._folder.read_until_ns)
        if progress != self._progress and self._folder.is_idle:
            self._progress = progress
            with suppress(InputError, OSError):  # at worst, an answered file is named next time
                save_json(self._progress_name, progress)


def _missed(paths: list[Path]) -> Reason:
    names = ", ".join(repr(path.name) for path in paths[:_MAX_NAMES])
    if len(paths) > _MAX_NAMES:
        names += f" and {len(paths) - _MAX_NAMES} more"
    text = f"Exported while edgenir was stopped, and not answered: {names}. Scan again."
    return Reason("missed-exports", text)
