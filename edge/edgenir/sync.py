"""One visit to the hub, for a station that is not always connected."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from edgenir.fleet.broker import Broker
from edgenir.fleet.connection import RefusedError, keep_connected
from edgenir.fleet.link import NO_ANSWER, HubLink
from edgenir.fleet.orders import Site
from edgenir.fleet.protocol import OrderReport
from edgenir.identity import Identity
from edgenir.kiosk.products import Products
from edgenir.records import SCAN, Kind, Records, Selection
from edgenir.records.audit import BY_HUB
from edgenir.records.schema import detail
from edgenir_devices.errors import EdgenirError

_MAX_PAUSE_S = 2
_DOWNLOAD_TIMEOUTS = 4  # a model may take this many times as long as an answer
_LAST_CHANGE = (
    f"SELECT max(number) FROM records WHERE kind = ? AND {detail('facts.product')} = ? "
    f"AND {detail('action')} IN ('import', 'roll-back')"
)


class SyncError(EdgenirError, ConnectionError):
    """The hub has not stored every record. The rest still wait, and nothing is lost."""


class SyncReport(NamedTuple):
    """`stored` counts the records that the hub confirmed, and `orders` says how each order went."""

    identity: Identity
    stored: int
    orders: tuple[OrderReport, ...]


def sync(
    url: str,
    *,
    station: str | None = None,
    place: str | None = None,
    password: str | None = None,
    authority: Path | None = None,
    timeout_s: float = 30,
    progress: Callable[[int], None] = lambda _: None,
) -> SyncReport:
    """Send the data folder's waiting records to the hub, and take the models that it orders.

    Parameters
    ----------
    url
        The broker, as ``mqtts://USER@HOST:PORT/TOPIC``.
    station, place
        The station's name and where it is. Both are remembered.
    password
        The user's password. By default, ``EDGENIR_MQTT_PASSWORD``.
    authority
        The certificate that signed the broker's, if the system does not know it.
    timeout_s
        How long to go on without a word from the hub.
    progress
        Called now and then with the number of records stored so far.

    Returns
    -------
    SyncReport
        Once the hub has stored every record. Otherwise it raises `SyncError`.
    """
    password = os.environ.get("EDGENIR_MQTT_PASSWORD", "") if password is None else password
    broker = Broker.at(url, password, authority)
    identity = Identity.enrol(station, place, broker.user)
    with Records() as records:
        link, began = HubLink(broker, records, _Handheld(records)), time.monotonic()

        def stopped() -> bool:
            progress(link.stored)
            silence_s = time.monotonic() - max(began, link.last_progress)
            if link.orders.wanted() and link.last_progress:
                return silence_s > _DOWNLOAD_TIMEOUTS * timeout_s
            return link.settled or silence_s > timeout_s

        def failure() -> SyncError:
            count = link.waiting
            waiting = "1 record is" if count == 1 else f"{count} records are"
            return SyncError(f"{link.problem or NO_ANSWER} {waiting} waiting.")

        def on_error(error: Exception) -> None:
            link.note_error(error)
            if isinstance(error, RefusedError | EdgenirError):
                raise failure() from error

        keep_connected(broker, link.serve, on_error, stopped, _MAX_PAUSE_S)
        if not link.settled:
            raise failure()
        return SyncReport(link.identity or identity, link.stored, link.orders.reports())


class _Handheld(Site):
    """A station with no kiosk. Models may change at any time: a running `scan` keeps its own."""

    def __init__(self, records: Records) -> None:
        self._records, self._products = records, Products([])

    def products(self) -> list[dict[str, Any]]:
        return self._products.describe()

    def models(self) -> dict[str, str]:
        """Go by each product's last scan since its import, which may have named another file."""
        models = super().models()
        for name in models:
            ((imported,),) = self._records.database.rows(_LAST_CHANGE, Kind.AUDIT, name)
            for scan in self._records.latest(Selection(kind=SCAN, model=name, after=imported), 1):
                models[name] = scan.model_checksum
        return models

    def adopt(self, content: bytes) -> None:
        self._products.adopt(content, None, by=BY_HUB)
