"""Finding and claiming USB instruments, and what the system's refusals mean."""

import errno
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import usb.core
import usb.util

from edgenir_devices.drivers import faults
from edgenir_devices.drivers.device import Attached
from edgenir_devices.errors import DeviceError, EdgenirError

Candidate = TypeVar("Candidate")


def find_usb(vendor: int, products: Collection[int], backend: Any) -> list[Any]:
    try:
        found = usb.core.find(find_all=True, idVendor=vendor, backend=backend)
    except usb.core.NoBackendError as error:
        advice = faults.for_this_system(
            linux="On Debian and Raspberry Pi OS, run: sudo apt install libusb-1.0-0",
            macos="Run: brew install libusb",
            windows="Put libusb-1.0.dll in a folder on your PATH.",
        )
        raise DeviceError("no-libusb", f"This USB instrument needs libusb. {advice}") from error
    return [device for device in found if device.idProduct in products]


def claim(device: Any) -> bool:
    """Take the device's interface. True if the kernel's own driver had to let go of it."""
    detached = False
    if sys.platform == "linux" and (detached := device.is_kernel_driver_active(0)):
        device.detach_kernel_driver(0)
    usb.util.claim_interface(device, 0)
    return detached


@contextmanager
def usb_errors(name: str) -> Iterator[None]:
    try:
        yield
    except DeviceError:
        raise
    except OSError as error:
        raise _explain(error, name) from error
    except NotImplementedError as error:  # how pyusb reports a device that has no WinUSB driver
        raise _explain(OSError(errno.EACCES, str(error)), name) from error


def open_matching(
    candidates: Iterable[Candidate], serial: str, name: str, open_one: Callable[[Candidate], str]
) -> None:
    """Open candidates until one gives `serial`, or until any opens if no serial is asked for."""
    problems, others = [], []
    for candidate in candidates:
        try:
            with usb_errors(name):
                found = open_one(candidate)
        except DeviceError as problem:
            problems.append(problem)
            continue
        if serial.casefold() in ("", found.casefold()):
            return
        others.append(found)
    if problems:
        raise problems[0]
    raise faults.unplugged(f"{name} {serial} (found: {', '.join(others)})" if others else name)


def probe(
    driver: str,
    name: str,
    candidates: Iterable[Candidate],
    open_one: Callable[[Candidate], str],
    close: Callable[[], None],
) -> list[Attached]:
    """Open each candidate just long enough to learn its serial number, or why not."""
    found = []
    for candidate in candidates:
        try:
            with usb_errors(name):
                found.append(Attached(f"{driver}:{open_one(candidate)}", name))
        except EdgenirError as problem:
            found.append(Attached(driver, name, str(problem)))
        with suppress(OSError):
            close()
    return found


def _explain(error: OSError, name: str) -> DeviceError:
    if error.errno in (errno.EACCES, errno.EPERM):
        advice = faults.for_this_system(
            linux="Copy edge/deploy/70-edgenir.rules to /etc/udev/rules.d, run "
            "`sudo usermod -aG plugdev $USER`, log in again and replug it.",
            macos="Close any other program that uses it, and leave out any transport= option.",
            windows="Close any other program that uses it, and check in Device Manager that it "
            "has a driver: WinUSB, for an Ocean spectrometer.",
        )
        return DeviceError("no-permission", f"You are not allowed to use the {name}. {advice}")
    if error.errno in (errno.EBUSY, errno.EAGAIN):
        return DeviceError(
            "busy", f"Another program is using the {name}. Close that program, then scan again."
        )
    if error.errno == errno.ETIMEDOUT:
        return faults.timed_out(name)
    return faults.unplugged(name)
