"""The hub's end of the broker: it stores what stations send, and publishes their orders."""

import logging
import time
import uuid
from threading import Event
from typing import Any

import sqlalchemy as sql
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from edgenir.fleet import protocol
from edgenir.fleet.broker import Broker
from edgenir.fleet.protocol import Acknowledgement, Batch, Status
from edgenir.hub import rollout
from edgenir.hub.database import Database, DatabaseError
from edgenir.hub.findings import put_aside
from edgenir.hub.store import store_batch, store_status
from edgenir_devices.errors import InputError

_TURN_S = 0.1
_ORDERS_EVERY_S = 0.5
_TIMEOUT_S = 30
_RETRY_S = (0.25, 5)

_log = logging.getLogger(__name__)


class Collector:
    """Acknowledges a message only once it is stored.

    It takes one message at a time, so a backlog waits at the stations and not in its memory. If
    the broker or the database is lost it starts again, and the stations repeat what was in flight.
    """

    def __init__(self, broker: Broker, database: Database) -> None:
        self._broker, self._database, self._topics = broker, database, broker.topics
        #: Why nothing is being collected, or None.
        self.problem: str | None = "Not connected yet."
        self._inbox: list[MQTTMessage] = []
        self._answers: list[ReasonCode] = []
        self._last_order = 0
        self._published: set[str] = set()

    def run(self, stop: Event) -> None:
        """Collect until `stop` is set."""
        pause, longest = _RETRY_S
        while not stop.is_set():
            client = self._broker.client(f"edgenir-hub-{uuid.uuid4().hex[:8]}")
            try:
                self._connect(client)
                orders_due = 0.0
                while not stop.is_set():
                    if time.monotonic() > orders_due:
                        self._publish_orders(client)
                        orders_due = time.monotonic() + _ORDERS_EVERY_S
                        self._report(None)
                    self._turn(client)
                    while self._inbox:
                        self._receive(client, self._inbox.pop(0))
                        pause = _RETRY_S[0]
            except DatabaseError as error:
                self._report(str(error))
            except (OSError, ValueError) as error:
                self._report(f"Cannot use the broker {self._broker.host}: {error}")
            finally:
                client.disconnect()
            stop.wait(pause)
            pause = min(2 * pause, longest)

    def _connect(self, client: Client) -> None:
        # The broker may have lost its retained messages, so all orders are published again.
        self._inbox, self._answers, self._last_order, self._published = [], [], 0, set()
        client.on_message = lambda _, __, message: self._inbox.append(message)
        client.on_connect = client.on_publish = self._note_answer
        client.on_subscribe = lambda _, __, ___, answers, ____: self._answers.extend(answers)
        client.connect(self._broker.host, self._broker.port, 2 * _TIMEOUT_S)
        ends = time.monotonic() + _TIMEOUT_S
        while not client.is_connected():
            self._turn(client)
            if time.monotonic() > ends:
                raise ConnectionError("it does not answer.")
        topics = self._topics
        client.subscribe([(topics.records("+", "+"), 1), (topics.status("+", "+"), 1)])

    def _turn(self, client: Client) -> None:
        lost = client.loop(_TURN_S)
        refusals, self._answers = [each for each in self._answers if each.is_failure], []
        if refusals:
            raise ConnectionError(f"it refused: {refusals[0]}.")
        if lost:
            raise ConnectionError("the link was lost.")

    def _receive(self, client: Client, message: MQTTMessage) -> None:
        if not message.payload:  # someone has cleared a retained message
            return
        try:
            station, chain, kind = self._topics.sender(message.topic)
            with self._database.write() as connection:
                head = _store(connection, station, chain, kind, message)
        except DatabaseError:
            raise
        except Exception as error:  # whatever one station sends, the others must go on
            if not isinstance(error, InputError):
                _log.exception("Cannot store a message on %r.", message.topic)
            with self._database.write() as connection:
                put_aside(connection, message.topic, bytes(message.payload), str(error))
        else:
            topic = self._topics.acknowledgement(station, chain)
            client.publish(topic, protocol.encode(head), qos=1, retain=True)

    def _publish_orders(self, client: Client) -> None:
        self._last_order, changed = rollout.standing_orders(self._database, self._last_order)
        for station, orders in changed.items():
            for sha256 in {order.sha256 for order in orders.orders} - self._published:
                content = rollout.model_file(self._database, sha256)
                client.publish(self._topics.model(sha256), content, qos=1, retain=True)
                self._published.add(sha256)
            topic = self._topics.orders(station)
            client.publish(topic, protocol.encode(orders), qos=1, retain=True)

    def _report(self, problem: str | None) -> None:
        if problem != self.problem:
            _log.log(logging.WARNING if problem else logging.INFO, problem or "Collecting.")
        self.problem = problem

    def _note_answer(self, client: Client, _: Any, __: Any, answer: ReasonCode, ___: Any) -> None:
        self._answers.append(answer)


def _store(
    connection: sql.Connection, station: str, chain: str, kind: str, message: MQTTMessage
) -> Acknowledgement:
    if kind == "records":
        return store_batch(
            connection, station, chain, protocol.decode(Batch, bytes(message.payload))
        )
    status = protocol.decode(Status, bytes(message.payload))
    return store_status(connection, station, chain, status, live=not message.retain)
