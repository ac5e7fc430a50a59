"""Frames from picture files, video files and cameras."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from edgenir_devices.camera import CameraSource
from edgenir_devices.camera.opencv import MAX_PIXELS, Image, cv2
from edgenir_devices.camera.pi import PiCamera, module_numbers
from edgenir_devices.drivers.faults import for_this_system
from edgenir_devices.errors import DeviceError, InputError
from edgenir_devices.stderr import native_stderr_to

MAX_PICTURE_BYTES = 200 * 2**20
ANNOTATED = ".measured"  # in the name of a picture that was drawn on

_PICTURES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp")
_PHONE_PICTURES = (".heic", ".heif", ".avif", ".dng")  # refused if need be, but never passed over
_VIDEOS = (".avi", ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".mjpeg", ".h264", ".mpg", ".wmv")
_JPEG = b"\xff\xd8"
_HAS_PALETTE = re.compile(rb"(?s)\x89PNG.{21}\x03|BM.{26}\x08\0")
_DAMAGE = re.compile(rb"Corrupt JPEG data: (?!\d\d? extraneous)")  # webcams pad with a few bytes
_WARM_UP_FRAMES = 10  # a camera's exposure and white balance are still moving


def is_video(path: Path) -> bool:
    return path.suffix.lower() in _VIDEOS


def expand(paths: Iterable[Path]) -> list[Path]:
    """Replace each folder by the pictures and videos below it, unless hidden or annotated."""
    files = []
    for path in paths:
        if not path.exists():
            raise InputError(f"There is no file or folder {path}.")
        found = [path]
        if path.is_dir():
            found = [
                file
                for file in path.rglob("*")
                if file.suffix.lower() in _PICTURES + _PHONE_PICTURES + _VIDEOS
                and file.is_file()
                and ANNOTATED not in file.suffixes
                and not any(part.startswith(".") for part in file.relative_to(path).parts)
            ]
            found.sort(key=_natural_order)
        if not found:
            raise InputError(f"The folder {path} holds no picture or video.")
        files += found
    return files


def _natural_order(path: Path) -> list[str]:
    """Put frame2 before frame10, since a rolling fruit's pictures must come in order."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in path.parts]


def read_picture(path: Path) -> Image:
    """Read a picture as upright 8-bit BGR, with white wherever it is transparent."""
    try:
        if path.stat().st_size > MAX_PICTURE_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_PICTURE_BYTES >> 20} MiB.")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from error
    picture = _decoded(content, cv2.IMREAD_COLOR)
    if picture is None and path.suffix.lower() in _PHONE_PICTURES:
        raise InputError(f"{path} is in a format that edgenir does not read. Save it as JPEG.")
    if picture is None:
        raise InputError(
            f"{path} is damaged, over {MAX_PIXELS // 10**6} megapixels, or not a picture. "
            "Copy it again, or save it as JPEG or PNG."
        )
    layers = None if content.startswith(_JPEG) else _decoded(content, cv2.IMREAD_UNCHANGED)
    if layers is not None and layers.shape[2:] == (4,) and layers.dtype.kind == "u":
        layers = cv2.convertScaleAbs(layers, alpha=255 / np.iinfo(layers.dtype).max)
        picture = ~cv2.multiply(~layers[..., :3], layers[..., [3, 3, 3]], scale=1 / 255)
    if _HAS_PALETTE.match(content):  # its dithering would count as specks
        picture = cv2.GaussianBlur(picture, (0, 0), 1)
    return picture


def _decoded(content: bytes, mode: int) -> Image | None:
    """Decode a picture, or return None if it is damaged, which libjpeg says only on stderr."""
    with TemporaryFile() as complaints:
        try:
            with native_stderr_to(complaints):
                picture: Image | None = cv2.imdecode(np.frombuffer(content, np.uint8), mode)
        except cv2.error:
            return None
        complaints.seek(0)
        return None if _DAMAGE.search(complaints.read()) else picture


def video_frames(path: Path) -> Iterator[Image]:
    # An absolute path, so that OpenCV cannot take it for an address.
    name = os.fsencode(path.resolve()).decode(errors="replace")
    with _capture(name) as capture:
        count = 0
        while (frame := capture.read()[1]) is not None:
            count += 1
            yield frame
        # Only an AVI states its length exactly, and still plays when it is cut short.
        stated = capture.get(cv2.CAP_PROP_FRAME_COUNT) if path.suffix.lower() == ".avi" else 0
        if not count or count < 0.9 * stated:
            raise InputError(f"{path} is damaged or cut short after {count} frames. Copy it again.")


def camera_frames(camera: CameraSource) -> Iterator[Image]:
    """Yield a camera's frames without end, or those of a video that stands in for one."""
    if isinstance(camera, Path):
        return video_frames(camera)
    return _usb_frames(camera) if isinstance(camera, int) else _pi_frames(camera)


def _pi_frames(camera: PiCamera) -> Iterator[Image]:
    for jpeg in camera.jpegs():
        frame: Image | None = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
        if frame is None:
            raise DeviceError("no-camera", "The Pi camera sent a damaged frame. Try again.")
        yield frame


def _usb_frames(number: int) -> Iterator[Image]:
    """Yield a USB camera's frames, at 640x480 if it has that size."""
    modules = module_numbers()
    if number not in modules:
        with _capture(number) as capture:
            capture.set(cv2.CAP_PROP_FRAME_WIDTH, 640)
            capture.set(cv2.CAP_PROP_FRAME_HEIGHT, 480)
            for _ in range(_WARM_UP_FRAMES):
                capture.grab()
            while (frame := capture.read()[1]) is not None:
                yield frame
    permission = for_this_system(
        linux="you are in the video group",
        macos="your terminal is allowed in System Settings, Privacy & Security, Camera",
        windows="desktop apps are allowed in Settings, Privacy & security, Camera",
    )
    advice = f"Check its cable, that no other program is using it, and that {permission}."
    if modules:
        advice = "A number means a USB camera. For this Pi's camera module, give --camera pi."
    raise DeviceError("no-camera", f"Camera {number} gives no picture. {advice}")


@contextmanager
def _capture(source: str | int) -> Iterator[Any]:
    capture = cv2.VideoCapture(source)
    try:
        yield capture
    finally:
        capture.release()
