"""Puts the kiosk's parts together, and serves them until it is stopped."""

import logging
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Event, Thread

from edgenir.fleet.broker import Broker, is_loopback
from edgenir.kiosk.access import Access, Guard
from edgenir.kiosk.api import Api
from edgenir.kiosk.controller import KioskController
from edgenir.kiosk.gpio import Panel
from edgenir.kiosk.grading import Grading
from edgenir.kiosk.listening import PageServer, listen
from edgenir.kiosk.mqtt import MqttPublisher
from edgenir.kiosk.poller import Poller
from edgenir.kiosk.products import Products
from edgenir.model import Model
from edgenir.records import Records
from edgenir_devices.drivers import Device

_log = logging.getLogger(__name__)


class Kiosk(PageServer):
    """The kiosk's web server, with its controller and its poller."""

    def __init__(
        self, controller: KioskController, api: Api, access: Access, listener: socket.socket
    ) -> None:
        super().__init__(Guard(api.application(), access), listener, access.tls)
        self.controller, self.poller, self._api = controller, Poller(controller), api

    def is_alive(self) -> bool:
        return self.poller.responsive and super().is_alive()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if (self.controller.tasks.activity or {}).get("waits_for_operator"):
            self.controller.tasks.cancel()
        self._api.changes.announce()  # ends the requests that are waiting for a change
        await super().shutdown(sockets)


@contextmanager
def open_kiosk(
    models: Sequence[Model],
    device: Device,
    access: Access,
    port: int,
    pins: dict[str, int] | None = None,
    broker: Broker | None = None,
    grading: Grading | None = None,
    stick: Path | None = None,
) -> Iterator[Kiosk]:
    """Start a kiosk, even with the instrument unplugged or the disk full, so that it says so."""
    with ExitStack() as cleanup:
        listener = cleanup.enter_context(listen(access.host, port))
        if not (access.tls or is_loopback(access.host)):
            _log.warning("The kiosk's traffic is not encrypted. Give --tls-cert and --tls-key.")
        cleanup.callback(device.close)
        for_scans, for_pages, for_fleet = (cleanup.enter_context(Records()) for _ in range(3))
        controller = KioskController(device, Products(models), for_scans, grading)
        publisher = MqttPublisher(broker, for_fleet, controller) if broker else None
        kiosk = Kiosk(controller, Api(controller, for_pages, publisher, stick), access, listener)
        if pins:
            Panel(controller, pins, cleanup)
        links = (publisher.hub, publisher.subscribers) if publisher else ()
        helpers = (kiosk.poller, *links, grading.camera if grading else None)
        for helper in filter(None, helpers):
            kiosk.workers.append(cleanup.enter_context(_in_background(helper.run)))
        yield kiosk


@contextmanager
def _in_background(work: Callable[[Event], None]) -> Iterator[Thread]:
    stop = Event()
    thread = Thread(target=work, args=[stop], daemon=True)
    thread.start()
    try:
        yield thread
    finally:
        stop.set()
        thread.join(timeout=2)
