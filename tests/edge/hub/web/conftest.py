"""The hub's page on a loopback port, over the records of two simulated stations."""

from threading import Thread
from types import SimpleNamespace

import httpx
import pytest

from edgenir import load
from edgenir.fleet.outbox import next_batch
from edgenir.fleet.protocol import Acknowledgement, Batch, ProductStatus, Status, decode
from edgenir.hub.database import Database
from edgenir.hub.store import store_batch, store_status
from edgenir.hub.web.server import open_page
from edgenir.kiosk.people import set_person
from edgenir.records import Records
from edgenir.station import Label, Station
from edgenir_devices.drivers import open_device
from tests.edge.kiosk.harness import PIN
from tests.servers import wait_until

MARKUP = '<img src="x" onerror="document.title=1">=1+1'


def deliver(database, path, name, place, check_state):
    """Store 12 checks and the samples S0 to S11, which are the simulator's first rows."""
    model = load("demo")
    with Records(path) as records, open_device(f"sim?seed={len(name)}") as device:
        station = Station(records)
        for _ in range(12):
            station.run_check(device, model, Label())
        for row in range(12):
            station.answer(model, [device.scan()], Label(f"S{row}", note=place))
        batch = decode(Batch, next_batch(records, Acknowledgement(), place, 2**24))
    status = Status(place, products=(ProductStatus(model.name, model.checksum, check_state),))
    with database.write() as connection:
        store_batch(connection, name, "first", batch)
        store_status(connection, name, "first", status)
    return batch


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGENIR_HUB_TOKEN", token := "t" * 16)
    set_person("manager", "supervisor", PIN, "test")
    hub = SimpleNamespace(problem=None, token=token, markup=MARKUP)
    with Database() as database, open_page(database, problem=lambda: hub.problem) as page:
        hub.batch = deliver(database, tmp_path / "east.sqlite", "east", "Intake", "ok")
        deliver(database, tmp_path / "north.sqlite", "north", MARKUP, "failed")
        thread = Thread(target=page.serve_forever)
        thread.start()
        try:
            wait_until(lambda: page.started)
            with httpx.Client(base_url=f"{page.url}api", timeout=30, trust_env=False) as http:
                http.post("session", json={"name": "manager", "pin": PIN}).raise_for_status()
                hub.database, hub.url, hub.http = database, page.url, http
                yield hub
        finally:
            page.should_exit = True
            thread.join()
