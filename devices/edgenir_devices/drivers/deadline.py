"""A time limit for a wait on an instrument."""

import time

from edgenir_devices.drivers import faults


class Deadline:
    """The end of a wait of `seconds` for the instrument called `name`."""

    def __init__(self, name: str, seconds: float) -> None:
        self.error = faults.timed_out(name, seconds)
        self._ends = time.monotonic() + seconds

    def remaining_s(self) -> float:
        """Return the seconds left, or raise the time-out error if there are none."""
        left = self._ends - time.monotonic()
        if left <= 0:
            raise self.error
        return left

    def pause(self, seconds: float) -> None:
        time.sleep(min(seconds, self.remaining_s()))
