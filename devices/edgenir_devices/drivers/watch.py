"""Any instrument whose program exports files, such as the VIAVI MicroNIR."""

from pathlib import Path

from edgenir_devices.drivers.device import Device
from edgenir_devices.drivers.export_folder import ExportFolder
from edgenir_devices.drivers.settings import stated
from edgenir_devices.errors import InputError
from edgenir_devices.spectra import Spectra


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

    def _connect(self) -> None:
        self._folder.start()

    def scan(self) -> Spectra:
        # Outside the lock, so that another thread can close the device during the wait.
        return self.wait_for_button(self._timeout_s)

    def _poll_button(self) -> Spectra | None:
        return self._folder.next_scan()
