"""The errors that any instrument can have, each with its code and its advice."""

from collections.abc import Collection

from edgenir_devices.errors import DeviceError, InputError
from edgenir_devices.spectra import Reason


def check_choice(option: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{option} is one of {', '.join(choices)}; not {value!r}.")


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
