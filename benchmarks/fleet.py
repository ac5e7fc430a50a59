"""A simulated fleet against `edgenir hub`, Mosquitto and PostgreSQL, all on this Linux machine.

`python -m benchmarks.fleet [load] [kills] [models] [--records N] [--stations N] [--kills N]`
"""

import argparse
import json
import multiprocessing
import os
import random
import selectors
import statistics
import tempfile
import time
import uuid
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from pathlib import Path
from threading import Event, Thread

from benchmarks.common import EDGENIR, duration, print_header, print_row  # isort: skip
import sqlalchemy as sql

import edgenir
from edgenir.fleet.broker import Broker
from edgenir.fleet.link import HubLink
from edgenir.fleet.protocol import (
    Acknowledgement,
    Batch,
    Entry,
    ProductStatus,
    Status,
    decode,
    encode,
)
from edgenir.hub import findings, rollout, schema, search
from edgenir.hub.database import Database, DatabaseError
from edgenir.identity import Identity
from edgenir.records import LABORATORY, Record, Records
from edgenir.records.record import Axis, digest, timestamp, to_row
from edgenir.station import Label, Station
from edgenir_devices.drivers import open_device
from tests.servers import Mosquitto, Postgres, Server, wait_until

TOKEN = uuid.uuid4().hex
BATCH_BYTES = 256 * 2**10
FORK = multiprocessing.get_context("fork")  # 200 stations then share one copy of the libraries


class Hub(Server):
    def __init__(self, broker, postgres):
        super().__init__()
        own = {"EDGENIR_HOME": str(self.folder), "EDGENIR_HUB_TOKEN": TOKEN}
        self.options = {"env": {**os.environ, **own}}
        self.command = [EDGENIR, "hub", "--mqtt", broker.url, "--database", postgres.url]
        self.command += ["--port", self.port]


@contextmanager
def servers():
    with (
        Mosquitto() as broker,
        Postgres() as postgres,
        Hub(broker, postgres) as hub,
        Database(postgres.url) as database,
    ):
        yield broker, postgres, hub, database


def simulated_scans(count=40):
    """Return real records of the simulated instrument, spectra included."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["EDGENIR_HOME"] = folder
        with Records() as records, open_device("sim") as device:
            station, model = Station(records), edgenir.load("demo")
            for _ in range(count):
                station.answer(model, [device.scan()], Label("sample"))
            return [each for each in records.select() if each.scans]


def cpu_seconds(pid):
    """Return the CPU time of a process, with that of its ended children."""
    with suppress(OSError):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
    return 0


def memory_mb(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def stored(database):
    return database.rows(sql.select(sql.func.sum(schema.chains.c.records)))[0][0] or 0


class Sender:
    """A station with a long backlog, which it makes up as it goes, in a real station's batches."""

    def __init__(self, broker, name, scans, count):
        self.name, self.count, self.done = name, count, False
        self.scans, self.rows = scans, [to_row(each) for each in scans]
        self.axes = {self.rows[0].axis: Axis.of(scans[0].scans)}
        self.topics, self.client = broker.topics, broker.client()
        self.start, self.head = datetime.now(UTC) - timedelta(days=60), None
        self.client.on_message = self.answered
        self.client.connect(broker.host, broker.port, 3600)
        self.client.subscribe(self.topics.acknowledgement(name, "a"), 1)
        products = (ProductStatus(scans[0].model, scans[0].model_checksum, "ok"),)
        status = Status(f"Centre {name}", last_number=count, products=products)
        self.client.publish(self.topics.status(name, "a"), encode(status), 1)

    def answered(self, _, __, message):
        head = decode(Acknowledgement, message.payload)
        self.done = head.number == self.count
        if not self.done:
            after = head.number, head.hash
            batch = Batch(f"Centre {self.name}", *after, tuple(self.entries(*after)), self.axes)
            self.client.publish(self.topics.records(self.name, "a"), encode(batch), 1)

    def entries(self, number, link):
        size = 0
        while size <= BATCH_BYTES and number < self.count:
            number += 1
            row = self.rows[number % len(self.rows)]
            if number % 100 == 0:  # a laboratory value for the scan before
                scan = self.scans[(number - 1) % len(self.scans)]
                value = scan.predictions["fat"]["value"] or 20
                entry = Record(LABORATORY, about=number - 1)
                row = to_row(entry.with_details(laboratory={"fat": f"{value + 0.2:.2f}"}))
            moment = timestamp(self.start + timedelta(days=60 * number / self.count))
            sample = f"{self.name}-{number}"
            row = row._replace(number=number, id=str(uuid.uuid4()), time=moment, sample=sample)
            link = digest([link, *row])
            size += len(row.results) + len(row.details) + len(row.spectra or b"")
            yield Entry(row, link)


def send_backlogs(url, scans, stations, count):
    senders = [Sender(Broker.at(url), f"s{at:03}", scans, count) for at in range(stations)]
    with selectors.DefaultSelector() as selector:
        for sender in senders:
            selector.register(sender.client.socket(), selectors.EVENT_READ, sender.client)
        while not all(sender.done for sender in senders):
            writing = [each.client for each in senders if each.client.want_write()]
            for client in writing:
                client.loop_write()
            for key, _ in selector.select(0.001 if writing else 1):
                key.data.loop_read()


def timed_overview(hub):
    """Return the seconds that the overview takes over HTTP, and its stations."""
    began = time.perf_counter()
    with closing(HTTPConnection("127.0.0.1", hub.port)) as page:
        page.request("GET", "/api/stations", headers={"Authorization": f"Bearer {TOKEN}"})
        stations = json.load(page.getresponse())["stations"]
    return time.perf_counter() - began, stations


def load(options, scans):
    count = options.records // options.stations
    total = count * options.stations
    with servers() as (broker, postgres, hub, database):
        pid = hub.process.pid
        time.sleep(1)  # the senders never repeat themselves, so the hub must have subscribed
        arguments = broker.url, scans, options.stations, count
        senders = FORK.Process(target=send_backlogs, args=arguments, daemon=True)
        idle, began, samples = cpu_seconds(pid), time.monotonic(), []
        senders.start()
        while senders.is_alive():
            samples.append((stored(database), memory_mb(pid), timed_overview(hub)[0]))
            senders.join(0.5)
        seconds, hub_cpu = time.monotonic() - began, cpu_seconds(pid) - idle
        database_cpu = sum(map(cpu_seconds, [postgres.process.pid, *postgres.children()]))
        rows = database.rows(sql.select(sql.func.count()).select_from(schema.records))[0][0]
        at_rest, stations = zip(*(timed_overview(hub) for _ in range(20)), strict=True)
        assert rows == stored(database) == total == sum(each["records"] for each in stations[0])
        assert not findings.latest_findings(database) + findings.latest_set_aside(database)

        print_row(
            f"Storing {total:,} records from {options.stations} stations",
            f"{total / seconds:,.0f} a second ({seconds:.0f} s)",
        )
        print_row(
            "CPU time for each record",
            f"hub {duration(hub_cpu / total)}, PostgreSQL {duration(database_cpu / total)}",
        )
        peaks = [
            max((mb for done, mb, _ in samples if done <= total * share), default=0)
            for share in (0.1, 0.5, 1)
        ]
        print_row(
            "The hub's memory after a tenth, half and all",
            ", ".join(f"{mb:.0f} MB" for mb in peaks),
        )
        for name, times in {
            "while storing": [s[2] for s in samples],
            "afterwards": at_rest,
        }.items():
            text = f"median {duration(statistics.median(times))}, slowest {duration(max(times))}"
            print_row(f"`GET /api/stations` {name}", text)
        searches = {
            "A station's latest 50 records": search.Search("s001"),
            "A search of all records for a word that none has": search.Search(words="absent"),
        }
        for name, wanted in searches.items():
            began = time.perf_counter()
            search.latest(database, wanted)
            print_row(name, duration(time.perf_counter() - began))
        size = database.rows(sql.text("SELECT pg_database_size(current_database())"))[0][0]
        print_row("Disk for each record, with its spectrum", f"{size / total / 1000:.1f} kB")


def run_station(home, url, scans=(), key=None):
    """Be a real station, which adds a record every 50 ms until a file named `stop` appears."""
    from edgenir.kiosk.keys import trust_key
    from edgenir.sync import _Handheld

    os.environ["EDGENIR_HOME"] = str(home)
    if key and not Identity.load():
        trust_key(key, "desk", "benchmark")
    Identity.enrol(home.name)
    sent = Records()
    link = HubLink(Broker.at(url), sent, _Handheld(sent))
    Thread(target=link.run, args=[Event()], daemon=True).start()
    with Records() as records:
        while scans and not (home.parent / "stop").exists():
            records.add(random.choice(scans))
            time.sleep(0.05)
    Event().wait()


class StationProcess:
    def __init__(self, *arguments):
        self.arguments = arguments
        arguments[0].mkdir()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self.process = FORK.Process(target=run_station, args=self.arguments, daemon=True)
        self.process.start()

    def kill(self):
        self.process.kill()
        self.process.join()


def kills(options, scans):
    """Kill one part after another with SIGKILL, each time once records are flowing again."""
    with servers() as (broker, postgres, hub, database), ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        homes = [folder / f"s{at}" for at in range(6)]
        stations = [stack.enter_context(StationProcess(home, broker.url, scans)) for home in homes]
        parts = {"hub": [hub], "broker": [broker], "database": [postgres], "stations": stations}
        chance, counts = random.Random(0), Counter()
        order = [*parts] * (options.kills // len(parts))
        chance.shuffle(order)

        def progress():
            with suppress(DatabaseError):
                return stored(database)

        for name in order:
            before = wait_until(progress, 90)
            wait_until(lambda before=before: (progress() or 0) > before, 90)
            time.sleep(chance.uniform(0, 0.3))
            victim = chance.choice(parts[name])
            victim.kill()
            victim.start()
            counts[name] += 1
        (folder / "stop").touch()
        time.sleep(1)
        made = Counter()
        for home in homes:
            with Records(home / "records.sqlite") as records:
                rows = records.database.rows("SELECT number, hash FROM records")
                made.update((home.name, *row) for row in rows)
        with suppress(TimeoutError):
            wait_until(lambda: (progress() or 0) >= made.total(), 90)
        query = sql.select(schema.chains.c.station, *schema.records.c["number", "hash"])
        query = query.where(schema.chains.c.id == schema.records.c.chain)
        kept = Counter(map(tuple, database.rows(query)))
        counted = database.rows(sql.select(sql.func.sum(schema.totals.c.scans)))[0][0]
        print_row(
            f"{counts.total()} kills: " + ", ".join(f"{name} {counts[name]}" for name in parts),
            f"of {made.total():,} records, {(made - kept).total()} lost and "
            f"{(kept - made).total()} doubled; the totals count {counted:,}; "
            f"{len(findings.latest_findings(database))} findings",
        )


def models(options, _):
    from edgenir.signing.desk import SigningKey

    with servers() as (broker, *_, database), ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ["EDGENIR_HOME"] = str(folder)
        key = SigningKey.create(folder / "key.pem")
        content = key.sign(edgenir.load("demo"))
        homes = [folder / f"s{at:03}" for at in range(options.stations + 1)]
        *_, absent = [
            stack.enter_context(StationProcess(home, broker.url, (), key.public)) for home in homes
        ]
        known = sql.select(sql.func.count()).where(schema.chains.c.last_number > 0)
        wait_until(lambda: database.rows(known)[0][0] == len(homes), 120, 0.5)
        absent.kill()

        def seconds_until_running(count):
            began = time.monotonic()
            running = lambda: sum(each.state == "running" for each in rollout.deployments(database))  # noqa: E731
            wait_until(lambda: running() >= count, 180, 0.2)
            return duration(time.monotonic() - began)

        rollout.roll_out(database, rollout.add_model(database, content, "").sha256, None, "")
        name = f"A model of {len(content) / 1000:.0f} kB, until {options.stations} stations run it"
        print_row(name, seconds_until_running(options.stations))
        absent.start()
        print_row("One that was offline, from its return", seconds_until_running(len(homes)))


def main():
    parts = {"load": load, "kills": kills, "models": models}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--stations", type=int, default=200)
    parser.add_argument("--kills", type=int, default=100)
    options, scans = parser.parse_args(), simulated_scans()
    print_header("Simulated fleet", "Result")
    for name in options.parts:
        parts[name](options, scans)


if __name__ == "__main__":
    main()
