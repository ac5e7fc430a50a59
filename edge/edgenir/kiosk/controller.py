"""What is going on at the counter. Pages, buttons and lamps all follow this one state."""

import logging
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from threading import Event, Lock
from typing import Any

from edgenir.kiosk.errors import RefusedError, explain
from edgenir.kiosk.grading import Grading
from edgenir.kiosk.instrument import Instrument
from edgenir.kiosk.products import Products
from edgenir.kiosk.settings import Settings, recall, remember
from edgenir.model import Model
from edgenir.quality import noise, qc_status
from edgenir.quality.practice import standard_presented
from edgenir.records import CHECK, NOISE, SCAN, Record, Records, RecordsError
from edgenir.station import Label, Station
from edgenir_devices.drivers import Device
from edgenir_devices.errors import EdgenirError, InputError
from edgenir_devices.spectra import Spectra

_POLL_S = 0.1
_POLLS_PER_REFRESH = 10
_DOUBLE_PRESS_S = 1.0
_HUNG_S = 660  # longer than any driver waits

_log = logging.getLogger(__name__)


class KioskController:
    """One task runs at a time. `latest` is how the last one ended, for as long as that is news."""

    def __init__(
        self, device: Device, products: Products, records: Records, grading: Grading | None = None
    ) -> None:
        self.instrument = Instrument(device, grading.camera if grading else None)
        self._grading = grading
        self.products = products
        self.station = Station(records)
        self.settings = Settings.load()
        self.sample = ""  # the name that a button's scan will get
        self.activity: dict[str, Any] | None = None
        self.latest: dict[str, Any] | None = None
        #: Called after every change, on the thread that made it.
        self.listeners: list[Callable[[], None]] = []
        self.run = secrets.token_hex(4)
        self._product = recall("selection").get("product")
        self._busy = Lock()
        self._serials = count(1)
        self._last_tap: tuple[object, Record] | None = None
        self._ended = self._heard = time.monotonic() - _DOUBLE_PRESS_S

    @property
    def product(self) -> str:
        if self._grading and self.instrument.absent:
            return self._grading.name
        names = self.products.names or [""]
        return self._product if self._product in names else names[0]

    @property
    def responsive(self) -> bool:
        return time.monotonic() - self._heard < _HUNG_S

    def state(self, records: Records) -> dict[str, Any]:
        # In this order, so that a task which ends meanwhile is not missed.
        activity, latest = self.activity, self.latest
        instrument, next_number = self.instrument, None
        try:
            next_number = records.last_number() + 1
            failed = qc_status.cautions(
                records, instrument.name, instrument.simulated, self.product
            )
            cautions = [reason._asdict() for reason in failed]
        except RecordsError as error:
            cautions = [explain(error)[1]]
        state: dict[str, Any] = {
            "run": self.run,
            "activity": activity,
            "latest": latest,
            "product": self.product,
            "sample": self.sample,
            "next_number": next_number,
            "products": self.products.describe(),
            "instrument": instrument.describe(),
            "cautions": cautions,
            "settings": self.settings._asdict(),
        }
        if grading := self._grading:
            nir, video = not instrument.absent, grading.camera.video
            state["grading"] = {"name": grading.name, "nir": nir, "video": video}
        return state

    def select(self, product: str | None, sample: str | None) -> None:
        if product is not None:
            self._model(product)
            remember("selection", {"product": product})
            self._product = product
        if sample is not None:
            self.sample = Label(sample).checked().sample
        self.dismiss()

    def configure(self, changes: dict[str, Any]) -> None:
        settings = self.settings.changed(changes)
        remember("settings", settings._asdict())
        self.settings = settings
        self.changed()

    def dismiss(self) -> None:
        self.latest = None
        self.changed()

    def scan(self, product: str | None, label: Label, tap: str | None = None) -> Record:
        """A `tap` that is sent again gives the same record, and makes no new one."""
        product = product or self.product
        self._model(product)
        label, request = label.checked(), (tap, product, label)
        with self._alone():
            if tap and self._last_tap and self._last_tap[0] == request:
                return self._last_tap[1]
            with self.instrument.lock:
                record = self._answer(product, label, [])
            self._last_tap = request, record
            return record

    def press(self) -> None:
        """A button beside the screen. What goes wrong reaches the operator as `latest`."""
        if time.monotonic() - self._ended > _DOUBLE_PRESS_S:
            with suppress(EdgenirError), self._alone(), self.instrument.lock:
                self._answer(self.product, Label(self.sample), [])

    def take_reference(self, kind: str) -> None:
        with self._alone(), self.instrument.lock, self._task("reference") as ending:
            self.instrument.device.take_reference(kind)
            ending["reference"] = kind

    def check(self, product: str | None, restart: bool) -> Record:
        model = self.products.model(product or self.product)
        with self._alone(), self.instrument.lock, self._task(CHECK) as ending:
            with standard_presented(self.instrument.device, CHECK):
                (scan,) = self._scans(CHECK, 1, [])
            record = self.station.check(model, scan, self._signed(Label()), restart)
            ending["record"] = record.to_dict(spectra=False)
        return record

    def test_noise(self) -> Record:
        with self._alone(), self.instrument.lock, self._task(NOISE) as ending:
            with standard_presented(self.instrument.device, NOISE):
                scans = self._scans(NOISE, noise.SCANS, [])
            record = self.station.test_noise(scans, self._signed(Label()))
            ending["record"] = record.to_dict(spectra=False)
        return record

    def watch(self, stop: Event) -> None:
        """Until stopped: reconnects, listens for the instrument's button, and retires old news."""
        for turn in count():
            try:
                self._poll(refresh=turn % _POLLS_PER_REFRESH == 0)
            except Exception as error:
                if not isinstance(error, EdgenirError):  # which has been published as `latest`
                    _log.exception("The instrument's driver failed")
                stop.wait(_POLLS_PER_REFRESH * _POLL_S)
            self._heard = time.monotonic()
            if self.latest and self._heard - self._ended > self.settings.hold_seconds:
                self.dismiss()
            if stop.wait(_POLL_S):
                return

    def changed(self) -> None:
        for listener in self.listeners:
            listener()

    def _poll(self, refresh: bool) -> None:
        instrument = self.instrument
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
                with self._task(SCAN):  # so that the last verdict does not stand for this scan
                    raise
            if scan:
                self._answer(self.product, Label(self.sample), [scan])

    def _refresh(self) -> None:
        instrument = self.instrument
        problem, due = instrument.problem, instrument.references_due
        instrument.refresh()
        if problem != instrument.problem:
            self.dismiss()  # the loss or return of the instrument is the news now
        elif due != instrument.references_due:
            self.changed()

    def _model(self, product: str) -> Model | None:
        """None if the camera alone judges the product."""
        if not self.instrument.absent:
            return self.products.model(product)
        if product != self.product:
            raise InputError(
                f"There is no product {product!r}. This kiosk grades by {self.product}."
            )
        return None

    def _answer(self, product: str, label: Label, scans: list[Spectra]) -> Record:
        with self._task(SCAN) as ending:
            signed = self._signed(label)
            if self._grading:
                record = self._grading.answer(
                    signed, self._model(product), lambda: self._repeats(scans)
                )
            else:
                model = self.products.model(product)
                record = self.station.answer(model, self._repeats(scans), signed).record
            ending["record"] = record.to_dict(spectra=False)
            # After a bad scan the same sample is tried again, under the same name.
            if record.outcome != "bad-scan" and self.sample == label.sample:
                self.sample = ""
        return record

    def _repeats(self, scans: list[Spectra]) -> list[Spectra]:
        scans = self._scans(SCAN, self.settings.repeats, scans)
        if not self.instrument.device.waits_for_operator:  # the screen promised a number
            scans[0] = scans[0].replace(samples=None)
        return scans

    def _scans(self, kind: str, wanted: int, scans: list[Spectra]) -> list[Spectra]:
        while len(scans) < wanted:
            if scans:
                self._report_progress(kind, len(scans), wanted)
            scans.append(self.instrument.device.scan())
        self.instrument.last_scan = scans[-1]
        return scans

    def _signed(self, label: Label) -> Label:
        return label._replace(operator=label.operator or self.settings.operator)

    def _report_progress(self, kind: str, done: int, total: int) -> None:
        self.activity = {"kind": kind, "done": done, "total": total}
        self._heard = time.monotonic()
        self.changed()

    @contextmanager
    def _alone(self) -> Iterator[None]:
        if not self._busy.acquire(blocking=False):
            raise _busy()
        try:
            if self.activity:  # begun by the instrument's own button
                raise _busy()
            yield
        finally:
            self._busy.release()

    @contextmanager
    def _task(self, kind: str) -> Iterator[dict[str, Any]]:
        """Takes down the old news at once, and publishes how this task ended, whatever happens."""
        ending: dict[str, Any] = {"kind": kind}
        self.latest = None
        self._report_progress(kind, 0, 1)
        try:
            yield ending
        except Exception as error:
            ending["error"] = explain(error)[1]
            raise
        finally:
            self._ended = time.monotonic()
            self.latest, self.activity = {**ending, "serial": next(self._serials)}, None
            if "record" not in ending:
                self.changed()  # before a reconnection, which may be slow
                self.instrument.refresh()
            self.changed()


def _busy() -> RefusedError:
    return RefusedError(409, "scan-running", "A scan is running. Wait for its result.")
