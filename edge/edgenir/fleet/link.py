"""The station's end of the protocol: sends records from the hub's head, and takes its orders."""

import logging
import time
from contextlib import suppress
from threading import Event
from typing import Any

from paho.mqtt.client import MQTTMessage

from edgenir.fleet import outbox
from edgenir.fleet.broker import Broker
from edgenir.fleet.connection import Connection, keep_connected
from edgenir.fleet.orders import OrderBook, Site
from edgenir.fleet.protocol import (
    STATUS_INTERVAL_S,
    Acknowledgement,
    Orders,
    ProtocolError,
    Status,
    decode,
    encode,
)
from edgenir.fleet.status import station_status
from edgenir.identity import Identity
from edgenir.quality.hub_alarms import update_hub_alarms
from edgenir.quality.model_status import is_raised_here
from edgenir.records import LABORATORY, Records
from edgenir_devices.errors import EdgenirError

NO_ANSWER = "The hub does not answer."

_ANSWER_TIMEOUT_S = 5
_MIN_STATUS_GAP_S = 1

_log = logging.getLogger(__name__)


class HubLink:
    """Sends a station's records and status to the hub, and follows its orders.

    A record counts as delivered once a running hub has said that it is stored.
    """

    def __init__(self, broker: Broker, records: Records, site: Site) -> None:
        self.broker, self._records, self._site = broker, records, site
        self.orders = OrderBook(site, records)
        self.identity: Identity | None = None
        with suppress(EdgenirError):  # such as a full disk, which `serve` will report
            self.identity = Identity.enrol(login=broker.user)
        self.problem: str | None = "Not connected yet."
        #: How many records the hub has confirmed to this object, and when it last made progress.
        self.stored, self.last_progress = 0, 0.0
        #: Whether the hub has every record, and the station's latest status.
        self.settled = False
        self._hub_exists = False
        self._reset()

    def _reset(self) -> None:
        self._head: Acknowledgement | None = None
        self._in_flight = self.settled = False
        self._asked_at = self._status_due = self._status_made_at = 0.0
        self._status, self._status_inputs = Status(), ()
        self._fetching: dict[str, str] = {}  # topic: digest

    @property
    def has_hub(self) -> bool:
        """Whether a hub has ever answered this station."""
        return self._hub_exists or bool(self._records.delivered(self._hub_destination))

    @property
    def waiting(self) -> int:
        return outbox.count_after(self._records, self._records.delivered(self._chain_destination))

    def describe(self) -> dict[str, Any]:
        return {"problem": self.problem, "waiting": self.waiting}

    def run(self, stop: Event) -> None:
        keep_connected(self.broker, self.serve, self.note_error, stop.is_set)

    def note_error(self, error: Exception) -> None:
        self.problem, self.settled = str(error), False

    def serve(self, connection: Connection) -> None:
        """Work until the connection is stopped, or the station has to start a new chain."""
        self._reset()
        identity = self.identity = Identity.enrol(login=self.broker.user)
        topics = self.broker.topics
        connection.subscribe(topics.orders(identity.station))
        connection.subscribe(topics.acknowledgement(identity.station, identity.chain))
        self.problem = NO_ANSWER if self.has_hub else "No hub has answered."
        while self.identity == identity:
            self.settled = False
            if self._asked_at and time.monotonic() - self._asked_at > _ANSWER_TIMEOUT_S:
                self._ask_again()
            self._follow_orders(connection)
            is_reported = self._send_status(connection, identity)
            self._send_batch(connection, identity)
            self.settled = is_reported and self._head is not None and not self._in_flight
            if connection.stopped():
                return
            for message in connection.receive():
                self._handle(message, identity)
        self.settled = False

    @property
    def _hub_destination(self) -> str:
        return f"hub {self.broker.topics.root}"

    @property
    def _chain_destination(self) -> str:
        identity = self.identity
        return f"{self._hub_destination} {identity.station} {identity.chain}" if identity else ""

    def _ask_again(self) -> None:
        """After a timeout, forget the hub's head. The answer to the next status brings it back."""
        self.problem = NO_ANSWER
        if self._in_flight or self.has_hub:
            self._status_due = 0 if self._in_flight else time.monotonic() + _ANSWER_TIMEOUT_S
        self._head, self._in_flight, self._asked_at = None, False, 0

    def _handle(self, message: MQTTMessage, identity: Identity) -> None:
        topic, payload, topics = message.topic, bytes(message.payload), self.broker.topics
        try:
            if topic == topics.orders(identity.station):
                orders = decode(Orders, payload) if payload else Orders()
                self.orders.take(orders.orders)
            elif topic in self._fetching and payload:
                self.orders.receive(self._fetching[topic], payload)
                self.last_progress = time.monotonic()
            elif topic == topics.acknowledgement(identity.station, identity.chain):
                head, self._hub_exists = decode(Acknowledgement, payload), True
                if not message.retain:  # the hub that left a retained one may since be lost
                    self._acknowledged(head._replace(alarms=()), identity)
                    self._take_alarms(head)
        except ProtocolError as error:
            _log.warning("A message on %s was ignored. %s", topic, error)

    def _acknowledged(self, head: Acknowledgement, identity: Identity) -> None:
        self.problem = None
        if self._in_flight and head == self._head:
            return  # it answers a status
        self._in_flight, self._asked_at = False, 0
        if not outbox.has_head(self._records, head):
            self._head, self.identity = None, identity.forked()
            return
        self._head, before = head, self._records.delivered(self._chain_destination)
        if head.number != before or not self.last_progress:
            self.last_progress = time.monotonic()
            self.stored += outbox.count_between(self._records, before, head.number)
            outbox.mark_delivered(
                self._records, head.number, self._chain_destination, self._hub_destination
            )

    def _take_alarms(self, head: Acknowledgement) -> None:
        """Keep the hub's alarms, unless it has yet to see a value that was attached here."""
        if self._head and not outbox.count_after(self._records, head.number, [LABORATORY]):
            known = [each for each in head.alarms if is_raised_here(self._records, each)]
            if update_hub_alarms(head.alarms, known):
                self._status_due = 0

    def _send_batch(self, connection: Connection, identity: Identity) -> None:
        if self._head is None or self._in_flight:
            return
        topic = self.broker.topics.records(identity.station, identity.chain)
        limit = connection.max_payload_bytes(topic)
        if batch := outbox.next_batch(self._records, self._head, identity.place, limit):
            connection.publish(topic, [batch])
            self._in_flight, self._asked_at = True, time.monotonic()

    def _send_status(self, connection: Connection, identity: Identity) -> bool:
        """Send the status if it is due or has changed. Return False if a change may be left."""
        now, reports, site = time.monotonic(), self.orders.reports(), self._site
        inputs: Any = reports, site.models(), site.problem(), self._records.last_number()
        if now < self._status_due:
            if inputs == self._status_inputs:
                return True
            if reports == self._status.reports and now - self._status_made_at < _MIN_STATUS_GAP_S:
                return False
        status = station_status(self._records, site, identity, reports)
        self._status_inputs, self._status_made_at = inputs, now
        if now >= self._status_due or status._replace(time="") != self._status:
            topic = self.broker.topics.status(identity.station, identity.chain)
            connection.publish(topic, [encode(status)], retain=True)
            self._status, self._status_due = status._replace(time=""), now + STATUS_INTERVAL_S
            self._asked_at = self._asked_at or time.monotonic()
        return True

    def _follow_orders(self, connection: Connection) -> None:
        self.orders.carry_out()
        wanted = {self.broker.topics.model(name): name for name in self.orders.wanted()}
        for topic in self._fetching.keys() - wanted:
            connection.unsubscribe(topic)
        for topic in wanted.keys() - self._fetching:
            connection.subscribe(topic)
        self._fetching = wanted
