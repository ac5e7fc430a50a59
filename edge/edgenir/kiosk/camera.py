"""A camera that is read all the time, so that no frame is stale and its loss is noticed."""

import time
from collections.abc import Callable, Iterable, Iterator
from threading import Condition, Event
from typing import TYPE_CHECKING

from edgenir_devices.errors import DeviceError, EdgenirError

if TYPE_CHECKING:
    from edgenir_devices.camera.opencv import Image

_TIMEOUT_S = 5.0
_START_S = 10.0  # more for the first picture, which a Pi camera takes time to meter
_RETRY_S = 1.0
_VIDEO_FRAME_S = 1 / 25


class Camera:
    """Holds the latest frame. `video` names a file that is looped in place of a camera."""

    def __init__(self, open_frames: Callable[[], Iterable["Image"]], video: str = "") -> None:
        self._open_frames, self.video = open_frames, video
        self._arrived = Condition()
        self._frame: Image | None = None
        self._problem = ""
        self._published_at = time.monotonic() + _START_S

    def run(self, stop: Event) -> None:
        """Read frames until stopped, and open the camera again whenever it is lost."""
        while not stop.is_set():
            try:
                for frame in self._open_frames():
                    self._publish(frame)
                    if stop.wait(_VIDEO_FRAME_S if self.video else 0):
                        return
            except EdgenirError as error:
                self._publish(None, str(error))
                stop.wait(_RETRY_S)

    def require(self) -> None:
        """Raise DeviceError if the camera is lost or has stopped sending frames."""
        if problem := self._problem:
            raise DeviceError("no-camera", problem)
        if time.monotonic() - self._published_at >= _TIMEOUT_S:
            raise DeviceError(
                "no-camera", f"The camera gave no picture for {_TIMEOUT_S:g} s. Plug it in again."
            )

    def frames(self, count: int) -> Iterator["Image"]:
        """Yield the next frames to arrive, and never one from before the call."""
        while count:
            with self._arrived:
                self.require()
                arrived, frame = self._arrived.wait(_TIMEOUT_S), self._frame
            if arrived and frame is not None:
                count -= 1
                yield frame

    def _publish(self, frame: "Image | None", problem: str = "") -> None:
        with self._arrived:
            self._frame, self._problem, self._published_at = frame, problem, time.monotonic()
            self._arrived.notify_all()
