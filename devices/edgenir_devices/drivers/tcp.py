"""Sockets with deadlines, for instruments on a network."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from edgenir_devices.drivers.deadline import Deadline
from edgenir_devices.errors import DeviceError, InputError

_CONNECT_S = 5


def host_and_port(address: str, default_port: int, driver: str) -> tuple[str, int]:
    try:
        parts = urlsplit(address)
        if parts.hostname and parts.hostname.encode("idna"):
            return parts.hostname, parts.port or default_port
    except ValueError:
        pass
    raise InputError(f"This device is written {driver}://HOST[:PORT], not '{driver}:{address}'.")


@contextmanager
def connection(host: str, port: int, deadline: Deadline, advice: str) -> Iterator[socket.socket]:
    """Open a connection. `advice` says what to check when the other side cannot be reached."""
    lost = DeviceError("unplugged", f"Nothing answers at {host}, port {port}. {advice}")
    timeout_s = min(deadline.remaining_s(), _CONNECT_S)
    try:
        link = socket.create_connection((host, port), timeout_s)
    except OSError as error:
        raise lost from error
    with link:
        try:
            yield link
        except TimeoutError as error:
            raise deadline.error from error
        except DeviceError:
            raise
        except OSError as error:
            raise lost from error


def receive(link: socket.socket, max_bytes: int, deadline: Deadline) -> bytes:
    """Read `max_bytes` bytes, or fewer if the other side closes first."""
    content = bytearray()
    while len(content) < max_bytes:
        link.settimeout(deadline.remaining_s())
        piece = link.recv(min(max_bytes - len(content), 65_536))
        if not piece:
            break
        content += piece
    return bytes(content)
