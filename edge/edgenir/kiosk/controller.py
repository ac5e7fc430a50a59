"""What can be done at the counter, from a page or a button: scans, checks and changes."""

import re
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from edgenir.grading.record import record_dict
from edgenir.inference.decision import Outcome
from edgenir.kiosk.errors import RefusedError
from edgenir.kiosk.grading import Grading
from edgenir.kiosk.instrument import Instrument
from edgenir.kiosk.news import News
from edgenir.kiosk.people import known_names
from edgenir.kiosk.products import Products
from edgenir.kiosk.settings import Settings
from edgenir.kiosk.tasks import Tasks
from edgenir.model import Model
from edgenir.records import CHECK, NOISE, SCAN, Record, Records
from edgenir.records.audit import Action, audited
from edgenir.station import Label, Station
from edgenir_devices.drivers import Device
from edgenir_devices.errors import EdgenirError, InputError
from edgenir_devices.spectra import Spectra

_DOUBLE_PRESS_S = 1.0
_SHIFT_S = 12 * 3600
#: The advice for these is to scan the same sample again.
_RESCAN_OUTCOMES = (Outcome.BAD_SCAN, Outcome.OUTLIER)
_RESCAN_CODES = re.compile(
    r"repeats-disagree|(stale|no)-reference|(check|noise)-.*|never-checked|records-restored"
)


class KioskController:
    """Carries out requests. `tasks` tells what is running, and `news` how the last one ended."""

    def __init__(
        self, device: Device, products: Products, records: Records, grading: Grading | None = None
    ) -> None:
        self.instrument = Instrument(device, grading.camera if grading else None)
        self.grading = grading
        self.products = products
        self.station = Station(records)
        self.settings = Settings.load()
        self.sample = ""  # the name that a button's scan will get
        self._shift = "", 0.0  # who has signed in with their PIN, and until when
        self.news = News()
        self.tasks = Tasks(self.instrument, self.news, self.changed)
        #: Called after every change, on the thread that made it.
        self.listeners: list[Callable[[], None]] = []
        #: Differs at every start, so that a page can tell that the kiosk was restarted.
        self.run = secrets.token_hex(4)
        self._last_tap: tuple[object, Record] | None = None

    @property
    def product(self) -> str:
        if self.grading and self.instrument.absent:
            return self.grading.name
        return self.products.chosen

    @property
    def operator(self) -> str:
        """The person who has signed in, unless their shift is over or they have been removed."""
        name, ends = self._shift
        return name if time.monotonic() < ends and name in known_names() else ""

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

    def scan(self, product: str | None, label: Label, tap: str | None = None) -> Record:
        """Scan a sample and record it. A repeated `tap` id returns the same record again."""
        product = product or self.product
        self._model(product)
        label, request = label.checked(), (tap, product, label)
        with self.tasks.alone():
            if tap and self._last_tap and self._last_tap[0] == request:
                return self._last_tap[1]
            with self.instrument.lock:
                record = self._answer(product, label, [])
            self._last_tap = request, record
            return record

    def press(self) -> None:
        """Scan for a wired button. What goes wrong reaches the operator as news."""
        if self.news.age_s > _DOUBLE_PRESS_S:
            with suppress(EdgenirError), self.tasks.alone(), self.instrument.lock:
                self._answer(self.product, Label(self.sample), [])

    def answer_button(self, scan: Spectra) -> None:
        """Answer a scan that was started on the instrument. The caller holds its lock."""
        self._answer(self.product, Label(self.sample), [scan])

    def take_reference(self, kind: str) -> None:
        with self.tasks.alone(), self.instrument.lock, self.tasks.run("reference") as ending:
            self.instrument.device.take_reference(kind)
            try:
                self.tasks.stop_if_cancelled()
            except RefusedError:  # it is due again, as the instrument may have lost the old one
                self.instrument.device.references.forget(kind)
                raise
            ending["reference"] = kind

    def check(self, product: str | None, sample: str, restart: bool, by: str = "") -> Record:
        """Scan the check sample. `by` is the supervisor who restarts the chart."""
        self.instrument.require_spectrometer()
        product, label = product or self.product, self._with_operator(Label(sample))
        self.products.model(product)
        label = label._replace(operator=by or label.operator)
        with self.tasks.alone(), self.instrument.lock, self.tasks.run(CHECK) as ending:
            model = self.products.model(product)  # it may have been replaced meanwhile
            next_scan = partial(self.tasks.next_scan, CHECK)
            record = self.station.run_check(
                self.instrument.device, model, label, restart, next_scan=next_scan
            )
            ending["record"] = record_dict(record)
        return record

    def test_noise(self) -> Record:
        self.instrument.require_spectrometer()
        with self.tasks.alone(), self.instrument.lock, self.tasks.run(NOISE) as ending:
            next_scan = partial(self.tasks.next_scan, NOISE)
            record = self.station.run_noise_test(
                self.instrument.device, self._with_operator(Label()), next_scan=next_scan
            )
            ending["record"] = record_dict(record)
        return record

    def changed(self) -> None:
        for listener in self.listeners:
            listener()

    def _model(self, product: str) -> Model | None:
        """Return the product's model, or None if the camera alone judges it."""
        if not self.instrument.absent:
            return self.products.model(product)
        if product != self.product:
            raise InputError(
                f"There is no product {product!r}. This kiosk grades by {self.product}."
            )
        return None

    def _answer(self, product: str, label: Label, scans: list[Spectra]) -> Record:
        is_export = bool(scans) and self.instrument.device.waits_for_operator
        with self.tasks.run(SCAN, is_export) as ending:
            ending["rescan"] = label.sample  # the name stays for another try
            recorded = self._with_operator(label)
            if self.grading:
                record = self.grading.answer(
                    recorded,
                    self._model(product),
                    lambda: self._repeats(scans),
                    self.tasks.stop_if_cancelled,
                )
            else:
                model = self.products.model(product)
                record = self.station.answer(model, self._repeats(scans), recorded).record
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
        rest = range(len(scans), total)
        scans = [*scans, *(self.tasks.next_scan(SCAN, done, total) for done in rest)]
        self.instrument.last_scan = scans[-1]
        if not self.instrument.device.waits_for_operator:  # the screen promised a number
            scans[0] = scans[0].replace(samples=None)
        return scans

    def _with_operator(self, label: Label) -> Label:
        return label._replace(operator=self.operator or label.operator or self.settings.operator)


def _calls_for_rescan(record: Record) -> bool:
    codes = (reason.code for reason in record.reasons)
    return record.outcome in _RESCAN_OUTCOMES or any(map(_RESCAN_CODES.fullmatch, codes))
