"""What the kiosk does unasked: it reconnects, listens for the button, and retires old news."""

import logging
import time
from itertools import count
from threading import Event

from edgenir.kiosk.controller import KioskController
from edgenir.kiosk.news import READING_S
from edgenir.kiosk.tasks import POLL_S
from edgenir.records import SCAN
from edgenir_devices.errors import EdgenirError

_POLLS_PER_REFRESH = 10
_HUNG_S = 660  # longer than any driver waits

_log = logging.getLogger(__name__)


class Poller:
    """Polls the instrument between tasks, on a thread of its own."""

    def __init__(self, controller: KioskController) -> None:
        self._controller, self._instrument = controller, controller.instrument
        self._polled = time.monotonic()

    @property
    def responsive(self) -> bool:
        """Whether the instrument has lately answered a poll or a task."""
        return time.monotonic() - max(self._polled, self._controller.tasks.advanced) < _HUNG_S

    def run(self, stop: Event) -> None:
        for turn in count():
            try:
                self._poll(refresh=turn % _POLLS_PER_REFRESH == 0)
            except Exception as error:
                if not isinstance(error, EdgenirError):  # which has been published as news
                    _log.exception("The instrument's driver failed")
                stop.wait(_POLLS_PER_REFRESH * POLL_S)
            self._polled = time.monotonic()
            self._retire_news()
            if stop.wait(POLL_S):
                return

    def _poll(self, refresh: bool) -> None:
        controller, instrument = self._controller, self._instrument
        with instrument.lock:
            if refresh:
                self._refresh()
            if instrument.problem or not instrument.device.has_button:
                return
            try:
                scan = instrument.device.button_scan()
            except EdgenirError:
                self._refresh()
                if instrument.problem:
                    return
                # As a task, so that the last verdict does not stand for this scan.
                with controller.tasks.run(SCAN, instrument.device.waits_for_operator) as ending:
                    ending["rescan"] = controller.sample
                    raise
            if scan:
                controller.answer_button(scan)

    def _refresh(self) -> None:
        instrument = self._instrument
        problem, due = instrument.problem, instrument.references_due
        instrument.refresh()
        if problem != instrument.problem:
            self._controller.dismiss()  # the loss or return of the instrument is the news now
        elif due != instrument.references_due:
            self._controller.changed()

    def _retire_news(self) -> None:
        controller = self._controller
        # A verdict must not stand for the next export, while that is being read.
        hold_s = READING_S if self._instrument.is_receiving else controller.settings.hold_seconds
        if (latest := controller.news.latest) and controller.news.age_s > hold_s:
            controller.dismiss(latest["serial"])
