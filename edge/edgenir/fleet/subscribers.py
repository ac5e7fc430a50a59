"""Publishes results as plain JSON, for any program that subscribes."""

import time
from threading import Event
from typing import Any

from edgenir.fleet.broker import Broker
from edgenir.fleet.connection import FIRST_PAUSE_S, MAX_PAUSE_S, Connection, keep_connected
from edgenir.fleet.outbox import count_after, mark_delivered
from edgenir.identity import Identity
from edgenir.records import CHECK, NOISE, SCAN, Kind, Records
from edgenir.records.record import to_json

_KINDS = (SCAN, CHECK, NOISE, Kind.RESTORE)
_WAITING = f"+kind IN ({', '.join('?' * len(_KINDS))}) AND number > ?"


class ResultPublisher:
    """Delivers each result at least once, in order. A subscriber drops repeats by their `id`."""

    def __init__(self, broker: Broker, records: Records) -> None:
        self._broker, self._records = broker, records
        self._problem: str | None = "Not connected yet."

    @property
    def delivered(self) -> int:
        return self._records.delivered(str(self._broker))

    def describe(self) -> dict[str, Any]:
        waiting = count_after(self._records, self.delivered, _KINDS)
        return {"problem": self._problem, "waiting": waiting}

    def run(self, stop: Event) -> None:
        keep_connected(self._broker, self._serve, self._note_error, stop.is_set)

    def _note_error(self, error: Exception) -> None:
        self._problem = str(error)

    def _serve(self, connection: Connection) -> None:
        topic, due, pause = self._broker.topic, 0.0, 0.0
        while not connection.stopped():
            if time.monotonic() < due:
                connection.receive()
                continue
            count = 1 if pause else connection.window  # one is enough to find a subscriber
            batch = self._records.query(_WAITING, [*_KINDS, self.delivered], count, 0, False)
            if not batch:
                self._problem = None
                connection.receive()
                continue
            identity = Identity.load()  # for records from before the station had a name
            origin = {"station": identity.station, "place": identity.place} if identity else {}
            results = [to_json(origin | record.to_dict(spectra=False)) for record in batch]
            if received := connection.publish(topic, results):
                mark_delivered(self._records, batch[received - 1].number, str(self._broker))
                self._problem, pause = None, 0
            else:
                self._problem = f"Nothing subscribes to {topic}."
                pause = min(max(2 * pause, FIRST_PAUSE_S), MAX_PAUSE_S)
                due = time.monotonic() + pause
