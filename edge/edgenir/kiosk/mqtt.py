"""Sends records to an MQTT broker. The records are the queue, so nothing waits only in memory."""

import socket
import ssl
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from edgenir.kiosk.access import is_loopback
from edgenir.records import Records, RecordsError, Selection
from edgenir.records.record import to_json
from edgenir_devices.errors import InputError

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_BATCH = 20
_TURN_S = 0.25
_PATIENCE_S = 30
_RETRY_S = (0.5, 30)


class Broker(NamedTuple):
    host: str
    port: int
    topic: str
    user: str = ""
    password: str = ""
    tls: ssl.SSLContext | None = None

    @classmethod
    def at(cls, url: str, password: str = "", authority: Path | None = None) -> "Broker":
        """`authority` is the certificate to trust, in place of the system's."""
        try:
            parts = urlsplit(url)
            host, port = parts.hostname, parts.port or _PORTS[parts.scheme]
        except (KeyError, ValueError):
            host = None
        if not host or parts.password or set("+#?") & set(unquote(url)):
            raise InputError(
                "A broker is written mqtts://USER@HOST:PORT/TOPIC, with no wildcard. "
                "Its password goes in EDGENIR_MQTT_PASSWORD."
            )
        if parts.scheme == "mqtt" and (authority or (password and not is_loopback(host))):
            raise InputError("mqtt:// is not encrypted. With a password or a CA, use mqtts://.")
        if password and not parts.username:
            raise InputError("The password needs a user, as in mqtts://USER@HOST.")
        try:
            tls = ssl.create_default_context(cafile=authority) if parts.scheme == "mqtts" else None
        except OSError as error:
            raise InputError(f"{authority} is not a certificate in PEM form.") from error
        topic = unquote(parts.path).strip("/") or f"edgenir/{socket.gethostname()}"
        return cls(host, port, topic, unquote(parts.username or ""), password, tls)

    def __repr__(self) -> str:
        return f"{self.host}:{self.port}/{self.topic}"


class MqttPublisher:
    """Delivers each record at least once, in order. A receiver drops repeats by their `id`."""

    def __init__(self, broker: Broker, records: Records) -> None:
        self._broker, self._records = broker, records
        self._problem: str | None = "Not connected yet."
        self._waiting = 0
        self._answers: list[ReasonCode] = []

    def describe(self) -> dict[str, Any]:
        return {"broker": str(self._broker), "problem": self._problem, "waiting": self._waiting}

    def run(self, stop: Event) -> None:
        pause, longest = _RETRY_S
        while not stop.is_set():
            # MQTT 5, because a broker that speaks 3.1.1 acknowledges what its rules throw away.
            client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
            try:
                self._backlog()
                self._connect(client)
                while not stop.is_set():
                    self._send_batch(client)
                    self._problem, pause = None, _RETRY_S[0]
            except (OSError, RecordsError, ValueError) as error:
                self._problem = str(error)
            finally:
                client.disconnect()
            stop.wait(pause)
            pause = min(2 * pause, longest)

    def _connect(self, client: Client) -> None:
        broker = self._broker
        if broker.user:
            client.username_pw_set(broker.user, broker.password or None)
        if broker.tls:
            client.tls_set_context(broker.tls)
        client.on_connect = client.on_publish = self._note_answer
        self._exchange(client, 1, lambda: client.connect(broker.host, broker.port, _PATIENCE_S))

    def _backlog(self) -> Selection:
        sent, last = self._records.delivered(str(self._broker)), self._records.last_number()
        self._waiting = last - sent
        return Selection(after=sent, before=last + 1)

    def _send_batch(self, client: Client) -> None:
        backlog = self._backlog()
        if not self._waiting:
            if client.loop(_TURN_S):
                raise ConnectionError("The link to the broker was lost.")
            return
        batch = list(islice(self._records.select(backlog), _BATCH))

        def publish() -> None:
            for record in batch:
                client.publish(self._broker.topic, to_json(record.to_dict(spectra=False)), qos=1)

        self._exchange(client, len(batch), publish)
        # Laboratory entries are not sent, so a short batch stands for the whole backlog.
        done = batch[-1].number if len(batch) == _BATCH else (backlog.before or 1) - 1
        self._records.mark_delivered(str(self._broker), done)

    def _exchange(self, client: Client, count: int, send: Callable[[], object]) -> None:
        """Returns once the broker has accepted all that was sent."""
        self._answers.clear()
        send()
        ends = time.monotonic() + _PATIENCE_S
        while len(self._answers) < count:
            lost = client.loop(_TURN_S)
            if refusals := [answer for answer in self._answers if answer.is_failure]:
                raise ConnectionError(f"The broker refused: {refusals[0]}.")
            if lost or time.monotonic() > ends:
                raise ConnectionError("The link to the broker was lost.")

    def _note_answer(self, client: Client, _: Any, __: Any, answer: ReasonCode, ___: Any) -> None:
        self._answers.append(answer)
