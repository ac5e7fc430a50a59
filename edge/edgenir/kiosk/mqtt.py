"""The kiosk's links to a broker: one to the hub, and one for programs that subscribe."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from edgenir.fleet.broker import Broker
from edgenir.fleet.link import HubLink
from edgenir.fleet.orders import SampleUnderWayError, Site
from edgenir.fleet.subscribers import ResultPublisher
from edgenir.kiosk.controller import KioskController
from edgenir.quality.history import InstrumentId
from edgenir.records import Records, RecordsError
from edgenir.records.audit import BY_HUB


class MqttPublisher:
    """Holds the links `hub` and `subscribers`. Each has a thread, so neither delays the other."""

    def __init__(self, broker: Broker, records: Records, controller: KioskController) -> None:
        self._broker = broker
        self.hub = HubLink(broker, records, _KioskSite(controller, records))
        self.subscribers = ResultPublisher(broker, records)

    def describe(self) -> dict[str, Any]:
        """Describe the hub's link for the page, or the subscribers' if no hub has answered."""
        identity = self.hub.identity
        state: dict[str, Any] = {
            "broker": str(self._broker),
            "station": identity and identity.station,
            "place": identity and identity.place,
            "forked": bool(identity and identity.forked_from),
            "orders": [report._asdict() for report in self.hub.orders.reports()],
            "hub": False,
            "subscribers": None,
        }
        try:
            if not self.hub.has_hub:
                return state | self.subscribers.describe()
            subscribers = self.subscribers.describe() if self.subscribers.delivered else None
            return state | self.hub.describe() | {"hub": True, "subscribers": subscribers}
        except RecordsError as error:
            return state | {"problem": str(error), "waiting": None}


class _KioskSite(Site):
    def __init__(self, controller: KioskController, records: Records) -> None:
        self._controller, self._records = controller, records

    def products(self) -> list[dict[str, Any]]:
        return self._controller.products.describe()

    @contextmanager
    def between_samples(self) -> Iterator[None]:
        if self._controller.tasks.activity:
            raise SampleUnderWayError
        with self._controller.between_samples():
            yield

    def adopt(self, content: bytes) -> None:
        self._controller.adopt(content, self._records, by=BY_HUB)

    def instrument(self) -> InstrumentId:
        return self._controller.instrument.id

    def problem(self) -> tuple[str, str] | None:
        problem = self._controller.instrument.problem
        return (problem["code"], problem["text"]) if problem else None
