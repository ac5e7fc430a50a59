"""Taking scans: configuration, failed scans, the button and the white reference."""

import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from edgenir_devices.drivers import faults
from edgenir_devices.drivers.deadline import Deadline
from edgenir_devices.drivers.device import Attached, Device
from edgenir_devices.drivers.nirscan.protocol import (
    FACTORY_REFERENCE,
    LATEST_SCAN,
    NAME,
    Command,
    Link,
)
from edgenir_devices.drivers.nirscan.transports import TRANSPORTS, Transport, find_transports
from edgenir_devices.drivers.references import (
    REFERENCE_DRIFT_C,
    REFERENCE_MINUTES,
    WHITE,
    Reference,
    ReferenceBook,
)
from edgenir_devices.drivers.settings import check_choice
from edgenir_devices.drivers.usb_access import open_matching, probe
from edgenir_devices.errors import DeviceError, InputError
from edgenir_devices.nirscan_scan.blob import configured_sections, decode_blob, scan_counter
from edgenir_devices.nirscan_scan.scan import COLUMN, Scan, instrument_name, text_field, to_spectra
from edgenir_devices.spectra import Reason, Spectra

_SCANNING = 0x02
_POLL_S = 0.05
_FATAL_ERRORS = {
    0x001: "scan",
    0x002: "detector",
    0x020: "spectrum library",
    0x040: "hardware",
    0x400: "memory",
    0x1000: "unstable lamp or signal",
}
_WARNINGS = {0x080: "detector thermometer", 0x100: "humidity sensor", 0x200: "battery empty"}
_FACTORY_ONLY = Reason(
    "stale-reference",
    "Only the factory's white reference was available, and it may be years old. Take a new one, "
    "or choose nirscan?reference=factory if the model was calibrated with it.",
)


class NirScan(Device):
    """The address is a serial number. `backend` is pyusb's."""

    has_button = True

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
        super().__init__(address)
        check_choice("reference", reference, ("fresh", "factory"))
        check_choice("transport", transport, TRANSPORTS)
        if repeats is not None and not 1 <= repeats <= 0xFFFF:
            raise InputError(f"repeats is from 1 to {0xFFFF}, not {repeats}.")
        self.reference_steps = (WHITE,) if reference == "fresh" else ()
        self.references = ReferenceBook(reference_minutes, reference_drift_c)
        self._configuration = configuration
        self._repeats = repeats
        self._timeout_s = timeout_s
        self._find = partial(find_transports, transport, backend)
        self._transport: Transport | None = None

    @classmethod
    def attached(cls, backend: Any = None) -> list[Attached]:
        device = cls(backend=backend, timeout_s=5)
        return probe("nirscan", NAME, device._find(), device._open, device._disconnect)

    def _connect(self) -> None:
        open_matching(self._find(), self.address, NAME, self._open)
        self._link.ask(Command.ALLOW_SLEEP, b"\0")
        self._wait_until_idle(Deadline(NAME, self._timeout_s))
        self._select_configuration()
        self._link.ask(Command.CLEAR_ERRORS)
        self._factory: Scan | None = None
        self._button_scanning = False
        self._counter = self._latest_counter()

    def _open(self, open_transport: Callable[[], Transport]) -> str:
        self._disconnect()
        self._transport = open_transport()
        self._link = Link(self._transport, self._timeout_s)
        self._link.drain()
        version = self._link.ask_number(Command.VERSIONS)
        self._firmware = f"{version >> 16}.{version >> 8 & 0xFF}.{version & 0xFF}"
        serial = text_field(self._link.ask(Command.SERIAL_NUMBER)[:8])
        self.instrument = instrument_name(serial)
        return serial

    def _disconnect(self) -> None:
        transport, self._transport = self._transport, None
        if transport:
            transport.close()

    def _select_configuration(self) -> None:
        """The one asked for; or else the active one, or the first, that is a Column scan."""
        stored = range(self._link.ask_number(Command.CONFIGURATION_COUNT, "B"))
        active = self._link.ask_number(Command.ACTIVE_CONFIGURATION, "B")
        wanted = [active, *stored] if self._configuration is None else [self._configuration]
        for index in (index for index in wanted if index in stored):
            with suppress(InputError):
                sections = configured_sections(
                    self._link.ask(Command.CONFIGURATION, bytes([index]))[4:]
                )
                if all(section.kind == COLUMN for section in sections):
                    self._link.ask(Command.SELECT_CONFIGURATION, bytes([index]))
                    if self._repeats:
                        self._link.ask(Command.SET_REPEATS, struct.pack("<H", self._repeats))
                    self.references.open(self.instrument, sections)
                    return
        which = "" if self._configuration is None else f" at index {self._configuration}"
        raise DeviceError(
            "no-configuration",
            f"The {NAME} holds no Column configuration{which}, and Hadamard scans cannot be "
            "decoded. Store one with the maker's program.",
        )

    def _measure(self) -> Spectra:
        return self._absorbance(self._take_scan())

    def _measure_reference(self, kind: str) -> Reference:
        scan = self._take_scan()
        if scan.fault:
            raise faults.bad_reference(kind, scan.fault)
        return Reference(scan.intensities.tolist(), scan.gain, scan.readings["temperature_c"])

    def _poll_button(self) -> Spectra | None:
        # The instrument says nothing of its button: a scan that we did not start is the sign.
        was_scanning, self._button_scanning = self._button_scanning, self._is_scanning()
        if was_scanning and not self._button_scanning:
            return self._absorbance(self._collect())
        return None

    def _take_scan(self) -> Scan:
        expected_s = self._link.ask_number(Command.SCAN_TIME) / 1000
        patience_s = round(3 * expected_s, 1) + min(self._timeout_s, 2)
        self._wait_until_idle(Deadline(NAME, patience_s))
        self._button_scanning = False
        self._counter = self._latest_counter()
        self._link.ask(Command.CLEAR_ERRORS)
        self._link.ask(Command.START_SCAN, b"\0")
        deadline = Deadline(NAME, patience_s)
        deadline.pause(expected_s / 2)  # the scanning flag rises some time after the start
        self._wait_until_idle(deadline)
        return self._collect()

    def _collect(self) -> Scan:
        """The scan that has just ended. A failed one leaves the previous scan in its place."""
        errors = self._link.ask_number(Command.ERRORS)
        self._link.ask(Command.CLEAR_ERRORS)
        if fatal := _flagged(errors, _FATAL_ERRORS):
            raise _scan_failed(f"it reports an error: {', '.join(fatal)}")
        blob = self._link.read_file(LATEST_SCAN)
        previous, self._counter = self._counter, scan_counter(blob)
        if self._counter == previous:
            raise _scan_failed("it holds no new scan")
        try:
            scan = decode_blob(blob)
        except InputError as error:
            raise _scan_failed(str(error)) from error
        # A phone can change the configuration between scans, so the scan's own settings count.
        self.references.open(self.instrument, scan.sections)
        readings = {**scan.readings, **self._battery(), "firmware": self._firmware}
        if warnings := _flagged(errors, _WARNINGS):
            readings["warnings"] = warnings
        return replace(scan, readings=readings)

    def _absorbance(self, scan: Scan) -> Spectra:
        white = self.references.get(WHITE.kind) if self.reference_steps else None
        if white:
            fresh = replace(scan, intensities=np.array(white.counts), gain=white.gain)
            spectra = to_spectra(scan, fresh)
            return spectra.replace(meta={**spectra.meta, "reference": "fresh"})
        try:
            self._factory = self._factory or decode_blob(self._link.read_file(FACTORY_REFERENCE))
            spectra = to_spectra(scan, self._factory)
        except InputError as error:
            raise DeviceError(
                "no-reference",
                f"The factory's white reference does not serve for this scan: {error}. "
                "Take a fresh one with `edgenir scan --reference`.",
            ) from error
        return spectra.replace(
            meta={**spectra.meta, "reference": "factory"},
            cautions=(_FACTORY_ONLY,) if self.reference_steps else (),
        )

    def _battery(self) -> dict[str, float]:
        try:
            return {"battery_v": self._link.ask_number(Command.BATTERY) / 100}
        except DeviceError as error:
            if error.code != "refused":
                raise
            return {}

    def _latest_counter(self) -> bytes | None:
        return scan_counter(self._link.read_file(LATEST_SCAN, at_most=512))

    def _is_scanning(self) -> bool:
        return bool(self._link.ask_number(Command.STATUS) & _SCANNING)

    def _wait_until_idle(self, deadline: Deadline) -> None:
        while self._is_scanning():
            deadline.pause(_POLL_S)


def _flagged(flags: int, meanings: dict[int, str]) -> list[str]:
    return [meaning for flag, meaning in meanings.items() if flags & flag]


def _scan_failed(cause: str) -> DeviceError:
    return DeviceError(
        "scan-failed",
        f"The {NAME}'s scan failed ({cause}). Check that the lamp lights, that the sample covers "
        "the window and that the power supply is sound, then scan again.",
    )
