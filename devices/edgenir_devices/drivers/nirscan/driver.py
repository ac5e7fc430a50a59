"""The NIRscan over USB."""

import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from threading import Event, Thread
from typing import Any

from edgenir_devices.drivers.deadline import Deadline
from edgenir_devices.drivers.device import Attached
from edgenir_devices.drivers.nirscan.base import NAME, NirScanBase
from edgenir_devices.drivers.nirscan.protocol import (
    FACTORY_REFERENCE,
    LATEST_SCAN,
    Command,
    Link,
    anonymise,
)
from edgenir_devices.drivers.nirscan.transports import TRANSPORTS, Transport, find_transports
from edgenir_devices.drivers.references import REFERENCE_DRIFT_C, REFERENCE_MINUTES, ReferenceBook
from edgenir_devices.drivers.settings import check_choice
from edgenir_devices.drivers.transcript import Call
from edgenir_devices.drivers.usb_access import open_matching, probe
from edgenir_devices.errors import DeviceError, InputError
from edgenir_devices.nirscan_scan.blob import scan_counter
from edgenir_devices.nirscan_scan.scan import instrument_name, text_field

KEEP_AWAKE_S = 60.0  # it switches itself off after five minutes without a request


class NirScan(NirScanBase):
    """A NIRscan on USB. The address is a serial number, and `backend` is pyusb's."""

    has_transcript = True

    def __init__(
        self,
        address: str = "",
        *,
        reference: str = "fresh",
        configuration: int | None = None,
        repeats: int | None = None,
        transport: str = "auto",
        timeout_s: float = 20,
        reference_minutes: float = REFERENCE_MINUTES,
        reference_drift_c: float = REFERENCE_DRIFT_C,
        backend: Any = None,
    ) -> None:
        references = ReferenceBook(reference_minutes, reference_drift_c)
        super().__init__(address, reference, configuration, timeout_s, references)
        check_choice("transport", transport, TRANSPORTS)
        if repeats is not None and not 1 <= repeats <= 0xFFFF:
            raise InputError(f"repeats is from 1 to {0xFFFF}, not {repeats}.")
        self._repeats = repeats
        self._find = partial(find_transports, transport, backend)
        self._transport: Transport | None = None
        self._released = Event()

    @classmethod
    def attached(cls, backend: Any = None) -> list[Attached]:
        device = cls(backend=backend, timeout_s=5)
        return probe("nirscan", NAME, device._find(), device._open, device._disconnect)

    def anonymise(self, calls: list[Call]) -> dict[str, Any]:
        anonymise(calls)
        return {**self._replay_options, "repeats": self._repeats}

    def _connect(self) -> None:
        open_matching(self.traffic.find(self._find), self.address, NAME, self._open)
        self._prepare()
        self._counter = self._latest_counter()

    def _open(self, open_transport: Callable[[], Transport]) -> str:
        self._disconnect()
        self._transport = self.traffic.open(lambda: self._kept_awake(open_transport()))
        self._link = Link(self._transport, self._timeout_s)
        self._link.drain()
        version = self._link.ask_number(Command.VERSIONS)
        self._firmware = f"{version >> 16}.{version >> 8 & 0xFF}.{version & 0xFF}"
        serial = text_field(self._link.ask(Command.SERIAL_NUMBER)[:8])
        self.instrument = instrument_name(serial)
        return serial

    def _kept_awake(self, transport: Transport) -> Transport:
        """Ask for its status now and then. Forbidding sleep would flatten an unplugged battery."""
        link, released = Link(transport, self._timeout_s), Event()

        def keep_awake() -> None:
            while not released.wait(KEEP_AWAKE_S):
                with self._lock, suppress(DeviceError):
                    if self._connected and not released.is_set():
                        link.ask(Command.STATUS)

        self._released = released
        Thread(target=keep_awake, daemon=True).start()
        return transport

    def _disconnect(self) -> None:
        self._released.set()
        transport, self._transport = self._transport, None
        if transport:
            transport.close()

    def _status(self) -> int:
        return self._link.ask_number(Command.STATUS)

    def _errors(self) -> int:
        return self._link.ask_number(Command.ERRORS)

    def _clear_errors(self) -> None:
        self._link.ask(Command.CLEAR_ERRORS)

    def _battery(self) -> dict[str, Any]:
        try:
            return {"battery_v": self._link.ask_number(Command.BATTERY) / 100}
        except DeviceError as error:
            if error.code != "refused":
                raise
            return {}

    def _configurations(self) -> tuple[Sequence[int], int]:
        count = self._link.ask_number(Command.CONFIGURATION_COUNT, "B")
        return range(count), self._link.ask_number(Command.ACTIVE_CONFIGURATION, "B")

    def _read_configuration(self, key: int) -> bytes:
        return self._link.ask(Command.CONFIGURATION, bytes([key]))[4:]

    def _select_configuration(self, key: int) -> None:
        self._link.ask(Command.SELECT_CONFIGURATION, bytes([key]))
        if self._repeats:
            self._link.ask(Command.SET_REPEATS, struct.pack("<H", self._repeats))

    def _run_scan(self) -> None:
        expected_s = self._link.ask_number(Command.SCAN_TIME) / 1000
        patience_s = round(3 * expected_s, 1) + min(self._timeout_s, 2)
        self._wait_until_idle(Deadline(NAME, patience_s))
        self._counter = self._latest_counter()
        self._clear_errors()
        self._link.ask(Command.START_SCAN, b"\0")
        deadline = Deadline(NAME, patience_s)
        deadline.pause(expected_s / 2)  # the scanning flag rises some time after the start
        self._wait_until_idle(deadline)

    def _read_new_scan(self) -> bytes | None:
        blob = self._link.read_file(LATEST_SCAN)
        previous, self._counter = self._counter, scan_counter(blob)
        return None if self._counter == previous else blob

    def _read_factory_reference(self) -> bytes:
        return self._link.read_file(FACTORY_REFERENCE)

    def _latest_counter(self) -> bytes | None:
        return scan_counter(self._link.read_file(LATEST_SCAN, max_bytes=512))
