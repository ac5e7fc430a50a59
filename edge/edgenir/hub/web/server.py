"""Serves the hub's page until it is stopped."""

import logging
import os
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import Thread

import uvicorn
from starlette.types import ASGIApp

from edgenir.hub.database import Database
from edgenir.hub.web.api import Api
from edgenir.hub.web.sign_in import SignIn
from edgenir.kiosk.access import Guard, OwnPageOnly, is_loopback
from edgenir.kiosk.people import people
from edgenir.kiosk.web import listen, page_url, server_config, tell_systemd

_TICKS_PER_PULSE = 20  # uvicorn ticks ten times a second

_log = logging.getLogger(__name__)


class Page(uvicorn.Server):
    """The server. It feeds systemd's watchdog as long as all its `workers` are alive."""

    def __init__(self, application: ASGIApp, listener: socket.socket) -> None:
        super().__init__(server_config(application))
        self._listener = listener
        self.url = page_url(listener)
        self.workers: list[Thread] = []

    def serve_forever(self) -> None:
        self.run([self._listener])

    async def on_tick(self, counter: int) -> bool:
        if counter % _TICKS_PER_PULSE == 0:
            alive = all(map(Thread.is_alive, self.workers))
            tell_systemd("READY=1\nWATCHDOG=1" if alive else "STATUS=A worker has stopped")
        return await super().on_tick(counter)


@contextmanager
def open_page(
    database: Database,
    host: str = "127.0.0.1",
    port: int = 0,
    names: Sequence[str] = (),
    problem: Callable[[], str | None] = lambda: None,
) -> Iterator[Page]:
    """Listen for the page's requests.

    `names` are further host names by which it is reached. `problem` says why nothing is being
    collected, or returns None.
    """
    public = not is_loopback(host)
    api = Api(database, SignIn(database, os.environ.get("EDGENIR_HUB_TOKEN", "")), problem)
    with listen(host, port) as listener:
        if not people():
            _log.warning("No one can sign in yet. Run `edgenir people add NAME --role supervisor`.")
        if public:
            _log.warning("The page is not encrypted. Put it behind a proxy with TLS or a VPN.")
        yield Page(Guard(api.application(), OwnPageOnly("hub", [host, *names], public)), listener)
