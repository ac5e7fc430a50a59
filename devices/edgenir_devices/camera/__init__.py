"""Frames from cameras, videos and picture files. Reading them needs the camera extra."""

from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from edgenir_devices.errors import InputError

if TYPE_CHECKING:
    from edgenir_devices.camera.pi import PiCamera

CameraSource: TypeAlias = "int | PiCamera | Path"


def parse_camera(text: str) -> CameraSource:
    """Return what `--camera` names: a USB camera's number, a Pi camera module or a video file."""
    if text.isdecimal() and len(text) <= 2:
        return int(text)
    if text.lower().partition("?")[0].partition(":")[0] == "pi":
        from edgenir_devices.camera.pi import PiCamera
        from edgenir_devices.drivers.registry import parse_options, split_uri

        _, address, query = split_uri(text)
        return PiCamera(address, **parse_options(PiCamera, query))
    if not Path(text).is_file():
        raise InputError(f"{text!r} is neither pi, a number from 0 to 99 nor a video file.")
    return Path(text)
