"""A Raspberry Pi camera module, read through `rpicam-vid`, since OpenCV cannot use libcamera."""

import re
import subprocess
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from threading import Condition, Thread
from typing import IO

from edgenir_devices.errors import DeviceError, InputError

VIDEO_DEVICES = Path("/sys/class/video4linux")
FRAME_TIMEOUT_S = 10.0

_PROGRAM = "rpicam-vid"
_METERING_MS = 2000
_MAX_FRAME_BYTES = 8 * 2**20
_MAX_WAITING_FRAMES = 4  # older ones are dropped, so that a slow reader is never far behind
_END_OF_JPEG = b"\xff\xd9"
_MODULE_PORTS = (b"unicam", b"rp1-cfe")  # the kernel's names on a Pi 4 and a Pi 5


class PiCamera:
    """A camera module whose exposure, white balance and focus are held fixed.

    The address is the module's number. Settings that are not given are metered once, before the
    first frame, so that a fruit which comes into view cannot change its own colours.
    """

    def __init__(
        self,
        address: str = "",
        *,
        shutter_us: int = 0,
        gain: float = 0,
        red_gain: float = 0,
        blue_gain: float = 0,
        lens_position: float | None = None,
    ) -> None:
        if not re.fullmatch(r"[0-9]?", address):
            raise InputError(f"A Pi camera is written pi or pi:NUMBER, not 'pi:{address}'.")
        if bool(red_gain) != bool(blue_gain):
            raise InputError("Give both red_gain and blue_gain, or neither.")
        self._number = address or "0"
        given = {
            "--shutter": shutter_us or None,
            "--gain": gain or None,
            "--awbgains": f"{red_gain},{blue_gain}" if red_gain else None,
            "--lens-position": lens_position,
        }
        self._settings = {name: str(value) for name, value in given.items() if value is not None}

    def jpegs(self) -> Iterator[bytes]:
        """Yield 640x480 JPEG frames without end. Raises `DeviceError` if the camera is lost."""
        if not {"--shutter", "--gain", "--awbgains"} <= self._settings.keys():
            self._settings = self._meter() | self._settings
        with self._run("--timeout=0", "--quality=90", "--flush", "--output=-") as (process, log):
            assert process.stdout is not None
            stream = _JpegStream(process.stdout)
            try:
                yield from stream
            finally:
                # A read that outlived its pipe could take bytes from the next file to be opened.
                process.kill()
                stream.reader.join(FRAME_TIMEOUT_S)
            raise _no_picture(log)

    def _meter(self) -> dict[str, str]:
        """Run the automatic controls for a moment, and return where they settled."""
        metadata = "--metadata=-", "--metadata-format=txt"
        with self._run(f"--timeout={_METERING_MS}", *metadata) as (process, log):
            try:
                text = process.communicate(timeout=FRAME_TIMEOUT_S)[0].decode(errors="replace")
                last = dict(re.findall(r"^(\w+)=(.*)\n", text, re.MULTILINE))
                red, blue = map(float, last["ColourGains"].strip("[] ").split(","))
                gain = float(last["AnalogueGain"]) * float(last.get("DigitalGain", 1))
                settings = {"--shutter": last["ExposureTime"], "--gain": f"{gain:g}"}
            except (subprocess.TimeoutExpired, KeyError, ValueError) as error:
                raise _no_picture(log) from error
        focus = {"--lens-position": last["LensPosition"]} if "LensPosition" in last else {}
        return {**settings, "--awbgains": f"{red},{blue}", **focus}

    @contextmanager
    def _run(self, *options: str) -> Iterator[tuple["subprocess.Popen[bytes]", IO[bytes]]]:
        command = [_PROGRAM, f"--camera={self._number}", "--nopreview", "--verbose=0"]
        command += ["--codec=mjpeg", "--width=640", "--height=480", *options]
        command += [f"{name}={value}" for name, value in self._settings.items()]
        with TemporaryFile() as log:
            try:
                process = subprocess.Popen(
                    command, bufsize=0, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log
                )
            except OSError as error:
                raise DeviceError(
                    "no-camera",
                    f"Cannot run {_PROGRAM}: {error.strerror}. A Pi camera module needs "
                    "Raspberry Pi OS, and: sudo apt install rpicam-apps-lite",
                ) from error
            with process:
                try:
                    yield process, log
                finally:
                    process.kill()


def module_numbers() -> list[int]:
    """Return the video devices that belong to a camera module, from which OpenCV gets nothing."""
    return [
        int(name.parent.name.removeprefix("video"))
        for name in VIDEO_DEVICES.glob("video*/name")
        if name.read_bytes().startswith(_MODULE_PORTS)
    ]


class _JpegStream:
    """The frames in an MJPEG pipe, which a thread keeps empty. Ends when the pipe falls silent."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._frames: deque[bytes] = deque(maxlen=_MAX_WAITING_FRAMES)
        self._arrived = Condition()
        self._ended = False
        self.reader = Thread(target=self._read, args=[pipe], daemon=True)
        self.reader.start()

    def __iter__(self) -> Iterator[bytes]:
        while True:
            with self._arrived:
                self._arrived.wait_for(lambda: self._frames or self._ended, FRAME_TIMEOUT_S)
                if not self._frames:
                    return
                frame = self._frames.popleft()
            yield frame

    def _read(self, pipe: IO[bytes]) -> None:
        rest = b""
        try:
            while len(rest) < _MAX_FRAME_BYTES and (piece := pipe.read(2**16)):
                *frames, rest = (rest + piece).split(_END_OF_JPEG)
                with self._arrived:
                    self._frames += (frame + _END_OF_JPEG for frame in frames)
                    self._arrived.notify()
        except (ValueError, OSError):  # the pipe was closed
            return
        with self._arrived:
            self._ended = True
            self._arrived.notify()


def _no_picture(log: IO[bytes]) -> DeviceError:
    log.seek(0)
    last_line = log.read().decode(errors="replace").strip().rpartition("\n")[2]
    return DeviceError(
        "no-camera",
        f"The Pi camera gives no picture{f' ({last_line[:200]})' if last_line else ''}. Check its "
        "ribbon cable, that no other program is using it, and that you are in the video group.",
    )
