"""Serves the hub's page until it is stopped."""

import logging
import os
import ssl
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from edgenir.fleet.broker import is_loopback
from edgenir.hub.database import Database
from edgenir.hub.web.api import Api
from edgenir.hub.web.sign_in import SignIn
from edgenir.kiosk.access import Guard, OwnPageOnly
from edgenir.kiosk.listening import PageServer, listen
from edgenir.kiosk.people import people
from edgenir_devices.errors import InputError

_log = logging.getLogger(__name__)


@contextmanager
def open_page(
    database: Database,
    host: str = "127.0.0.1",
    port: int = 0,
    names: Sequence[str] = (),
    problem: Callable[[], str | None] = lambda: None,
    tls: ssl.SSLContext | None = None,
) -> Iterator[PageServer]:
    """Listen for the page's requests.

    `names` are further host names by which it is reached. `problem` says why nothing is being
    collected, or returns None.
    """
    public = not is_loopback(host)
    if public and not tls:
        raise InputError(
            f"To listen on {host!r}, give --tls-cert and --tls-key. Otherwise PINs and records "
            "would cross the network unencrypted."
        )
    api = Api(database, SignIn(database, os.environ.get("EDGENIR_HUB_TOKEN", "")), problem)
    with listen(host, port) as listener:
        if not people():
            _log.warning("No one can sign in yet. Run `edgenir people add NAME --role supervisor`.")
        access = OwnPageOnly("hub", [host, *names], public)
        yield PageServer(Guard(api.application(), access), listener, tls)
