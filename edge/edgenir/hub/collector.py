"""The hub's end of the broker: it stores what stations send, and publishes their orders."""

import logging
import time
from collections.abc import Callable
from functools import partial
from threading import Event, Thread
from typing import Self

from edgenir.fleet.broker import Broker
from edgenir.fleet.connection import Connection, keep_connected
from edgenir.fleet.protocol import Acknowledgement, Batch, Status, decode, encode
from edgenir.hub import bias, rollout
from edgenir.hub.database import Database, DatabaseError
from edgenir.hub.findings import put_aside
from edgenir.hub.store import heads, store_batch, store_status
from edgenir.quality.hub_alarms import HubAlarm
from edgenir_devices.errors import InputError

_ORDERS_EVERY_S = 0.5
_ALARMS_EVERY_S = 2
_MAX_PAUSE_S = 2

_log = logging.getLogger(__name__)


class Collector:
    """Works in two threads for as long as it is entered, and acknowledges only what is stored.

    It reads one message at a time, so a backlog waits at the stations and not in its memory. If
    the broker or the database is lost it connects again, and the stations repeat their last batch.
    """

    def __init__(self, broker: Broker, database: Database) -> None:
        self._broker, self._database, self._topics = broker, database, broker.topics
        self._stop = Event()
        self._problems: dict[str, str | None] = {"records": "Not connected yet.", "orders": None}
        jobs = {"records": self._collect, "orders": self._publish_orders}
        self.threads = [Thread(target=self._run, args=job, daemon=True) for job in jobs.items()]

    def __enter__(self) -> Self:
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for thread in self.threads:
            thread.join(timeout=5)

    def problem(self) -> str | None:
        """Say why records are not being collected, or orders not sent."""
        return self._problems["records"] or self._problems["orders"]

    def _run(self, job: str, serve: Callable[[Connection], None]) -> None:
        on_error = partial(self._report, job)
        keep_connected(self._broker, serve, on_error, self._stop.is_set, _MAX_PAUSE_S)

    def _report(self, job: str, error: Exception | None) -> None:
        before, self._problems[job] = self.problem(), str(error) if error else None
        if (problem := self.problem()) and problem != before and not self._stop.is_set():
            _log.warning(problem)

    def _collect(self, connection: Connection) -> None:
        connection.subscribe(self._topics.records("+", "+"))
        connection.subscribe(self._topics.status("+", "+"))
        announced, due = bias.fleet_alarms(self._database), time.monotonic() + _ALARMS_EVERY_S
        self._report("records", None)
        while not connection.stopped():
            if time.monotonic() > due:
                announced = self._announce_alarms(connection, announced)
                due = time.monotonic() + _ALARMS_EVERY_S
            for message in connection.receive():
                if message.payload:  # an empty one only clears a retained message
                    self._receive(connection, message.topic, bytes(message.payload), message.retain)

    def _receive(self, connection: Connection, topic: str, payload: bytes, retained: bool) -> None:
        try:
            station, chain, kind = self._topics.sender(topic)
            with self._database.write() as writing:
                if kind == "records":
                    head = store_batch(writing, station, chain, decode(Batch, payload))
                else:
                    head = store_status(writing, station, chain, decode(Status, payload), retained)
                head = head._replace(alarms=bias.alarms(writing, station))
        except DatabaseError:
            raise
        except Exception as error:  # whatever one station sends, the others must go on
            if not isinstance(error, InputError):
                _log.exception("Cannot store a message on %r.", topic)
            with self._database.write() as writing:
                put_aside(writing, topic, payload, str(error))
        else:
            self._acknowledge(connection, station, chain, head)

    def _announce_alarms(
        self, connection: Connection, announced: set[tuple[str, HubAlarm]]
    ) -> set[tuple[str, HubAlarm]]:
        """Tell each station whose alarms have changed, and return the alarms that now stand.

        It runs in the thread that stores records, so that no head is sent after a later one.
        """
        standing = bias.fleet_alarms(self._database)
        for station in {station for station, _ in standing ^ announced}:
            with self._database.write() as writing:
                alarms, chains = bias.alarms(writing, station), heads(writing, station)
            for chain, head in chains.items():
                self._acknowledge(connection, station, chain, head._replace(alarms=alarms))
        return standing

    def _acknowledge(
        self, connection: Connection, station: str, chain: str, head: Acknowledgement
    ) -> None:
        topic = self._topics.acknowledgement(station, chain)
        connection.publish_unconfirmed(topic, encode(head), retain=True)

    def _publish_orders(self, connection: Connection) -> None:
        """Publish all current orders, which the broker may have lost, and then each new one."""
        last, published = 0, set[str]()
        while not connection.stopped():
            last, changed = rollout.standing_orders(self._database, last)
            for station, orders in changed.items():
                for sha256 in {order.sha256 for order in orders.orders} - published:
                    content = rollout.model_file(self._database, sha256)
                    connection.publish(self._topics.model(sha256), [content], retain=True)
                    published.add(sha256)
                connection.publish(self._topics.orders(station), [encode(orders)], retain=True)
            self._report("orders", None)
            due = time.monotonic() + _ORDERS_EVERY_S
            while time.monotonic() < due and not connection.stopped():
                connection.receive()  # keeps the link alive, and notices its loss
