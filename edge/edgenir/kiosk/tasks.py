"""Runs the kiosk's tasks one at a time, with their progress, their cancelling and their news."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Lock
from typing import Any

from edgenir.kiosk.errors import RefusedError, explain
from edgenir.kiosk.instrument import Instrument
from edgenir.kiosk.news import READING_S, Ending, News, batch_of
from edgenir.records import SCAN
from edgenir_devices.errors import DeviceError
from edgenir_devices.spectra import Spectra

POLL_S = 0.1

_MAX_EXPORT_WAIT_S = 120  # after this, an export is more likely the next customer's


class Tasks:
    """A task is a scan, reference, check or noise test. `activity` describes the one in hand."""

    def __init__(self, instrument: Instrument, news: News, changed: Callable[[], None]) -> None:
        self._instrument, self._news, self._changed = instrument, news, changed
        self.activity: dict[str, Any] | None = None
        #: When a task last made progress.
        self.advanced = time.monotonic()
        self._busy = Lock()
        self._cancelled = Event()

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Refuse at once if another task is running, and refuse others until the block ends."""
        if not self._busy.acquire(blocking=False):
            raise _busy()
        try:
            if self.activity or self._instrument.is_receiving:  # begun on the instrument
                raise _busy()
            yield
        finally:
            self._busy.release()

    @contextmanager
    def run(self, kind: str, is_export: bool = False) -> Iterator[Ending]:
        """Take down the old news at once, and publish how this task ended, whatever happens."""
        ending: Ending = {"kind": kind}
        instrument, news = self._instrument, self._news
        earlier = news.retire()
        if not (is_export and earlier and _is_answer(earlier) and news.age_s < READING_S):
            earlier = None
        self._cancelled.clear()
        self._report_progress(kind, 0, 1)
        try:
            yield ending
        except Exception as error:
            ending["error"] = explain(error)[1]
            raise
        finally:
            if is_export and (earlier or instrument.is_receiving):
                ending["batch"] = batch_of(ending, earlier)
                ending["batch"]["complete"] = not instrument.is_receiving
            news.publish(ending)
            self.activity = None
            if "record" not in ending:
                self._changed()  # before a reconnection, which may be slow
                instrument.refresh()
            self._changed()

    def next_scan(self, kind: str, done: int, total: int) -> Spectra:
        """Take one of a task's scans, unless the task is cancelled meanwhile."""
        device = self._instrument.device
        if total > 1 or device.waits_for_operator:
            self._report_progress(kind, done, total, device.waits_for_operator)
        if done:
            device.present_again()
        scan = self._wait_for_export() if device.waits_for_operator else device.scan()
        self._instrument.last_scan = scan
        self.stop_if_cancelled()
        return scan

    def cancel(self) -> None:
        """End the running task with no record, as soon as the instrument lets go."""
        if self.activity:
            self._cancelled.set()

    def stop_if_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise RefusedError(409, "cancelled", "It was cancelled, and nothing was recorded.")

    def _wait_for_export(self) -> Spectra:
        ends = time.monotonic() + _MAX_EXPORT_WAIT_S
        while (scan := self._instrument.device.button_scan()) is None:
            self._cancelled.wait(POLL_S)
            self.stop_if_cancelled()
            if time.monotonic() > ends:
                raise DeviceError("no-export", f"No scan was exported in {_MAX_EXPORT_WAIT_S} s.")
        return scan

    def _report_progress(self, kind: str, done: int, total: int, waits: bool = False) -> None:
        self.activity = {"kind": kind, "done": done, "total": total, "waits_for_operator": waits}
        self.advanced = time.monotonic()
        self._changed()


def _is_answer(ending: Ending) -> bool:
    return bool(ending["kind"] == SCAN and ending.get("error", {}).get("code") != "cancelled")


def _busy() -> RefusedError:
    return RefusedError(409, "scan-running", "A scan is running. Wait for its result.")
