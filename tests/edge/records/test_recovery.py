"""Restored backups, damaged files and a clock that goes back."""

import csv
import random
import shutil
from datetime import date

import pytest

from edgenir import load
from edgenir.records import Record, Records
from edgenir_devices.storage import home_folder
from tests.edge.records.clock import set_clock
from tests.helpers import edgenir_cli, json_lines


def scan(*options):
    return edgenir_cli("scan", "--format", "json", *options)


def stored():
    return json_lines(edgenir_cli("records", "export", "--format", "json"))


@pytest.fixture
def file():
    return home_folder() / "records.sqlite"


@pytest.mark.parametrize("by_hand", [False, True])
def test_after_a_restore_verdicts_wait_for_a_check_and_no_number_returns(tmp_path, file, by_hand):
    edgenir_cli("check", "--count", 11)
    edgenir_cli("records", "backup", backup := tmp_path / "backup.sqlite")
    edgenir_cli("check", "--device", "sim?fault=no-light")
    scan()
    if by_hand:
        shutil.copy(backup, file)
    else:
        assert "without records 12 to 13" in edgenir_cli("records", "restore", backup).stderr
        with Records(next(file.parent.glob("records-replaced-*.sqlite"))) as replaced:
            assert replaced.last_number() == 13
    (result,) = json_lines(scan())
    assert (result["verdict"], result["reasons"][0]["code"]) == ("inconclusive", "records-restored")
    assert [(each["record"], each["kind"]) for each in stored()[-3:]] == [
        (11, "check"),
        (14, "restore"),
        (15, "scan"),
    ]
    verified = edgenir_cli("records", "verify")
    assert (verified.exit_code, "without records 12 to 13" in verified.stdout) == (0, True)
    edgenir_cli("check", "--restart", "--sample", "other")
    assert json_lines(scan())[0]["verdict"] == "inconclusive"
    edgenir_cli("check")
    assert json_lines(scan())[0]["verdict"] == "fail"


def test_a_backup_brings_back_the_models_that_its_records_cite(tmp_path, file):
    (result,) = json_lines(scan())
    edgenir_cli("records", "backup", backup := tmp_path / "backup.sqlite")
    shutil.rmtree(file.parent)
    assert edgenir_cli("records", "restore", backup).exit_code == 0
    kept = load(file.with_name("models") / f"{result['model_checksum']}.enir")
    assert kept.content == load("demo").content
    assert edgenir_cli("records", "backup", tmp_path / "again.sqlite").exit_code == 0


def test_a_restore_that_is_not_safe_changes_nothing(tmp_path, file):
    scan("--count", 2)
    edgenir_cli("records", "backup", backup := tmp_path / "backup.sqlite")
    scan()
    before = stored()
    with Records() as kiosk:
        kiosk.last_number()
        assert "in use" in edgenir_cli("records", "restore", backup).stderr
    assert "not damaged" in edgenir_cli("records", "restore").stderr
    with Records(backup) as edited:
        edited.database.rows("UPDATE records SET outcome = 'pass'")
    assert "Record 1 has been changed" in edgenir_cli("records", "restore", backup).stderr
    (tmp_path / "empty").touch()
    assert "no records" in edgenir_cli("records", "restore", tmp_path / "empty").stderr
    assert (stored(), (tmp_path / "empty").read_bytes()) == (before, b"")


def test_a_backup_is_restored_on_a_new_computer(tmp_path, monkeypatch):
    scan()
    edgenir_cli("records", "backup", backup := tmp_path / "backup.sqlite")
    monkeypatch.setenv("EDGENIR_HOME", str(tmp_path / "new"))
    assert edgenir_cli("records", "restore", backup).exit_code == 0
    assert [each["kind"] for each in stored()] == ["scan", "restore"]
    assert {
        path.stat().st_mode & 0o077 for path in (backup, home_folder(), *home_folder().iterdir())
    } == {0}


@pytest.mark.parametrize("cut", [1, 3000, 4096, 9000])
def test_a_cut_file_takes_no_record_and_gives_up_its_sound_ones(file, cut):
    scan("--count", 30)
    whole, content = stored(), file.read_bytes()[:-cut]
    file.write_bytes(content)
    refused = scan()
    assert (refused.exit_code, refused.stdout, "damaged" in refused.stderr) == (1, "", True)
    assert edgenir_cli("records", "verify").exit_code == 1
    export = edgenir_cli("records", "export", "--format", "json")
    sound = json_lines(export)
    assert (export.exit_code, "damaged" in export.stderr, file.read_bytes()) == (1, True, content)
    assert len(sound) >= 24
    assert all(each in whole for each in sound)
    assert edgenir_cli("records", "restore").exit_code == 0
    scan()
    assert stored()[-1]["record"] == 32
    assert edgenir_cli("records", "verify").exit_code == 0


def test_whichever_page_is_overwritten_no_wrong_row_is_exported(file):
    scan("--count", 12)
    whole, content = stored(), file.read_bytes()
    for start in range(0, len(content), 4096):
        noise = random.Random(start).randbytes(4096)
        file.write_bytes(content[:start] + noise + content[start + 4096 :])
        export = edgenir_cli("records", "export", "--format", "json")
        assert all(each in whole for each in json_lines(export))
        assert export.exit_code == scan().exit_code == 1


def test_records_from_a_clock_that_went_back_are_marked_and_found(monkeypatch):
    scan()
    with monkeypatch.context() as patch:
        set_clock(patch, days=-6 * 365)
        assert all("clock has gone back" in scan().stderr for _ in range(2))
    assert "clock" not in scan().stderr
    assert "The clock went back at record 2" in edgenir_cli("records", "verify").stdout
    export = edgenir_cli("records", "export", "--since", date.today())
    marks = [row["warnings"] for row in csv.DictReader(export.stdout.splitlines())]
    assert marks == ["", "clock-behind", "clock-behind", ""]


def test_one_date_far_in_the_future_does_not_mark_records_for_good(records, monkeypatch):
    marked = []
    for days in (9000, 0, 1):
        set_clock(monkeypatch, days=days)
        marked.append(bool(records.add(Record()).warnings))
    assert marked == [False, True, False]
