"""Three ways to move the instrument's 64-byte reports: libusb, Linux's hidraw, and hidapi."""

import errno
import hashlib
import math
import os
import select
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from tempfile import gettempdir
from typing import Any, Protocol

import usb.core
import usb.util

from edgenir_devices.drivers.usb_access import claim, find_usb
from edgenir_devices.errors import DeviceError, MissingExtraError

TRANSPORTS = ("auto", "usb", "hidraw", "hidapi")
REPORT_BYTES = 64
HIDRAW_CLASS = Path("/sys/class/hidraw")
DEVICE_FILES = Path("/dev")

_VENDOR, _PRODUCT = 0x0451, 0x4200
_OUT, _IN = 0x01, 0x81


class Transport(Protocol):
    """Sends and receives one unit's HID reports."""

    def write(self, report: bytes) -> None: ...

    def read(self, timeout_s: float) -> bytes:
        """Return one report, or nothing if none came in time."""

    def close(self) -> None: ...


def find_transports(kind: str, backend: Any) -> list[Callable[[], Transport]]:
    """Return a way to open each attached unit.

    `auto` is hidapi on macOS and Windows, where libusb needs root or a DLL. On Linux it is libusb,
    or hidraw if that is not installed.
    """
    if kind == "hidapi" or (kind == "auto" and backend is None and sys.platform != "linux"):
        try:
            import hid
        except ImportError as error:
            raise MissingExtraError(
                "This transport needs hidapi. Run: pip install hidapi"
            ) from error
        paths = dict.fromkeys(unit["path"] for unit in hid.enumerate(_VENDOR, _PRODUCT))
        return [partial(HidApi, hid.device(), path) for path in paths]
    if kind != "hidraw":
        try:
            return [partial(LibUsb, unit) for unit in find_usb(_VENDOR, [_PRODUCT], backend)]
        except DeviceError:
            if kind == "usb":
                raise
    return [
        partial(Hidraw, DEVICE_FILES / description.parents[1].name)
        for description in sorted(HIDRAW_CLASS.glob("*/device/uevent"))
        if f":{_VENDOR:08X}:{_PRODUCT:08X}".encode() in description.read_bytes()
    ]


class LibUsb:
    def __init__(self, device: Any) -> None:
        self._device = device
        self._detached = claim(device)

    def write(self, report: bytes) -> None:
        self._device.write(_OUT, report, timeout=2000)

    def read(self, timeout_s: float) -> bytes:
        try:
            # Rounded up, since libusb takes 0 to mean for ever.
            return bytes(self._device.read(_IN, REPORT_BYTES, math.ceil(timeout_s * 1000)))
        except usb.core.USBTimeoutError:
            return b""

    def close(self) -> None:
        with suppress(OSError):
            usb.util.release_interface(self._device, 0)
            if self._detached:
                self._device.attach_kernel_driver(0)
        usb.util.dispose_resources(self._device)


class Hidraw:
    def __init__(self, path: Path) -> None:
        self._file = os.open(path, os.O_RDWR)
        try:
            _lock(self._file)
        except OSError:
            self.close()
            raise

    def write(self, report: bytes) -> None:
        os.write(self._file, b"\0" + report)  # the report's number, which is not sent

    def read(self, timeout_s: float) -> bytes:
        if not select.select([self._file], [], [], timeout_s)[0]:
            return b""
        if report := os.read(self._file, REPORT_BYTES):
            return report
        raise OSError(errno.ENODEV, "The device has gone")

    def close(self) -> None:
        os.close(self._file)


class HidApi:
    def __init__(self, device: Any, path: bytes) -> None:
        self._device = device
        with ExitStack() as stack:
            if sys.platform == "win32":  # macOS gives a device to one program only
                name = f"edgenir-{hashlib.sha256(path).hexdigest()[:16]}.lock"
                _lock(stack.enter_context(Path(gettempdir(), name).open("ab")).fileno())
            try:
                device.open_path(path)
            except OSError as error:  # hidapi gives no reason, and the device was just listed
                raise OSError(errno.EBUSY, str(error)) from error
            stack.callback(device.close)
            self._opened = stack.pop_all()

    def write(self, report: bytes) -> None:
        if self._device.write(b"\0" + report) < 0:
            raise OSError(errno.ENODEV, "The device has gone")

    def read(self, timeout_s: float) -> bytes:
        # Rounded up, since hidapi too takes 0 to mean for ever.
        return bytes(self._device.read(REPORT_BYTES, math.ceil(timeout_s * 1000)))

    def close(self) -> None:
        self._opened.close()


def _lock(file: int) -> None:
    """Keep a second edgenir out. The system would let it in, and each would get both replies."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        raise OSError(errno.EBUSY, "The device is in use") from error
