"""Puts the kiosk's parts together, and serves them until it is stopped."""

import os
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

import uvicorn

from edgenir.kiosk.access import Access, Guard
from edgenir.kiosk.api import Api
from edgenir.kiosk.controller import KioskController
from edgenir.kiosk.gpio import Panel
from edgenir.kiosk.grading import Grading
from edgenir.kiosk.mqtt import Broker, MqttPublisher
from edgenir.kiosk.products import Products
from edgenir.model import Model
from edgenir.records import Records
from edgenir_devices.drivers import Device
from edgenir_devices.errors import InputError

_TICKS_PER_PULSE = 20  # uvicorn ticks ten times a second
_MAX_CONNECTIONS = 100


class Kiosk(uvicorn.Server):
    def __init__(
        self, controller: KioskController, api: Api, access: Access, listener: socket.socket
    ) -> None:
        config = uvicorn.Config(
            Guard(api.application(), access),
            ws="none",
            lifespan="off",
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            limit_concurrency=_MAX_CONNECTIONS,
            timeout_graceful_shutdown=10,
        )
        super().__init__(config)
        self.controller, self._api, self._listener = controller, api, listener
        self.workers: list[Thread] = []
        host, port = listener.getsockname()[:2]
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{port}/"

    def serve_forever(self) -> None:
        self.run([self._listener])

    async def on_tick(self, counter: int) -> bool:
        """Feeds systemd's watchdog, as long as the instrument and the fleet are served too."""
        if counter % _TICKS_PER_PULSE == 0:
            alive = self.controller.responsive and all(map(Thread.is_alive, self.workers))
            _tell_systemd("READY=1\nWATCHDOG=1" if alive else "STATUS=A worker has stopped")
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if (self.controller.activity or {}).get("waits_for_operator"):
            self.controller.cancel()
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
    """It opens even if the instrument is unplugged or the disk full, so that it can say so."""
    with ExitStack() as cleanup:
        listener = cleanup.enter_context(_listen(access.host, port))
        cleanup.callback(device.close)
        for_scans, for_pages, for_fleet = (cleanup.enter_context(Records()) for _ in range(3))
        controller = KioskController(device, Products(models), for_scans, grading)
        publisher = MqttPublisher(broker, for_fleet) if broker else None
        kiosk = Kiosk(controller, Api(controller, for_pages, publisher, stick), access, listener)
        if pins:
            Panel(controller, pins, cleanup)
        helpers = (publisher, grading.camera if grading else None)
        for work in [controller.watch, *(helper.run for helper in helpers if helper)]:
            kiosk.workers.append(cleanup.enter_context(_in_background(work)))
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


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. "
            "If a kiosk is running already, stop it or choose another --port."
        ) from error
    # Without this, each answer's second packet would wait 40 ms for the first to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _tell_systemd(message: str) -> None:
    if sys.platform == "linux" and (address := os.environ.get("NOTIFY_SOCKET")):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
            abstract = address.startswith("@")
            line.sendto(message.encode(), socket.MSG_DONTWAIT, "\0" * abstract + address[abstract:])
