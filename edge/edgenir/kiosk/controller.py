"""What is going on at the counter. Pages, buttons and lamps all follow this one state."""

import logging
import re
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from threading import Event, Lock
from typing import Any

from edgenir.grading.record import record_dict
from edgenir.inference.decision import Outcome
from edgenir.kiosk.errors import RefusedError, explain
from edgenir.kiosk.grading import Grading
from edgenir.kiosk.instrument import Instrument
from edgenir.kiosk.news import READING_S, Ending, News, batch_of
from edgenir.kiosk.people import people
from edgenir.kiosk.products import Products
from edgenir.kiosk.settings import Settings
from edgenir.model import Model
from edgenir.records import CHECK, NOISE, SCAN, Record, Records, RecordsError
from edgenir.records.audit import Action, audited
from edgenir.station import Label, Station
from edgenir_devices.drivers import Device
from edgenir_devices.errors import DeviceError, EdgenirError, InputError, ModelError
from edgenir_devices.spectra import Spectra

_POLL_S = 0.1
_POLLS_PER_REFRESH = 10
_DOUBLE_PRESS_S = 1.0
_SHIFT_S = 12 * 3600
_HUNG_S = 660  # longer than any driver waits
_MAX_EXPORT_WAIT_S = 120  # after this, an export is more likely the next customer's
#: The advice for these is to scan the same sample again.
_RESCAN_OUTCOMES = (Outcome.BAD_SCAN, Outcome.OUTLIER)
_RESCAN_CODES = re.compile(
    r"repeats-disagree|(stale|no)-reference|(check|noise)-.*|never-checked|records-restored"
)

_log = logging.getLogger(__name__)


class KioskController:
    """One task runs at a time. `activity` describes it, and `news` how the last one ended."""

    def __init__(
        self, device: Device, products: Products, records: Records, grading: Grading | None = None
    ) -> None:
        self.instrument = Instrument(device, grading.camera if grading else None)
        self._grading = grading
        self.products = products
        self.station = Station(records)
        self.settings = Settings.load()
        self.sample = ""  # the name that a button's scan will get
        self._shift = "", 0.0  # who has signed in with their PIN, and until when
        self.activity: dict[str, Any] | None = None
        self.news = News()
        #: Called after every change, on the thread that made it.
        self.listeners: list[Callable[[], None]] = []
        self.run = secrets.token_hex(4)
        self._busy = Lock()
        self._cancelled = Event()
        self._last_tap: tuple[object, Record] | None = None
        self._heard = time.monotonic()

    @property
    def product(self) -> str:
        if self._grading and self.instrument.absent:
            return self._grading.name
        return self.products.chosen

    @property
    def operator(self) -> str:
        """The person who has signed in, unless their shift is over or they have been removed."""
        name, ends = self._shift
        return name if time.monotonic() < ends and name in _names() else ""

    @property
    def responsive(self) -> bool:
        return time.monotonic() - self._heard < _HUNG_S

    def state(self, records: Records) -> dict[str, Any]:
        # In this order, so that a task which ends meanwhile is not missed.
        activity, latest = self.activity, self.news.latest
        instrument, next_number, checks, model = self.instrument, None, None, None
        try:
            next_number = records.next_number()
            if not instrument.absent:
                checks = Station(records).qc_status(instrument.id, self.product).to_dict()
                model = self._model_status(records)
            cautions = [each for part in (checks, model) if part for each in part["cautions"]]
        except (RecordsError, InputError) as error:
            cautions = [explain(error)[1]]
        state: dict[str, Any] = {
            "run": self.run,
            "activity": activity,
            "latest": latest,
            "product": self.product,
            "sample": self.sample,
            "operator": self.operator,
            "has_people": bool(_names()),
            "next_number": next_number,
            "products": self.products.describe(),
            "instrument": instrument.describe(),
            "cautions": cautions,
            "checks": checks,
            "model_status": model,
            "settings": self.settings._asdict(),
        }
        if grading := self._grading:
            nir, video = not instrument.absent, grading.camera.video
            state["grading"] = {"name": grading.name, "nir": nir, "video": video}
        return state

    def select(self, product: str | None, sample: str | None, seen: int | None = None) -> None:
        """Set what the buttons scan, and take down the news unless it is later than `seen`."""
        name = None if sample is None else Label(sample).checked().sample
        if product is not None and self._model(product):
            self.products.choose(product)
        if name is not None:
            self.sample = name
        self.dismiss(seen)

    def configure(self, changes: dict[str, Any], by: str = "") -> None:
        settings = self.settings.changed(changes)
        with audited(Action.of_settings("settings", by, self.settings, settings)):
            settings.save()
        self.settings = settings
        self.changed()

    def adopt(self, content: bytes, records: Records, by: str = "") -> dict[str, Any]:
        """Import a model, if it fits the last sound scan that this instrument made."""
        self.instrument.require_spectrometer()
        report = self.products.adopt(content, self.instrument.recorded_scan(records), by)
        self.changed()
        return report

    def roll_back(self, product: str, by: str = "") -> dict[str, Any]:
        report = self.products.roll_back(product, by)
        self.changed()
        return report

    def set_operator(self, name: str) -> None:
        """Put this signed-in person's name to every record, or with no name, stop doing so."""
        self._shift = name, time.monotonic() + _SHIFT_S
        self.changed()

    @contextmanager
    def between_samples(self) -> Iterator[None]:
        """Wait until no task runs, and hold off new ones until the block ends."""
        with self.instrument.lock:
            yield

    def dismiss(self, seen: int | None = None) -> None:
        self.news.retire(seen)
        self.changed()

    def cancel(self) -> None:
        """End the running task with no record, as soon as the instrument lets go."""
        if self.activity:
            self._cancelled.set()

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
        """Scan for a wired button. What goes wrong reaches the operator as news."""
        if self.news.age_s > _DOUBLE_PRESS_S:
            with suppress(EdgenirError), self._alone(), self.instrument.lock:
                self._answer(self.product, Label(self.sample), [])

    def take_reference(self, kind: str) -> None:
        with self._alone(), self.instrument.lock, self._task("reference") as ending:
            self.instrument.device.take_reference(kind)
            ending["reference"] = kind

    def check(self, product: str | None, sample: str, restart: bool, by: str = "") -> Record:
        """`by` is the supervisor who restarts the chart."""
        self.instrument.require_spectrometer()
        product, label = product or self.product, self._signed(Label(sample))
        self.products.model(product)
        label = label._replace(operator=by or label.operator)
        with self._alone(), self.instrument.lock, self._task(CHECK) as ending:
            model = self.products.model(product)  # it may have been replaced meanwhile
            next_scan = partial(self._next_scan, CHECK)
            record = self.station.run_check(
                self.instrument.device, model, label, restart, next_scan=next_scan
            )
            ending["record"] = record_dict(record)
        return record

    def test_noise(self) -> Record:
        self.instrument.require_spectrometer()
        with self._alone(), self.instrument.lock, self._task(NOISE) as ending:
            next_scan = partial(self._next_scan, NOISE)
            record = self.station.run_noise_test(
                self.instrument.device, self._signed(Label()), next_scan=next_scan
            )
            ending["record"] = record_dict(record)
        return record

    def watch(self, stop: Event) -> None:
        """Until stopped: reconnects, listens for the instrument's button, and retires old news."""
        for turn in count():
            try:
                self._poll(refresh=turn % _POLLS_PER_REFRESH == 0)
            except Exception as error:
                if not isinstance(error, EdgenirError):  # which has been published as news
                    _log.exception("The instrument's driver failed")
                stop.wait(_POLLS_PER_REFRESH * _POLL_S)
            self._heard = time.monotonic()
            # A verdict must not stand for the next export, while that is being read.
            hold_s = READING_S if self.instrument.is_receiving else self.settings.hold_seconds
            if (latest := self.news.latest) and self.news.age_s > hold_s:
                self.dismiss(latest["serial"])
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
                # As a task, so that the last verdict does not stand for this scan.
                with self._task(SCAN, instrument.device.waits_for_operator) as ending:
                    ending["rescan"] = self.sample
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

    def _model_status(self, records: Records) -> dict[str, Any] | None:
        try:
            model = self.products.model(self.product)
        except (InputError, ModelError):  # the state's `products` tell of that
            return None
        return Station(records).model_status(self.instrument.id, model).to_dict()

    def _answer(self, product: str, label: Label, scans: list[Spectra]) -> Record:
        is_export = bool(scans) and self.instrument.device.waits_for_operator
        with self._task(SCAN, is_export) as ending:
            ending["rescan"] = label.sample  # the name stays for another try
            signed = self._signed(label)
            if self._grading:
                record = self._grading.answer(
                    signed,
                    self._model(product),
                    lambda: self._repeats(scans),
                    self._stop_if_cancelled,
                )
            else:
                model = self.products.model(product)
                record = self.station.answer(model, self._repeats(scans), signed).record
            ending["record"] = record_dict(record)
            if record.outcome == Outcome.BAD_SCAN and record.scans:
                fitting = self.products.that_fit(record.scans)
                ending["other_products"] = [] if product in fitting else fitting
            if not _calls_for_rescan(record):
                del ending["rescan"]
                if self.sample == label.sample:
                    self.sample = ""
        return record

    def _repeats(self, scans: list[Spectra]) -> list[Spectra]:
        total = self.settings.repeats
        scans = [*scans, *(self._next_scan(SCAN, done, total) for done in range(len(scans), total))]
        self.instrument.last_scan = scans[-1]
        if not self.instrument.device.waits_for_operator:  # the screen promised a number
            scans[0] = scans[0].replace(samples=None)
        return scans

    def _next_scan(self, kind: str, done: int, total: int) -> Spectra:
        device = self.instrument.device
        if total > 1 or device.waits_for_operator:
            self._report_progress(kind, done, total, device.waits_for_operator)
        scan = self._wait_for_export() if device.waits_for_operator else device.scan()
        self.instrument.last_scan = scan
        self._stop_if_cancelled()
        return scan

    def _wait_for_export(self) -> Spectra:
        ends = time.monotonic() + _MAX_EXPORT_WAIT_S
        while (scan := self.instrument.device.button_scan()) is None:
            self._cancelled.wait(_POLL_S)
            self._stop_if_cancelled()
            if time.monotonic() > ends:
                raise DeviceError("no-export", f"No scan was exported in {_MAX_EXPORT_WAIT_S} s.")
        return scan

    def _stop_if_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise RefusedError(409, "cancelled", "It was cancelled, and nothing was recorded.")

    def _signed(self, label: Label) -> Label:
        return label._replace(operator=self.operator or label.operator or self.settings.operator)

    def _report_progress(self, kind: str, done: int, total: int, waits: bool = False) -> None:
        self.activity = {"kind": kind, "done": done, "total": total, "waits_for_operator": waits}
        self._heard = time.monotonic()
        self.changed()

    @contextmanager
    def _alone(self) -> Iterator[None]:
        if not self._busy.acquire(blocking=False):
            raise _busy()
        try:
            if self.activity or self.instrument.is_receiving:  # begun on the instrument
                raise _busy()
            yield
        finally:
            self._busy.release()

    @contextmanager
    def _task(self, kind: str, is_export: bool = False) -> Iterator[Ending]:
        """Take down the old news at once, and publish how this task ended, whatever happens."""
        ending: Ending = {"kind": kind}
        earlier = self.news.retire()
        if not (is_export and earlier and _is_answer(earlier) and self.news.age_s < READING_S):
            earlier = None
        self._cancelled.clear()
        self._report_progress(kind, 0, 1)
        try:
            yield ending
        except Exception as error:
            ending["error"] = explain(error)[1]
            raise
        finally:
            if is_export and (earlier or self.instrument.is_receiving):
                ending["batch"] = batch_of(ending, earlier)
                ending["batch"]["complete"] = not self.instrument.is_receiving
            self.news.publish(ending)
            self.activity = None
            if "record" not in ending:
                self.changed()  # before a reconnection, which may be slow
                self.instrument.refresh()
            self.changed()


def _names() -> list[str]:
    try:
        return [person.name for person in people()]
    except InputError:  # scans go on, and the next sign-in reports the damage
        return []


def _is_answer(ending: Ending) -> bool:
    return bool(ending["kind"] == SCAN and ending.get("error", {}).get("code") != "cancelled")


def _calls_for_rescan(record: Record) -> bool:
    codes = (reason.code for reason in record.reasons)
    return record.outcome in _RESCAN_OUTCOMES or any(map(_RESCAN_CODES.fullmatch, codes))


def _busy() -> RefusedError:
    return RefusedError(409, "scan-running", "A scan is running. Wait for its result.")
