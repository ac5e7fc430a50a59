"""A broker's address and credentials."""

import logging
import socket
import ssl
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion

from edgenir.fleet.protocol import Topics
from edgenir_devices.errors import InputError

_PORTS = {"mqtt": 1883, "mqtts": 8883}

_log = logging.getLogger(__name__)


class Broker(NamedTuple):
    """Where a broker is, and how to sign in. `topic` takes the results as plain JSON."""

    host: str
    port: int
    topic: str
    user: str = ""
    password: str = ""
    tls: ssl.SSLContext | None = None

    @classmethod
    def at(cls, url: str, password: str = "", authority: Path | None = None) -> "Broker":
        """Read a URL. `authority` is the certificate to trust, in place of the system's."""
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
        if parts.scheme == "mqtt" and not is_loopback(host):
            _log.warning("mqtt:// is not encrypted, so others may read the records. Use mqtts://.")
        if password and not parts.username:
            raise InputError("The password needs a user, as in mqtts://USER@HOST.")
        try:
            tls = ssl.create_default_context(cafile=authority) if parts.scheme == "mqtts" else None
        except OSError as error:
            raise InputError(f"{authority} is not a certificate in PEM form.") from error
        topic = unquote(parts.path).strip("/") or f"edgenir/{socket.gethostname()}"
        return cls(host, port, topic, unquote(parts.username or ""), password, tls)

    @property
    def topics(self) -> Topics:
        """The fleet's topics, beside `topic`, so that a subscriber to dairy/# gets only results."""
        return Topics(self.topic.partition("/")[0] + "-fleet")

    def client(self, client_id: str = "") -> Client:
        """Return a client with the credentials and TLS set, not yet connected."""
        # MQTT 5, because a broker that speaks 3.1.1 acknowledges what its rules throw away.
        client = Client(CallbackAPIVersion.VERSION2, client_id, protocol=MQTTv5)
        if self.user:
            client.username_pw_set(self.user, self.password or None)
        if self.tls:
            client.tls_set_context(self.tls)
        return client

    def __repr__(self) -> str:
        return f"{self.host}:{self.port}/{self.topic}"


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
