"""The collector and real stations, through a real Mosquitto."""

import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

import edgenir
from edgenir.fleet import outbox
from edgenir.fleet.broker import Broker
from edgenir.fleet.connection import Connection, RefusedError
from edgenir.fleet.protocol import MAX_MESSAGE_BYTES, Acknowledgement, decode
from edgenir.hub import findings, laboratory, rollout, search, stations
from edgenir.hub.collector import Collector
from edgenir.hub.database import Database
from edgenir.kiosk.keys import trust_key
from edgenir.records import Record, Records
from edgenir.records.laboratory import attach
from edgenir.signing.desk import SigningKey
from edgenir.sync import SyncError, sync
from tests.helpers import edgenir_cli, json_lines
from tests.servers import MOSQUITTO, POSTGRES, Mosquitto, Postgres, self_signed, wait_until

DEPLOY = Path(__file__).parents[3] / "edge/deploy"

pytestmark = pytest.mark.skipif(not MOSQUITTO, reason="needs mosquitto")


@pytest.fixture
def broker():
    with Mosquitto() as server:
        yield server


def scan(*samples):
    with Records() as records:
        for sample in samples:
            records.add(Record(sample=sample, outcome="ok"))


def samples(database):
    return [each.record.sample for each in search.select(database, search.Search())]


def connect(broker):
    connection = Connection(broker, lambda: False)
    connection.open()
    return closing(connection)


def ready(collector):
    wait_until(lambda: not collector.problem())


def test_bad_messages_are_set_aside_and_stop_nothing(broker, database):
    address = Broker.at(broker.url)
    topics = address.topics
    bad = {
        topics.records("north", "a"): b"\0\xff{",
        topics.records("south", "a"): b"[" * 100_000,
        topics.status("north", "a"): b" " * (MAX_MESSAGE_BYTES + 1),
        topics.status("<b> x", "a"): b"{}",
    }
    with Collector(address, database) as collector, connect(address) as connection:
        ready(collector)
        for topic, payload in bad.items():
            connection.publish(topic, [payload, payload])
        scan("a", "b")
        assert sync(broker.url, station="north").stored == 2
    assert samples(database) == ["a", "b"]
    kept = {each.topic: (each.size, each.repeats) for each in findings.latest_set_aside(database)}
    assert kept == {topic: (len(payload), 2) for topic, payload in bad.items()}


@pytest.mark.skipif(not POSTGRES, reason="needs postgresql")
def test_nothing_is_acknowledged_while_the_database_is_away(broker):
    with (
        Postgres() as postgres,
        Database(postgres.url) as database,
        Collector(Broker.at(broker.url), database) as collector,
    ):
        ready(collector)
        scan("a")
        sync(broker.url, station="north")
        postgres.kill()
        scan("b")
        with pytest.raises(SyncError, match="1 record is waiting"):
            sync(broker.url, timeout_s=0.7)
        assert "database" in collector.problem()
        postgres.start()
        sync(broker.url)
        assert samples(database) == ["a", "b"]


def test_an_order_outlasts_the_broker_and_a_new_hub_fills_again(broker, tmp_path):
    key, model = SigningKey.create(tmp_path / "key.pem"), edgenir.load("demo")
    trust_key(key.public, "desk", "Supervisor")
    scan("a")
    with Database() as database, Collector(Broker.at(broker.url), database) as collector:
        ready(collector)
        sync(broker.url, station="north")
        rollout.roll_out(
            database, rollout.add_model(database, key.sign(model), "").sha256, None, ""
        )
        broker.kill()
        wait_until(collector.problem)
        broker.start()
        ready(collector)
        assert [each.state for each in sync(broker.url).orders] == ["running"]
        wait_until(lambda: rollout.deployments(database)[0].running == model.checksum)
    with (
        Database(f"sqlite:///{tmp_path / 'new.sqlite'}") as database,
        Collector(Broker.at(broker.url), database) as collector,
    ):
        ready(collector)
        sync(broker.url)
        assert samples(database) == ["a"]


def laboratory_table(error):
    """Scan six samples, the first time, and return values that are `error` from the answers."""
    with Records() as records:
        if not records.count():
            edgenir_cli("scan", "--count", 6)
        scans = records.latest()[-6:]
    values = [str(each.predictions["fat"]["raw"] + error) for each in scans]
    return {"record": [str(each.number) for each in scans], "fat": values}


def withheld():
    (result,) = json_lines(edgenir_cli("scan", "--format", "json"))
    codes = [each["code"] for each in result["reasons"]]
    assert bool(codes) == (result["verdict"] == "inconclusive")
    return codes


def test_values_at_the_hub_withhold_verdicts_and_only_the_station_lifts_that(broker, database):
    with Collector(Broker.at(broker.url), database) as collector:
        ready(collector)
        wrong, right = laboratory_table(9), laboratory_table(0)
        sync(broker.url, station="north")
        assert withheld() == []
        laboratory.attach(database, wrong, "Manager")
        assert "there is no verdict" in edgenir_cli("sync", "--mqtt", broker.url).stderr
        assert withheld() == ["laboratory-disagrees"]
        assert edgenir_cli("records", "status").exit_code == 3
        assert "withdrawn no alarm" in edgenir_cli("records", "lift").stderr
        sync(broker.url)
        codes = [each.code for each in stations.overview(database)[0].problems]
        assert codes == ["laboratory-disagrees", "check-due"]

        laboratory.attach(database, right, "Manager")
        sync(broker.url)
        wait_until(lambda: "withdrawn" in stations.overview(database)[0].problems[0].text)
        assert withheld() == ["alarm-withdrawn"]
        assert edgenir_cli("records", "lift", "--by", "Mai").exit_code == 0
        sync(broker.url)
        assert withheld() == []
    trail = json_lines(edgenir_cli("records", "export", "--kind", "audit", "--format", "json"))
    assert [(each["action"], each["operator"]) for each in trail] == [
        ("alarm-raised", "Hub"),
        ("alarm-lifted", "Mai"),
    ]


def test_an_idle_station_hears_of_an_alarm_without_asking(broker):
    address, heard = Broker.at(broker.url), []

    def alarms():
        heard.extend(decode(Acknowledgement, each.payload) for each in idle.receive())
        return [each.target for head in heard[-1:] for each in head.alarms]

    with Database() as database, Collector(address, database) as hub, connect(address) as idle:
        ready(hub)
        wrong, right = laboratory_table(9), laboratory_table(0)
        chain = sync(broker.url, station="north").identity.chain
        idle.subscribe(address.topics.acknowledgement("north", chain))
        laboratory.attach(database, wrong, "Manager")
        wait_until(lambda: alarms() == ["fat"])
        laboratory.attach(database, right, "Manager")
        wait_until(lambda: alarms() == [])
    with Records() as records:
        assert outbox.has_head(records, heard[-1])
        assert heard[-1].number == records.last_number()


def test_an_alarm_from_the_stations_own_values_ends_there_and_not_at_the_hub(broker):
    with Database() as database, Collector(Broker.at(broker.url), database) as collector:
        ready(collector)
        wrong, right = laboratory_table(9), laboratory_table(0)
        with Records() as records:
            attach(records, wrong)
            sync(broker.url, station="north")
            attach(records, right)
            sync(broker.url)
            assert withheld() == []
            attach(records, wrong)
        sync(broker.url)
        laboratory.attach(database, right, "Manager")
        sync(broker.url)
        assert withheld() == ["laboratory-disagrees"]


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_the_shipped_broker_keeps_each_station_to_its_own_topics(tmp_path):
    (certificate, _), passwords = self_signed(tmp_path, "broker"), tmp_path / "passwords"
    passwords.write_text("hub:hub-word\nnorth:north-word\n")
    subprocess.run(["mosquitto_passwd", "-U", passwords], check=True)
    shutil.copy(DEPLOY / "mosquitto.acl", tmp_path)
    settings = (DEPLOY / "mosquitto.conf").read_text().replace("listener 8883\n", "")
    with Mosquitto(settings.replace("/etc/mosquitto/edgenir", str(tmp_path))) as broker:
        url = f"mqtts://{{}}@127.0.0.1:{broker.port}".format
        hub, north = (Broker.at(url(u), f"{u}-word", certificate) for u in ("hub", "north"))
        topics = hub.topics
        with Database() as database, Collector(hub, database) as collector:
            ready(collector)
            scan("a")
            sync(url("north"), password="north-word", authority=certificate)
            assert [each.station for each in stations.overview(database)] == ["north"]

        with connect(north) as station, connect(hub) as centre:
            others = [topics.records("south", "a"), topics.status("south", "a"), "edgenir/south"]
            hubs = [topics.orders("north"), topics.acknowledgement("north", "a"), topics.model("0")]
            for topic in others + hubs:
                with pytest.raises(RefusedError, match="Not authorized"):
                    station.publish(topic, [b"{}"])
            station.publish("edgenir/north", [b"{}"])
            station.subscribe(topics.orders("+"))
            for name in ("south", "north"):
                centre.publish(topics.orders(name), [b"{}"])
            assert [each.topic for each in wait_until(station.receive)] == [topics.orders("north")]
        for stranger in (north._replace(password="wrong"), north._replace(user="")):
            with pytest.raises(RefusedError):
                connect(stranger)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / "edgenir-hub.service"
    text = (DEPLOY / unit.name).read_text()
    unit.write_text(text.replace("/opt/edgenir-hub/bin/edgenir", "/bin/true"))
    run = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
