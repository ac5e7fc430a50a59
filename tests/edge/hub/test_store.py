"""What the hub makes of real stations' records, on SQLite and on PostgreSQL."""

import csv
import random
import shutil
import time
from types import SimpleNamespace

import pytest

import edgenir
from edgenir.fleet import outbox
from edgenir.fleet.protocol import (
    Acknowledgement,
    Batch,
    OrderReport,
    ProductStatus,
    Status,
    decode,
)
from edgenir.hub import audit, export, findings, laboratory, rollout, schema, search, stations
from edgenir.hub.bias import alarms, biases
from edgenir.hub.database import Database, DatabaseError
from edgenir.hub.search import Search
from edgenir.hub.store import store_batch, store_status
from edgenir.quality.history import InstrumentId
from edgenir.records import Record, Records, Selection
from edgenir.records.backup import back_up
from edgenir.records.laboratory import attach, read_table
from edgenir.signing.desk import SigningKey
from edgenir.station import Label, Station
from edgenir_devices.drivers.sim import Simulator
from edgenir_devices.errors import InputError
from edgenir_devices.spectra import Reason
from tests.helpers import edgenir_cli
from tests.servers import free_port

DEMO = edgenir.load("demo")


@pytest.fixture
def station(tmp_path):
    opened = []

    def open_station(name, scans=0, prefix=None):
        opened.append(Records(tmp_path / f"{name}.sqlite"))
        device = Simulator()
        for at in range(scans):
            Station(opened[-1]).answer(DEMO, [device.scan()], Label(f"{prefix or name}{at}"))
        return opened[-1]

    yield open_station
    for each in opened:
        each.database.close()


def send(database, records, name, chain="a", max_bytes=20_000):
    head = Acknowledgement()
    while payload := outbox.next_batch(records, head, f"{name} centre", max_bytes):
        with database.write() as connection:
            head = store_batch(connection, name, chain, decode(Batch, payload))
    return head


def report(database, name, checksum="old", check_state="ok", **fields):
    status = Status(products=(ProductStatus(DEMO.name, checksum, check_state),), **fields)
    with database.write() as connection:
        store_status(connection, name, "a", status)


def found(database):
    return sorted((each.kind, each.number) for each in findings.latest_findings(database))


def add(records, *outcomes):
    return [records.add(Record(sample="x", outcome=outcome)) for outcome in outcomes]


def test_records_come_back_whole_and_once(database, station):
    records = station("north", 8)
    records.add(Record(sample="=a\0b 100%", note="Ünï <b>"))
    assert send(database, records, "north") == send(database, records, "north")
    kept = [each.record for each in search.select(database, Search(), spectra=True)]
    for ours, theirs in zip(kept, records.select(), strict=True):
        assert ours._replace(scans=None) == theirs._replace(scans=None)
        assert not theirs.scans or (ours.scans.values == theirs.scans.values).all()
    assert stations.station(database, "north").scans == 9
    assert not found(database)
    for words, count in {"üNÏ north": 1, "%": 1, "_": 0, "centre": 9, "\0": 1}.items():
        assert len(search.latest(database, Search(words=words))) == count
    assert not search.latest(database, Search(until="2020-01-01"))
    rows = list(csv.DictReader(export.csv_lines(database, Search("north"))))
    assert float(rows[0]["predicted_fat"]) == pytest.approx(kept[0].predictions["fat"]["value"])
    assert rows[-1]["sample_id"].startswith("'=")


def test_a_long_search_is_read_in_batches(database, station, monkeypatch):
    monkeypatch.setattr(search, "_BATCH", 2)
    for name in "ab":
        add(records := station(name), *["ok"] * 5)
        send(database, records, name)
    read = sorted((each.station, each.record.number) for each in search.select(database, Search()))
    assert read == [(name, number) for name in "ab" for number in range(1, 6)]


def test_a_gap_a_change_and_a_spoilt_record_are_shown_and_stop_nothing(database, station):
    add(records := station("north"), "pass", "fail", "pass", "pass", "pass", "pass", "pass")
    with records.database.transaction():
        records.database.rows("UPDATE records SET outcome = 'pass' WHERE number = 2")
        records.database.rows("DELETE FROM records WHERE number = 4")
        records.database.rows("UPDATE records SET details = '[' WHERE number = 6")
    assert send(database, records, "north").number == 7
    assert found(database) == [("gap", 4), ("rewrite", 2), ("rewrite", 6)]
    assert search.latest(database, Search(number=2))[0].record.outcome == "inconclusive"
    assert [each.code for each in stations.overview(database)[0].problems] == ["rewrite", "gap"]
    for each in findings.latest_findings(database):
        findings.review_finding(database, each.id, "Manager")
    assert not stations.overview(database)[0].problems


def test_odd_content_never_breaks_a_page(database, station):
    records, chance = station("north"), random.Random(0)
    odd = [None, 3, "x", [], [1], {}, {"fat": 1}, {"fat": {"low": "a"}}, {"values": 3}, True]
    for _ in range(150):
        result = {chance.choice(["predictions", "reasons", "adjustment"]): chance.choice(odd)}
        key = chance.choice(["check", "laboratory", "shown", "clock_behind", "reasons", "device"])
        kind = chance.choice(["scan", "check", "laboratory", "incident"])
        parts = chance.choice([{"results": (result,)}, {"details": {key: chance.choice(odd)}}])
        record = Record(kind, about=chance.randint(1, 20), **parts)
        with records.database.transaction():
            records.database.rows("DROP INDEX IF EXISTS by_clock")
            try:
                records.add(record)
            except TypeError:  # the station's own store reads `clock_behind`
                records.database.rows(
                    "UPDATE records SET details = '{}' WHERE instr(details, 'clock')"
                )
    assert send(database, records, "north").number == records.last_number()
    listed = [each.to_dict() for each in search.select(database, Search())]
    assert len(list(export.csv_lines(database, Search()))) == len(listed) + 1 > 10
    assert stations.control_charts(database, "north") == stations.trends(database, "north") == []
    assert "unreadable" in dict(found(database))


def test_a_clone_is_kept_apart_and_its_shared_records_count_once(database, station, tmp_path):
    add(first := station("first"), "pass", "pass")
    back_up(first, tmp_path / "clone.sqlite")
    add(first, "pass")
    add(clone := station("clone"), "fail", "fail")
    send(database, first, "north")
    send(database, clone, "north", chain="b")
    send(database, clone, "south")
    counts = {each.station: (each.scans, each.failed_share) for each in stations.overview(database)}
    assert counts == {"north": (3, 0), "north (2)": (2, 1), "south": (0, None)}
    assert found(database) == [("fork", 0), ("fork", 0)]
    assert len(search.latest(database, Search())) == 5


def test_a_copy_is_no_rewrite_of_another_chains_record_with_its_number(database, station):
    add(first := station("first"), "pass")
    add(new_card := station("new"), "fail")
    for chain, records in {"a": first, "b": new_card, "c": first}.items():
        send(database, records, "north", chain)
    assert found(database) == [("fork", 0), ("fork", 0)]
    assert len(search.latest(database, Search())) == 2


def test_a_rewrite_of_what_was_sent_leaves_the_first_version(database, station):
    add(records := station("north"), "pass", "fail")
    send(database, records, "north")
    with records.database.transaction():
        records.database.rows("UPDATE records SET outcome = 'pass', hash = 'new' WHERE number = 2")
    send(database, records, "north", chain="b")
    assert ("rewrite", 2) in found(database)
    assert [each.record.outcome for each in search.latest(database, Search(number=2))] == ["fail"]


def test_the_overview_puts_the_worst_first(database, station):
    outcomes = {"fine": ["pass", "fail"], "dirty": ["outlier"] * 10 + ["pass"] * 10, "off": ["ok"]}
    for name, each in outcomes.items():
        scans = add(records := station(name), *each)
        records.add_incident(scans[0], Reason("gate-missed", "The gate missed."))
        send(database, records, name)
        report(database, name, check_state="failed" if name == "off" else "ok", last_number=5)
    off, dirty, fine = stations.overview(database)
    assert (off.station, dirty.refused_share, fine.failed_share) == ("off", 0.5, 0.5)
    assert (fine.waiting, fine.problems) == (2, [])
    assert stations.days(database, "fine")[0][1:] == (2, 1, 0, 1)


def test_charts_are_the_stations_own(database, station):
    records, device = station("north", 3), Simulator()
    for _ in range(12):
        with device.present_standard("check"):
            check = Station(records).check(DEMO, device.scan(), Label("standard"))
    send(database, records, "north")
    own = Station(records).charts(InstrumentId.of_record(check), DEMO, "standard")
    assert [each.chart for each in stations.control_charts(database, "north")] == own
    assert [point.record for point in stations.trends(database, "north")[0].points] == [1, 2, 3]


def table_for(records, bias):
    scans = list(records.select(Selection(kind="scan")))
    values = [f"{each.predictions['fat']['value'] - bias:.4f}".replace(".", ",") for each in scans]
    return {"Sample ID": [each.sample.upper() for each in scans], "Fat (%)": values}


def test_laboratory_values_give_a_bias_and_a_table_for_update(database, station, tmp_path):
    north, south = station("north", 6), station("south", 5)
    attach(south, dict(zip(["sample", "FAT"], table_for(south, 0.1).values(), strict=True)))
    send(database, north, "north")
    send(database, south, "south")
    assert len(search.latest(database, Search(kind="scan", analysed=False))) == 6
    table = {name: [*cells, "1"] for name, cells in table_for(north, 3).items()}
    assert laboratory.attach(database, table, "Manager")[:3] == (6, ["Fat (%)"], ["1"])
    worst, other = stations.overview(database)
    assert [each.code for each in worst.problems] == ["laboratory-disagrees"]
    assert (worst.biases[0].bias, other.biases[0].bias) == pytest.approx((3, 0.1), abs=1e-3)
    assert [each[2:4] for each in audit.latest_actions(database)] == [("Manager", "laboratory")]

    file = tmp_path / "later.csv"
    file.write_text("".join(export.update_lines(database, Search())))
    scans = edgenir.read(file)
    assert len(scans) == 11
    assert all(scans.columns["fat"])
    assert (scans.values[0] == north.latest(Selection(kind="scan"))[-1].scans.values[0]).all()
    run = edgenir_cli("update", "demo", file, "-o", tmp_path / "new.enir")
    assert run.exit_code == 0, run.output


def alarmed(database):
    with database.write() as connection:
        return [each.target for each in alarms(connection, "north")]


@pytest.mark.parametrize("order", [("old", "new"), ("new", "old")])
def test_misses_before_and_after_a_new_card_count_together(database, station, order):
    cards = {name: station(name, 2) for name in ("old", "new")}
    for name, records in cards.items():
        send(database, records, "north", chain=name)
    for name in order:
        assert alarmed(database) == []
        laboratory.attach(database, table_for(cards[name], 9), "Manager")
    assert alarmed(database) == ["fat"]
    (bias,) = biases(database, "north (2)")
    assert (bias.samples, bias.missed, bias.alarm) == (4, 4, True)


def test_records_that_a_restored_copy_shares_count_once(database, station, tmp_path):
    attach(first := station("first", 2), table_for(first, 9))
    back_up(first, tmp_path / "restored.sqlite")
    attach(restored := station("restored", 1), {"sample": ["restored0"], "fat": ["99"]})
    send(database, first, "north")
    send(database, restored, "north", chain="b")
    assert [each.missed for each in biases(database)] == [2, 3]
    assert alarmed(database) == []


def test_later_values_end_the_alarm_of_a_chain_that_was_left_and_not_a_clones(database, station):
    for name, scans, error in [("a", 4, 9), ("b", 8, 0)]:
        attach(records := station(name, scans), table_for(records, error))
        send(database, records, "north", chain=name)
    assert alarmed(database) == []
    time.sleep(0.002)  # contacts are timed to the millisecond
    report(database, "north")
    assert alarmed(database) == ["fat"]


def test_the_latest_value_counts_however_the_station_and_the_hub_head_it(database, station):
    def values():
        return list(search.latest(database, Search(kind="scan"))[0].record.laboratory.values())

    head = send(database, north := station("north", 1), "north")
    laboratory.attach(database, {"record": ["1"], "fat": ["4"]}, "Manager")
    attach(north, {"record": ["1"], "Fat %": ["44"]})
    with database.write() as connection:
        batch = decode(Batch, outbox.next_batch(north, head, "", 20_000))
        store_batch(connection, "north", "a", batch)
    assert values() == ["44"]
    laboratory.attach(database, {"record": ["1"], "Fat %": ["47"]}, "Manager")
    assert values() == ["47"]


def test_a_name_at_two_stations_needs_a_station_column(database, station, tmp_path):
    for name in ("north", "south"):
        send(database, station(name, 2, prefix="00"), name)
    with pytest.raises(InputError, match="is at both"):
        laboratory.attach(database, {"sample": ["1"], "fat": ["20"]}, "")
    with pytest.raises(InputError, match="number"):
        laboratory.attach(database, {"station": ["north"], "sample": ["1"], "fat": ["high"]}, "")
    assert not search.latest(database, Search(analysed=True))
    laboratory.attach(database, {"Station": ["South"], "sample": ["1"], "fat": ["20"]}, "")

    header, *rows = export.csv_lines(database, Search(analysed=False))
    file = tmp_path / "filled.csv"
    file.write_text(header + "".join(f"{row.strip()}{21 + at}\n" for at, row in enumerate(rows)))
    assert laboratory.attach(database, read_table(file), "").records == 3
    values = [each.record.laboratory["fat"] for each in search.select(database, Search())]
    assert values == ["21", "22", "23", "20"]


def test_a_model_goes_out_in_stages(database, tmp_path):
    key = SigningKey.create(tmp_path / "key.pem")
    stale = rollout.add_model(database, key.sign(DEMO), "Manager")
    with pytest.raises(InputError, match="not a signed model"):
        rollout.add_model(database, DEMO.content, "Manager")
    for name in ("north", "south"):
        report(database, name, checksum="old")
    new = rollout.add_model(database, key.sign(DEMO), "Manager")
    assert rollout.roll_out(database, new.sha256, ["north"], "Manager") == ["north"]
    last, orders = rollout.standing_orders(database)
    assert [each.state for each in rollout.deployments(database)] == ["sent", "running"]
    refusal = OrderReport(orders["north"].orders[0].id, DEMO.name, DEMO.checksum, "refused", "No.")
    report(database, "north", reports=(refusal,))
    assert rollout.deployments(database)[0][-2:] == ("refused", "No.")
    assert rollout.standing_orders(database, last) == (last, {})
    with pytest.raises(InputError, match="takes no older one"):
        rollout.roll_out(database, stale.sha256, None, "Manager")
    with pytest.raises(InputError, match=r"had mince-fat \(old\) before"):
        rollout.roll_back(database, DEMO.name, None, "Manager")
    only = rollout.add_model(database, key.sign(DEMO, ["south"]), "Manager")
    assert rollout.roll_out(database, only.sha256, None, "Manager") == ["south"]


def test_a_roll_back_needs_the_earlier_model_signed_again(database, fat_model, tmp_path):
    key = SigningKey.create(tmp_path / "key.pem")
    later = SimpleNamespace(name=DEMO.name, checksum=fat_model.checksum, content=fat_model.content)
    report(database, "north", DEMO.checksum)
    rollout.add_model(database, key.sign(DEMO), "")
    rollout.roll_out(database, rollout.add_model(database, key.sign(later), "").sha256, None, "")
    report(database, "north", later.checksum)
    with pytest.raises(InputError, match="again with `edgenir sign`"):
        rollout.roll_back(database, DEMO.name, None, "Manager")
    again = rollout.add_model(database, key.sign(DEMO), "")
    assert rollout.roll_back(database, DEMO.name, None, "Manager") == ["north"]
    (order,) = rollout.standing_orders(database)[1]["north"].orders
    assert (order.sha256, order.roll_back) == (again.sha256, True)
    assert audit.latest_actions(database)[0][2:4] == ("Manager", "roll-back")


def test_a_changed_action_breaks_the_hubs_chain(database):
    for person in ("One", "Two", "Three"):
        audit.record_action(database, person, "sign-in", "Signed in.")
    assert audit.first_broken_action(database) is None
    with database.write() as connection:
        connection.execute(schema.actions.update().filter_by(number=2).values(person="One"))
    assert audit.first_broken_action(database) == 2


def test_a_bad_database_gets_a_clear_error_without_its_password(tmp_path):
    for url in ("mysql://127.0.0.1/hub", "hub.sqlite", "sqlite://", "postgresql://127.0.0.1:x/"):
        with pytest.raises(InputError, match="is written"):
            Database(url)
    shutil.copy(DEMO.path, tmp_path / "other")
    for url in (f"sqlite:///{tmp_path}/other", f"postgresql://u:secret@127.0.0.1:{free_port()}/x"):
        with pytest.raises(DatabaseError, match="Cannot use the database") as error:
            Database(url)
        assert "secret" not in str(error.value)
