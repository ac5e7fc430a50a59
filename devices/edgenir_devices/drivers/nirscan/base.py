"""What the USB and Bluetooth drivers share: configurations, failed scans, button and references."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from edgenir_devices.drivers import faults
from edgenir_devices.drivers.deadline import Deadline
from edgenir_devices.drivers.device import Device
from edgenir_devices.drivers.references import WHITE, Reference, ReferenceBook
from edgenir_devices.drivers.settings import check_choice
from edgenir_devices.errors import DeviceError, InputError
from edgenir_devices.nirscan_scan.blob import configured_sections, decode_blob
from edgenir_devices.nirscan_scan.scan import COLUMN, Scan, to_spectra
from edgenir_devices.spectra import Reason, Spectra

NAME = "NIRscan"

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
    "or add ?reference=factory to the device if the model was calibrated with it.",
)


class NirScanBase(Device):
    """A NIRscan on any link. A subclass connects, and fills in the requests at the end."""

    has_button = True

    def __init__(
        self,
        address: str,
        reference: str,
        configuration: int | None,
        timeout_s: float,
        references: ReferenceBook,
    ) -> None:
        super().__init__(address)
        check_choice("reference", reference, ("fresh", "factory"))
        self.reference_steps = (WHITE,) if reference == "fresh" else ()
        self.references = references
        self._configuration = configuration
        self._timeout_s = timeout_s
        self._replay_options = {"reference": reference, "configuration": configuration}
        self._firmware = ""
        self._factory: Scan | None = None
        self._button_scanning = False

    def _prepare(self) -> None:
        """Make a newly connected unit ready to scan."""
        self._factory, self._button_scanning = None, False
        self._wait_until_idle(Deadline(NAME, self._timeout_s))
        self._choose_configuration()
        self._clear_errors()

    def _choose_configuration(self) -> None:
        """Select the one asked for; or else the active one, or the first, that is a Column scan."""
        stored, active = self._configurations()
        wanted = (
            [active, *stored] if self._configuration is None else stored[self._configuration :][:1]
        )
        for key in (key for key in wanted if key in stored):
            with suppress(InputError):
                sections = configured_sections(self._read_configuration(key))
                if all(section.kind == COLUMN for section in sections):
                    self._select_configuration(key)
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
        if not self._button_scan_ended():
            return None
        try:
            return self._absorbance(self._collect())
        except DeviceError as error:
            if error.code == "scan-failed":
                self._unlock_button(error)
            raise

    def _button_scan_ended(self) -> bool:
        # The instrument says nothing of its button: a scan that we did not start is the sign.
        was_scanning, self._button_scanning = self._button_scanning, self._is_scanning()
        return was_scanning and not self._button_scanning

    def _unlock_button(self, failure: DeviceError) -> None:
        """After a failure, the button stays locked and the lamp lit until a scan succeeds."""
        try:
            self._take_scan()
        except DeviceError as error:
            advice = "Its button stays locked until then."
            raise DeviceError(failure.code, f"{failure} {advice}") from error

    def _take_scan(self) -> Scan:
        self._button_scanning = False
        self._run_scan()
        return self._collect()

    def _collect(self) -> Scan:
        """Fetch the scan that has just ended. A failed one leaves the one before in its place."""
        errors = self._errors()
        self._clear_errors()
        if fatal := _flagged(errors, _FATAL_ERRORS):
            raise _scan_failed(f"it reports an error: {', '.join(fatal)}")
        if (blob := self._read_new_scan()) is None:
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
            self._factory = self._factory or decode_blob(self._read_factory_reference())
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

    def _is_scanning(self) -> bool:
        return bool(self._status() & _SCANNING)

    def _wait_until_idle(self, deadline: Deadline) -> None:
        while self._is_scanning():
            deadline.pause(_POLL_S)

    def _status(self) -> int:
        raise NotImplementedError

    def _errors(self) -> int:
        raise NotImplementedError

    def _clear_errors(self) -> None:
        raise NotImplementedError

    def _battery(self) -> dict[str, Any]:
        raise NotImplementedError

    def _configurations(self) -> tuple[Sequence[int], int]:
        """Return the keys of the stored configurations, and that of the active one."""
        raise NotImplementedError

    def _read_configuration(self, key: int) -> bytes:
        raise NotImplementedError

    def _select_configuration(self, key: int) -> None:
        raise NotImplementedError

    def _run_scan(self) -> None:
        """Start a scan, and return once it has ended, well or badly."""
        raise NotImplementedError

    def _read_new_scan(self) -> bytes | None:
        """Return the latest scan, or None if it was there before."""
        raise NotImplementedError

    def _read_factory_reference(self) -> bytes:
        raise NotImplementedError


def _flagged(flags: int, meanings: dict[int, str]) -> list[str]:
    return [meaning for flag, meaning in meanings.items() if flags & flag]


def _scan_failed(cause: str) -> DeviceError:
    return DeviceError(
        "scan-failed",
        f"The {NAME}'s scan failed ({cause}). Check that the lamp lights, that the sample covers "
        "the window and that the power supply is sound, then scan again. If it fails again, "
        "switch it off and on.",
    )
