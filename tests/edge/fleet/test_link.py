"""Stations against the real hub, through a real broker."""

import os
import shutil
import sqlite3
import time
from contextlib import closing, contextmanager
from threading import Thread

import pytest

from edgenir import Model, load
from edgenir.fleet.connection import Connection
from edgenir.fleet.protocol import Order, Orders, encode, file_digest
from edgenir.fleet.trial import try_model
from edgenir.hub import rollout, schema, stations
from edgenir.hub.collector import Collector
from edgenir.hub.database import Database
from edgenir.identity import Identity
from edgenir.kiosk.keys import trust_key
from edgenir.records import Records
from edgenir.signing.desk import SigningKey
from edgenir.sync import SyncError, sync
from edgenir_devices.drivers.sim import unseen_tecator
from edgenir_devices.errors import ModelError
from edgenir_devices.storage import home_folder
from edgenir_models import Calibrator
from tests.edge.fleet.mosquitto import PASSWORD
from tests.edge.kiosk.harness import serving
from tests.helpers import column, edgenir_cli
from tests.servers import wait_until

DEMO = load("demo")


@contextmanager
def running_hub(mosquitto, name="hub"):
    with (
        Database(f"sqlite:///{mosquitto.folder / name}.sqlite") as database,
        Collector(mosquitto.broker(user="hub"), database) as collector,
    ):
        while collector.problem():
            time.sleep(0.02)
        yield database


@pytest.fixture
def hub(mosquitto):
    with running_hub(mosquitto) as database:
        yield database


@pytest.fixture
def visit(mosquitto):
    url = f"mqtts://kiosk@127.0.0.1:{mosquitto.port}/dairy"
    given = {"password": PASSWORD, "authority": mosquitto.certificate}
    return lambda **options: sync(url, **given | options)


@pytest.fixture
def key(tmp_path):
    key = SigningKey.create(tmp_path / "key.pem")
    trust_key(key.public, "desk", "")
    return key


def scan(count):
    edgenir_cli("scan", "--count", count)


def hashes_at(hub):
    return sorted(row.hash for row in hub.rows(schema.records.select()))


def own_hashes():
    with Records() as records:
        return sorted(link for (link,) in records.database.rows("SELECT hash FROM records"))


def successor(change=lambda values: values):
    """Another model of the demo's product, trained on the simulator's table."""
    table = unseen_tecator()
    calibrator = Calibrator("pls", name=DEMO.name)
    calibrator.fit(table.replace(values=change(table.values)), column(table, "fat"))
    return calibrator.model_


def order(hub, content):
    rollout.roll_out(hub, rollout.add_model(hub, content, "").sha256, None, "")


def fate(visit, hub):
    """Sync until the hub's latest order has arrived, and return what became of it."""
    (wanted,) = rollout.standing_orders(hub, 0)[1]["kiosk"].orders
    return wait_until(lambda: [each for each in visit().orders if each.id == wanted.id])[0]


def test_sync_delivers_every_record_once(mosquitto, hub, monkeypatch):
    scan(80)
    edgenir_cli("records", "attach", "--record", 1, "--value", "fat=1")
    monkeypatch.setenv("EDGENIR_MQTT_PASSWORD", PASSWORD)
    url = f"mqtts://kiosk@127.0.0.1:{mosquitto.port}/dairy"
    command = "sync", "--mqtt", url, "--mqtt-ca", mosquitto.certificate
    run, count = edgenir_cli(*command, "--place", "Bay 2"), len(own_hashes())
    assert run.stdout == f"The hub has every record of kiosk (Bay 2): {count} new.\n"
    assert ": 0 new" in edgenir_cli(*command).stdout
    assert hashes_at(hub) == own_hashes()


def test_a_lost_hubs_word_does_not_count_and_a_rebuilt_one_fills_again(mosquitto, visit):
    scan(3)
    with running_hub(mosquitto):
        visit()
    with pytest.raises(SyncError, match="hub does not answer"):
        visit(timeout_s=0.5)
    with running_hub(mosquitto, "rebuilt") as rebuilt:
        visit()
        assert hashes_at(rebuilt) == own_hashes()


@pytest.mark.parametrize("fault", [{"password": "wrong"}, {"station": "another"}])
def test_a_refusal_ends_a_sync_at_once(hub, visit, fault):
    scan(2)
    with pytest.raises(SyncError, match=r"Not authorized\. 2 records are waiting"):
        visit(timeout_s=600, **fault)


@pytest.mark.parametrize("later_scans", [0, 2, 5])
def test_a_copied_folder_is_kept_apart(hub, visit, tmp_path, monkeypatch, later_scans):
    scan(3)
    first, original = visit().identity, os.environ["EDGENIR_HOME"]
    shutil.copytree(home_folder(), tmp_path / "copy")
    scan(2)
    visit()
    expected = set(own_hashes())
    monkeypatch.setenv("EDGENIR_HOME", str(tmp_path / "copy"))
    if later_scans:
        scan(later_scans)
    copy = visit().identity
    assert (copy.forked_from, copy.station) == (first.chain, first.station)
    assert set(hashes_at(hub)) == expected | set(own_hashes())
    left = next(each for each in stations.overview(hub) if each.superseded)
    assert (left.waiting, left.check_state) == (0, None)
    monkeypatch.setenv("EDGENIR_HOME", original)
    assert visit().identity == Identity.load() == first


def test_an_edited_or_removed_record_stops_no_later_one(hub, visit):
    scan(5)
    with closing(sqlite3.connect(home_folder() / "records.sqlite")) as file, file:
        file.execute("UPDATE records SET note = x'41ff', details = '{' WHERE number = 2")
        file.execute("DELETE FROM records WHERE number = 3")
    assert visit().stored == 4
    assert hashes_at(hub) == own_hashes()


def test_a_kiosks_backlog_is_what_the_hub_lacks(mosquitto):
    def fleet():
        return {name: kiosk.state()["fleet"][name] for name in ("hub", "waiting")}

    with serving(broker=mosquitto.broker()) as kiosk, mosquitto.subscriber() as received:
        with running_hub(mosquitto):
            kiosk.scan()
            wait_until(lambda: fleet() == {"hub": True, "waiting": 0})
        kiosk.scan(), kiosk.scan()
        wait_until(lambda: len(received) == 3)
        assert fleet() == {"hub": True, "waiting": 2}
        with running_hub(mosquitto) as hub:
            wait_until(lambda: fleet()["waiting"] == 0)
            assert hashes_at(hub) == own_hashes()
    assert {message.topic for message in received} == {"dairy/1"}


def test_a_handheld_takes_a_model_scans_with_it_and_rolls_back(mosquitto, hub, visit, key):
    def in_use():
        edgenir_cli("scan", DEMO.name, "--device", "sim", "--count", 5)
        with Records() as records:
            return records.latest(count=1)[0].model_checksum

    visit()
    new, old_order = successor(), key.sign(DEMO)
    order(hub, old_order)
    assert (fate(visit, hub).state, in_use()) == ("running", DEMO.checksum)
    order(hub, key.sign(new))
    assert "of the last" in fate(visit, hub).reason
    assert in_use() == new.checksum
    replay = Orders((Order("again", DEMO.name, DEMO.checksum, file_digest(old_order)),))
    broker = mosquitto.broker(user="hub")
    with closing(Connection(broker, lambda: False)) as connection:
        connection.open()
        connection.publish(broker.topics.orders("kiosk"), [encode(replay)], retain=True)
    assert "already had this signature" in visit().orders[0].reason
    assert in_use() == new.checksum
    order(hub, key.sign(DEMO))
    assert (fate(visit, hub).state, in_use()) == ("running", DEMO.checksum)


def test_the_hub_is_told_when_a_handheld_goes_on_scanning_with_its_old_file(hub, visit, key):
    def after_scanning_with(model):
        edgenir_cli("scan", model, "--device", "sim")
        (report,) = visit().orders
        wait_until(lambda: rollout.deployments(hub)[0].state == report.state)
        codes = [each.code for each in stations.overview(hub)[0].problems]
        return report.state, rollout.deployments(hub)[0].running, "order-replaced" in codes

    (old_file := home_folder() / "old.enir").write_bytes(key.sign(DEMO))
    edgenir_cli("scan", old_file, "--device", "sim")
    visit()
    order(hub, key.sign(new := successor()))
    assert fate(visit, hub).state == "running"
    assert after_scanning_with(old_file) == ("replaced", DEMO.checksum, True)
    assert after_scanning_with(DEMO.name) == ("running", new.checksum, False)


def test_a_station_that_trusts_no_key_takes_no_model(hub, visit, tmp_path):
    visit()
    order(hub, SigningKey.create(tmp_path / "key.pem").sign(DEMO))
    report = fate(visit, hub)
    assert report.state == "refused"
    assert "trusts no key" in report.reason


def test_a_model_that_refuses_the_stations_samples_does_not_fit():
    scan(10)
    with Records() as records:
        foreign = successor(lambda values: values[:, ::-1].copy())
        with pytest.raises(ModelError, match="does not fit this station"):
            try_model(foreign, records)
        assert "range and signal" in try_model(foreign, records, compare=False)


def test_a_kiosk_switches_only_between_samples(mosquitto, hub, key):
    def orders():
        return [(each["state"], each["reason"]) for each in kiosk.state()["fleet"]["orders"]]

    new, answers = successor(), []
    with serving([Model(key.sign(DEMO))], broker=mosquitto.broker()) as kiosk:
        wait_until(lambda: kiosk.state()["fleet"]["hub"])
        kiosk.device.may_finish.clear()
        sample = Thread(target=lambda: answers.append(kiosk.scan().json()))
        sample.start()
        wait_until(lambda: kiosk.controller.tasks.activity)
        order(hub, key.sign(new))
        wait_until(lambda: orders() == [("waiting", "A sample is under way.")])
        kiosk.device.may_finish.set()
        sample.join()
        wait_until(lambda: rollout.deployments(hub)[0].state == "running")
        answers.append(kiosk.scan().json())
        used = [kiosk.records.get(each["record"]).model_checksum for each in answers]
    assert used == [DEMO.checksum, new.checksum]
