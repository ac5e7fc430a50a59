"""The errors that any instrument can have, each with its code and its advice."""

import sys

from edgenir_devices.errors import DeviceError
from edgenir_devices.spectra import Reason


def for_this_system(*, linux: str, macos: str, windows: str) -> str:
    """Return the advice that fits the operating system."""
    return {"darwin": macos, "win32": windows}.get(sys.platform, linux)


def unplugged(name: str) -> DeviceError:
    return DeviceError(
        "unplugged",
        f"The {name} is not connected. Check its cable and its power, then scan again.",
    )


def timed_out(name: str, seconds: float | None = None) -> DeviceError:
    when = "in time" if seconds is None else f"within {seconds:g} s"
    return DeviceError(
        "timeout",
        f"The {name} did not answer {when}. Scan again, and restart it if this keeps happening.",
    )


def bad_reply(name: str, what: str) -> DeviceError:
    return DeviceError(
        "bad-reply", f"The {name} {what}. Scan again, and restart it if this keeps happening."
    )


def bad_reference(kind: str, fault: Reason) -> DeviceError:
    return DeviceError(fault.code, f"The {kind} reference was not kept. {fault.text}")
