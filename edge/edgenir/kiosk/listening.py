"""The web server of the kiosk and the hub: its socket, its TLS, and systemd's watchdog."""

import os
import socket
import ssl
import sys
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from edgenir_devices.errors import InputError

_MAX_CONNECTIONS = 100
_TICKS_PER_PULSE = 20  # uvicorn ticks ten times a second


class PageServer(uvicorn.Server):
    """Serves a page at `url`. It feeds systemd's watchdog as long as all `workers` are alive."""

    def __init__(self, app: ASGIApp, listener: socket.socket, tls: ssl.SSLContext | None) -> None:
        config = uvicorn.Config(
            app,
            ws="none",
            lifespan="off",
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            limit_concurrency=_MAX_CONNECTIONS,
            timeout_graceful_shutdown=10,
        )
        config.load()
        config.ssl = tls
        super().__init__(config)
        self._listener = listener
        host, port = listener.getsockname()[:2]
        self.url = f"http{'s' if tls else ''}://{f'[{host}]' if ':' in host else host}:{port}/"
        self.workers: list[Thread] = []

    def serve_forever(self) -> None:
        self.run([self._listener])

    def is_alive(self) -> bool:
        return all(map(Thread.is_alive, self.workers))

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if self.config.ssl:  # an idle client does not answer TLS's farewell, which is waited for
            connections: list[Any] = list(self.server_state.connections)
            for each in connections:
                if not each.cycle or each.cycle.response_complete:
                    each.transport.abort()
        await super().shutdown(sockets)

    async def on_tick(self, counter: int) -> bool:
        if counter % _TICKS_PER_PULSE == 0:
            tell_systemd(
                "READY=1\nWATCHDOG=1" if self.is_alive() else "STATUS=A worker has stopped"
            )
        return await super().on_tick(counter)


def tls_context(certificate: Path | None, key: Path | None) -> ssl.SSLContext | None:
    """Return a server's TLS settings, or None if neither file is given."""
    if not certificate:
        if key:
            raise InputError("--tls-key needs --tls-cert.")
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")  # a service cannot be asked for one
    except ssl.SSLError as error:
        raise InputError(
            f"Cannot serve HTTPS with {certificate}. Give a certificate in PEM form, and its "
            "private key, with no passphrase, as --tls-key."
        ) from error
    return context


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. "
            "If a kiosk or a hub is running already, stop it or choose another --port."
        ) from error
    # Without this, each answer's second packet would wait 40 ms for the first to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def tell_systemd(message: str) -> None:
    if sys.platform == "linux" and (address := os.environ.get("NOTIFY_SOCKET")):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
            abstract = address.startswith("@")
            line.sendto(message.encode(), socket.MSG_DONTWAIT, "\0" * abstract + address[abstract:])
