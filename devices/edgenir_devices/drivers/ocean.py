"""Ocean Insight's NIRQuest, through seabreeze."""

from typing import Any

import numpy as np
import usb.util

from edgenir_devices.drivers import faults
from edgenir_devices.drivers.device import Attached, Device
from edgenir_devices.drivers.references import (
    DARK,
    REFERENCE_MINUTES,
    WHITE,
    Reference,
    ReferenceBook,
)
from edgenir_devices.drivers.transcript import Call
from edgenir_devices.drivers.usb_access import claim, find_usb, open_matching, probe, usb_errors
from edgenir_devices.errors import InputError, needs_extra
from edgenir_devices.light import SATURATED, light_fault, reflectance
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra

_NAME = "NIRQuest"
_VENDOR, _PRODUCTS = 0x2457, (0x1026, 0x1028)
_FULL_SCALE = 65_535
_FAINTEST = 50
_MAX_SCAN_MS = 600_000
_NUMBERS = "<f8"


class Ocean(Device):
    """A NIRQuest on USB. The address is a serial number, and `backend` is pyusb's."""

    has_transcript = True
    reference_steps = (DARK, WHITE)

    def __init__(
        self,
        address: str = "",
        *,
        integration_ms: int = 100,
        repeats: int = 10,
        reference_minutes: float = REFERENCE_MINUTES,
        backend: Any = None,
    ) -> None:
        super().__init__(address)
        if min(integration_ms, repeats) < 1 or integration_ms * repeats > _MAX_SCAN_MS:
            raise InputError(
                "integration_ms and repeats are at least 1, and a scan lasts at most "
                f"{_MAX_SCAN_MS} ms; not {integration_ms} ms {repeats} times."
            )
        self.references = ReferenceBook(reference_minutes)
        self._integration_ms = integration_ms
        self._repeats = repeats
        self._backend = backend
        self._unit: _Seabreeze | None = None

    @classmethod
    def attached(cls, backend: Any = None) -> list[Attached]:
        device = cls(backend=backend)
        units = find_usb(_VENDOR, _PRODUCTS, backend)
        return probe("ocean", _NAME, units, device._open, device._disconnect)

    def anonymise(self, calls: list[Call]) -> dict[str, Any]:
        for call in calls:
            if call.method == "serial_number":
                call.received = b""
        return {"integration_ms": self._integration_ms, "repeats": self._repeats}

    def _connect(self) -> None:
        units = self.traffic.find(lambda: find_usb(_VENDOR, _PRODUCTS, self._backend))
        open_matching(units, self.address, _NAME, self._open)
        self.references.open(self.instrument, self._integration_ms)

    def _open(self, usb_device: Any) -> str:
        self._disconnect()
        self._unit = unit = self.traffic.open(lambda: _Seabreeze(usb_device))
        self._wavelengths = np.frombuffer(unit.start(self._integration_ms), _NUMBERS)
        serial = unit.serial_number().decode()
        self.instrument = f"{unit.model().decode()} {serial}"
        return serial

    def _disconnect(self) -> None:
        unit, self._unit = self._unit, None
        if unit:
            unit.close()

    def _measure(self) -> Spectra:
        dark, white = (np.array(self.references.require(k).counts) for k in ("dark", "white"))
        readings = self._readings()
        fault = light_fault(readings, dark, _FULL_SCALE, _FAINTEST)
        return Spectra(
            self._wavelengths,
            reflectance(readings.mean(axis=0), dark, white),
            "nm",
            "reflectance",
            meta={"integration_ms": self._integration_ms, "repeats": self._repeats},
            faults={0: fault} if fault else {},
        )

    def _measure_reference(self, kind: str) -> Reference:
        is_white = kind == WHITE.kind
        dark = np.array(self.references.require(DARK.kind).counts) if is_white else 0
        readings = self._readings()
        fault = light_fault(readings, dark, _FULL_SCALE, _FAINTEST)
        if fault and (is_white or fault is SATURATED):
            raise faults.bad_reference(kind, fault)
        if not is_white:
            # Only the white that follows can show that this was taken in the dark.
            self.references.forget(WHITE.kind)
        return Reference(readings.mean(axis=0).tolist())

    def _readings(self) -> Floats:
        assert self._unit is not None
        with usb_errors(_NAME):
            readings = [self._unit.intensities() for _ in range(self._repeats + 1)]
        # The first exposure may have begun before the sample was in place.
        return np.array([np.frombuffer(reading, _NUMBERS) for reading in readings[1:]])


class _Seabreeze:
    """One unit, opened without seabreeze's search, which multicasts and resets others' units."""

    def __init__(self, usb_device: Any) -> None:
        with needs_extra("ocean", "An Ocean spectrometer"):
            from seabreeze.pyseabreeze import SeaBreezeDevice, transport

        class Handle(transport.USBTransportHandle):  # type: ignore[misc]
            def __del__(self) -> None:
                """The original resets the unit when collected, perhaps during a later scan."""

        claim(usb_device)  # only to hear whether it is busy or forbidden
        usb.util.dispose_resources(usb_device)
        self._unit = SeaBreezeDevice(Handle(usb_device))

    def start(self, integration_ms: int) -> bytes:
        """Set the exposure, and return the wavelengths."""
        try:
            self._unit.open()
            self._unit.f.spectrometer.set_integration_time_micros(integration_ms * 1000)
            return np.asarray(self._unit.f.spectrometer.get_wavelengths(), _NUMBERS).tobytes()
        except OSError:
            raise
        except Exception as error:  # seabreeze has no one class for a garbled reply
            raise faults.bad_reply(_NAME, f"could not be set up ({error})") from error

    def model(self) -> bytes:
        return str(self._unit.model).encode()

    def serial_number(self) -> bytes:
        return str(self._unit.serial_number).encode()

    def intensities(self) -> bytes:
        try:
            return np.asarray(self._unit.f.spectrometer.get_intensities(), _NUMBERS).tobytes()
        except ValueError as error:
            raise faults.bad_reply(_NAME, "sent a spectrum of the wrong length") from error

    def close(self) -> None:
        self._unit.close()
