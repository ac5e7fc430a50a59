"""Two ways to move the instrument's 64-byte reports: libusb, and Linux's hidraw."""

import errno
import math
import os
import select
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import usb.core
import usb.util

from edgenir_devices.drivers.usb_access import claim, find_usb
from edgenir_devices.errors import DeviceError

TRANSPORTS = ("auto", "usb", "hidraw")
REPORT_BYTES = 64
HIDRAW_CLASS = Path("/sys/class/hidraw")
DEVICE_FILES = Path("/dev")

_VENDOR, _PRODUCT = 0x0451, 0x4200
_OUT, _IN = 0x01, 0x81


class Transport(Protocol):
    def write(self, report: bytes) -> None: ...

    def read(self, timeout_s: float) -> bytes:
        """One report, or nothing if none came in time."""

    def close(self) -> None: ...


def find_transports(kind: str, backend: Any) -> list[Callable[[], Transport]]:
    """A way to open each attached unit. `auto` is libusb where it is installed."""
    if kind != "hidraw":
        try:
            return [partial(LibUsb, unit) for unit in find_usb(_VENDOR, [_PRODUCT], backend)]
        except DeviceError:
            if kind == "usb" or sys.platform != "linux":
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
        import fcntl  # not on Windows

        self._file = os.open(path, os.O_RDWR | os.O_NOCTTY)
        try:
            # The kernel lets two programs share the device, and each would get the other's replies.
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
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
