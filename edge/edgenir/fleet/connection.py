"""A connection to the broker, which keeps to the limits that the broker states."""

import logging
import socket
import ssl
import time
from collections.abc import Callable, Sequence
from typing import Any

from paho.mqtt.client import MQTTMessage
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edgenir.fleet.broker import Broker
from edgenir_devices.errors import EdgenirError

#: The pause before another try doubles from the first of these to the second.
FIRST_PAUSE_S, MAX_PAUSE_S = 0.5, 15

_POLL_S = 0.2
_TIMEOUT_S = 60
_MAX_IN_FLIGHT = 20  # paho's own limit
_MAX_PACKET_BYTES = 2**28 - 1  # the protocol's
_HEADER_BYTES = 16
_NO_SUBSCRIBERS = 0x10

_log = logging.getLogger(__name__)


class RefusedError(ConnectionError):
    """Trying again will not help, until someone changes a password, a rule or a certificate."""


class Connection:
    """One connection, driven by its caller's thread. Any wait ends when `stopped` is true."""

    def __init__(self, broker: Broker, stopped: Callable[[], bool]) -> None:
        self._broker, self.stopped = broker, stopped
        self._inbox: list[MQTTMessage] = []
        self._answers: dict[int, ReasonCode] = {}  # by packet number; 0 is the connection's
        self._limits: Properties | None = None
        self._disconnect_reason = "The link to the broker was lost."
        self._client = client = broker.client()
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_message = lambda _, __, message: self._inbox.append(message)
        client.on_publish = lambda _, __, mid, code, ___: self._answers.update({mid: code})
        client.on_subscribe = lambda _, __, mid, codes, ___: self._answers.update({mid: codes[0]})

    @property
    def window(self) -> int:
        """How many messages may await the broker's answer. paho does not read this limit."""
        return min(getattr(self._limits, "ReceiveMaximum", _MAX_IN_FLIGHT), _MAX_IN_FLIGHT)

    def max_payload_bytes(self, topic: str) -> int:
        limit: int = getattr(self._limits, "MaximumPacketSize", _MAX_PACKET_BYTES)
        return limit - len(topic.encode()) - _HEADER_BYTES

    def open(self) -> None:
        broker = self._broker
        try:
            self._client.connect(broker.host, broker.port, _TIMEOUT_S)
        except OSError as error:
            kind = RefusedError if isinstance(error, ssl.CertificateError) else ConnectionError
            cause = str(error.strerror or error).rstrip(".")
            raise kind(f"Cannot reach {broker.host}:{broker.port}: {cause}.") from error
        # Nagle's algorithm would hold a message that follows a small one for 40 ms.
        tcp: Any = self._client.socket()
        tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._answer_to(0, "the sign-in")
        if getattr(self._limits, "MaximumQoS", 1) < 1:
            raise RefusedError("The broker confirms no messages. It must allow QoS 1.")

    def close(self) -> None:
        self._client.disconnect()

    def subscribe(self, topic: str) -> None:
        self._answer_to(self._client.subscribe(topic, qos=1)[1], topic)

    def unsubscribe(self, topic: str) -> None:
        self._client.unsubscribe(topic)

    def publish(self, topic: str, payloads: Sequence[bytes], retain: bool = False) -> int:
        """Send up to `window` messages, and return how many in a row had a subscriber."""
        size, limit = max(map(len, payloads)), self.max_payload_bytes(topic)
        if size > limit:
            raise RefusedError(
                f"A message has {size} bytes, and the broker takes {limit}. Raise its limit."
            )
        sent = [self._client.publish(topic, each, 1, retain).mid for each in payloads]
        answers = [self._answer_to(mid, topic).value for mid in sent]
        return [*answers, _NO_SUBSCRIBERS].index(_NO_SUBSCRIBERS)

    def publish_unconfirmed(self, topic: str, payload: bytes, retain: bool = False) -> None:
        """Send with QoS 0 and no wait, for an answer that its receiver will ask for again."""
        self._client.publish(topic, payload, 0, retain)

    def receive(self) -> list[MQTTMessage]:
        """Return the messages that have arrived, after a short wait if there are none."""
        if not self._inbox and self._client.loop(_POLL_S):
            raise ConnectionError(self._disconnect_reason)
        self._answers.clear()  # paho reports unconfirmed messages too, and no one waits for those
        messages, self._inbox = self._inbox, []
        return messages

    def _answer_to(self, mid: int | None, subject: str) -> ReasonCode:
        deadline = time.monotonic() + _TIMEOUT_S
        while mid not in self._answers:
            if self._client.loop(_POLL_S) and mid not in self._answers:
                raise ConnectionError(self._disconnect_reason)
            if mid not in self._answers and (self.stopped() or time.monotonic() > deadline):
                raise ConnectionError("The broker does not answer.")
        answer = self._answers.pop(mid or 0)
        if answer.is_failure:
            is_permanent = answer in ("Not authorized", "Bad user name or password")
            kind = RefusedError if is_permanent else ConnectionError
            raise kind(f"The broker refused {subject}: {answer}.")
        return answer

    def _on_connect(self, _: Any, __: Any, ___: Any, code: ReasonCode, limits: Any) -> None:
        self._answers[0], self._limits = code, limits

    def _on_disconnect(self, _: Any, __: Any, flags: Any, code: ReasonCode, ___: Any) -> None:
        if flags.is_disconnect_packet_from_server:
            self._disconnect_reason = f"The broker ended the link: {code}."


def keep_connected(
    broker: Broker,
    serve: Callable[[Connection], None],
    on_error: Callable[[Exception], None],
    stopped: Callable[[], bool],
    max_pause_s: float = MAX_PAUSE_S,
) -> None:
    """Call `serve` with one new connection after another, until `stopped` is true."""
    pause = FIRST_PAUSE_S
    while not stopped():
        connection, began = Connection(broker, stopped), time.monotonic()
        try:
            connection.open()
            serve(connection)
        except Exception as error:  # the link must come back, whatever went wrong
            if not isinstance(error, OSError | EdgenirError):
                _log.exception("The link to the broker failed")
            on_error(error)
        finally:
            connection.close()
        if time.monotonic() - began > MAX_PAUSE_S:
            pause = FIRST_PAUSE_S
        deadline = time.monotonic() + pause
        while time.monotonic() < deadline and not stopped():
            time.sleep(_POLL_S / 2)
        pause = min(2 * pause, max_pause_s)
