"""Follows the hub's orders: which model files to fetch, and what became of each order."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from edgenir.fleet.protocol import (
    REFUSED,
    REPLACED,
    RUNNING,
    WAITING,
    Order,
    OrderReport,
    file_digest,
)
from edgenir.fleet.trial import has_answered, try_model, verified_model
from edgenir.quality.history import InstrumentId
from edgenir.records import Records
from edgenir.signing.signature import SignatureError
from edgenir_devices.errors import EdgenirError
from edgenir_devices.storage import load_json, save_json

_FILE = "orders"
_MAX_REASON_LENGTH = 1000


class SampleUnderWayError(EdgenirError):
    """The model cannot be changed just now."""


class Site(ABC):
    """What the link needs of a kiosk or a handheld."""

    @abstractmethod
    def products(self) -> list[dict[str, Any]]:
        """Describe each product, with its `name` and its model's `checksum`."""

    @abstractmethod
    def adopt(self, content: bytes) -> None:
        """Switch the model's product to it."""

    def between_samples(self) -> AbstractContextManager[None]:
        """Hold off new samples, or raise `SampleUnderWayError`."""
        return nullcontext()

    def models(self) -> dict[str, str]:
        """Return each product's checksum, which is empty if its model cannot be used."""
        return {each["name"]: each["checksum"] or "" for each in self.products()}

    def instrument(self) -> InstrumentId | None:
        """Return the instrument, or None to go by the latest scan."""
        return None

    def problem(self) -> tuple[str, str] | None:
        """Return the code and text of what keeps the instrument from scanning."""
        return None


class OrderBook:
    """Carries out each order once, so that a supervisor's later choice stands.

    A refusal is not stored: the next start tries again, as its cause may have been mended.
    """

    def __init__(self, site: Site, records: Records) -> None:
        self._site, self._records = site, records
        self._orders: tuple[Order, ...] = ()
        self._files: dict[str, bytes] = {}
        self._refusals: dict[Order, str] = {}
        self._done: dict[str, list[str]] = {}  # for each product, the order's id and the trial

    def take(self, orders: tuple[Order, ...]) -> None:
        self._done = load_json(_FILE, dict) or {}
        self._orders = tuple({order.product: order for order in orders}.values())
        self._refusals = {each: why for each, why in self._refusals.items() if each in orders}

    def wanted(self) -> set[str]:
        """Return the digests of the files to fetch."""
        return {order.sha256 for order in self._pending()} - set(self._files)

    def receive(self, sha256: str, content: bytes) -> None:
        if file_digest(content) == sha256:
            self._files[sha256] = content
            return
        for order in self._pending():
            if order.sha256 == sha256:
                self._refusals[order] = "The file that arrived is not the one that was ordered."

    def carry_out(self) -> None:
        """Install the models that have arrived, unless a sample is under way."""
        for order in self._pending():
            try:
                if order.sha256 in self._files:
                    trial = self._install(order, self._files[order.sha256])
                    self._done[order.product] = [order.id, trial]
                    save_json(_FILE, self._done)
            except SampleUnderWayError:
                break
            except EdgenirError as error:
                self._refusals[order] = _sentence(str(error)[:_MAX_REASON_LENGTH])
        needed = {order.sha256 for order in self._pending()}
        self._files = {name: file for name, file in self._files.items() if name in needed}

    def reports(self) -> tuple[OrderReport, ...]:
        return tuple(
            OrderReport(order.id, order.product, order.checksum, *self._state(order))
            for order in self._orders
        )

    def _state(self, order: Order) -> tuple[str, str]:
        done, trial = self._done.get(order.product, (None, ""))
        if done == order.id:
            if self._site.models().get(order.product) == order.checksum:
                return RUNNING, trial
            return REPLACED, "Another model has since been used at the station."
        if order in self._refusals:
            return REFUSED, self._refusals[order]
        if order.sha256 in self._files:
            return WAITING, "A sample is under way."
        return WAITING, "The model's file has not arrived."

    def _pending(self) -> list[Order]:
        return [order for order in self._orders if self._state(order)[0] == WAITING]

    def _install(self, order: Order, content: bytes) -> str:
        """Verify a model, try it and switch to it. Return how the trial went."""
        with self._site.between_samples():
            is_running = self._site.models().get(order.product) == order.checksum
            try:
                model = verified_model(order, content)
            except SignatureError as error:
                if is_running and error.code == "old-order":  # taken already, by any route
                    return ""
                raise
            # The scans since a bad model came into use are no test of the one before it.
            is_return = order.roll_back and has_answered(self._records, model)
            trial = "" if is_running else try_model(model, self._records, compare=not is_return)
            self._site.adopt(content)
            return trial


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].rstrip('.')}."
