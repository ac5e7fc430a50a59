import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from benchmarks.records import export_peak_mb, filled, kill_while_recording
from edgenir.records import Record, Records, RecordsError, chain
from edgenir.records.record import Row
from edgenir.station import Label, Station
from edgenir_devices.drivers.sim import Simulator
from edgenir_devices.storage import home_folder
from tests.helpers import edgenir_cli, json_lines, mixtures

SCAN = [sys.executable, "-m", "edgenir", "scan", "--format", "json"]


@pytest.fixture
def three(records, fat_model):
    for seed in range(3):
        Station(records).answer(fat_model, [mixtures(1, seed)], Label())
    return records


@pytest.mark.parametrize("name", [*Row._fields[1:], "hash"])
def test_an_edit_of_any_cell_is_shown(three, name):
    three.database.rows(f"UPDATE records SET {name} = '7' WHERE number = 2")
    run = edgenir_cli("records", "verify")
    assert (run.exit_code, "Record 2 has been changed." in run.stdout) == (1, True)
    assert edgenir_cli("records", "list").exit_code in (0, 1)  # and never a traceback


@pytest.mark.parametrize("number", [1, 2, 3])
def test_a_removal_is_shown_even_after_more_scans(three, number):
    three.database.rows("DELETE FROM records WHERE number = ?", number)
    assert chain.verify(three).problems == [f"Record {number} has been removed."]
    three.add(Record())
    assert chain.verify(three).problems == [f"Record {number} has been removed."]


def test_an_edited_axis_is_shown(three):
    three.database.rows("UPDATE axes SET unit = 'cm-1'")
    assert "axis of record 1" in chain.verify(three).problems[0]


def test_only_a_noted_head_shows_an_end_that_was_cut_off_with_care(three):
    head = chain.verify(three).head
    three.add(Record())
    assert edgenir_cli("records", "verify", "--head", head).exit_code == 0
    three.database.rows("DELETE FROM records WHERE number > 2")
    three.database.rows("UPDATE sqlite_sequence SET seq = 2")
    assert edgenir_cli("records", "verify").exit_code == 0
    assert edgenir_cli("records", "verify", "--head", head).exit_code == 1


def test_a_backup_is_whole_and_never_replaces_a_file(three, tmp_path):
    copy = tmp_path / "copy.sqlite"
    assert three.get(3).hash in edgenir_cli("records", "backup", copy).stdout
    listed = edgenir_cli("records", "--file", copy, "list", "--format", "json")
    assert len(json_lines(listed)) == 3
    assert "exists already" in edgenir_cli("records", "backup", copy).stderr
    assert "Cannot write" in edgenir_cli("records", "backup", tmp_path / "no" / "copy").stderr


def test_a_log_cut_in_mid_record_keeps_the_earlier_ones(three, tmp_path):
    log = Path(f"{three.database.path}-wal")
    shutil.copy(three.database.path, tmp_path / "cut.sqlite")
    (tmp_path / "cut.sqlite-wal").write_bytes(log.read_bytes()[:-3000])
    with Records(tmp_path / "cut.sqlite") as cut:
        assert cut.add(Record()).number == 3
        assert chain.verify(cut)[::2] == (3, [])


def test_a_damaged_file_gives_advice_and_no_verdict():
    (home_folder() / "records.sqlite").write_bytes(b"not a database" * 100)
    run = edgenir_cli("scan", "demo")
    assert (run.exit_code, run.stdout, "records restore" in run.stderr) == (1, "", True)


def test_kills_lose_no_result_that_was_shown(tmp_path):
    shown, lost, problems = kill_while_recording(tmp_path, kills=5)
    assert (shown >= 5, lost, problems) == (True, 0, [])


def test_a_disk_that_fills_gives_a_clear_error_and_no_unrecorded_verdict(records):
    resource = pytest.importorskip("resource")
    run = subprocess.run(
        [*SCAN, "--count", "1000"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000)),
        capture_output=True,
        text=True,
    )
    shown = [json.loads(line) for line in run.stdout.splitlines()]
    assert (run.returncode, "disk is full" in run.stderr, "Traceback" in run.stderr) == (
        1,
        True,
        False,
    )
    assert shown
    assert shown == [record.results[0] for record in records.select()]
    assert not chain.verify(records).problems


def test_recording_goes_on_once_there_is_space_again(three, fat_model):
    three.database.rows("PRAGMA max_page_count = 1")
    with pytest.raises(RecordsError, match="disk is full"):
        for _ in range(10):
            Station(three).answer(fat_model, [mixtures(1)], Label())
    three.database.rows("PRAGMA max_page_count = 100000")
    added = three.add(Record())
    assert chain.verify(three) == (added.number, added.hash, [], [])


def test_processes_that_start_together_share_one_chain(records):
    writers = [subprocess.Popen([*SCAN, "--count", "40"], stdout=subprocess.DEVNULL) for _ in "abc"]
    assert [writer.wait() for writer in writers] == [3, 3, 3]
    assert chain.verify(records)[::2] == (120, [])


def test_adding_and_listing_do_no_more_work_in_a_large_store(tmp_path, fat_model):
    scan = Simulator().scan()

    def steps(count):
        ticks = []
        with filled(tmp_path / str(count), count) as records:
            with records.database.connection() as connection:
                connection.set_progress_handler(lambda: ticks.append(1), 1)
            Station(records).answer(fat_model, [scan], Label())
            records.latest()
        return len(ticks)

    assert steps(6000) <= 1.1 * steps(2000)
    small, large = (export_peak_mb(tmp_path / name, "csv")[0] for name in ("2000", "6000"))
    assert 0 < large < small + 4


def test_another_programs_database_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE things (name)")
    before = (tmp_path / "other.db").read_bytes()
    assert (
        "another program" in edgenir_cli("records", "--file", tmp_path / "other.db", "list").stderr
    )
    assert (tmp_path / "other.db").read_bytes() == before
