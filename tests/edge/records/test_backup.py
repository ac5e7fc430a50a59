"""What a backup brings to a new card, and what it leaves alone on an old one."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from edgenir import load
from edgenir.identity import Identity
from edgenir.kiosk.keys import remove_key, trust_key
from edgenir.kiosk.people import Sessions, people, remove_person, remove_shared_pin, set_person
from edgenir.kiosk.products import Products
from edgenir.kiosk.settings import Settings
from edgenir.kiosk.supervisor import has_pin, set_pin, shared_pin
from edgenir.quality.hub_alarms import HubAlarm, hub_alarms, update_hub_alarms
from edgenir.quality.status import CheckPolicy
from edgenir.records import Record, Records, RecordsError, Selection
from edgenir.signing.desk import SigningKey
from edgenir.signing.signature import SignatureError
from edgenir.signing.trust import note_taken, require_order, trusted_keys
from edgenir_devices.storage import home_folder, load_json
from tests.helpers import edgenir_cli

DEMO = load("demo")
ALARM = HubAlarm(DEMO.checksum, "NIRscan 7", False, "fat")


@pytest.fixture
def signed():
    """Set a station up, and return the demo as it was signed earlier and later."""
    key = SigningKey.create(home_folder() / "signing/private-key.pem")
    earlier, later = key.sign(DEMO), key.sign(DEMO)
    trust_key(key.public, "desk", "Mai")
    Products([]).adopt(later, None)
    set_person("Mai", "supervisor", "135791", "Mai")
    set_pin("246810")
    Settings(place="Ba Vì", repeats=3).save()
    CheckPolicy(12, binding=True).save()
    Identity.enrol("north")
    update_hub_alarms([ALARM])
    return earlier, later


@pytest.fixture
def backup(signed, tmp_path):
    path = tmp_path / "backup.sqlite"
    assert edgenir_cli("records", "backup", path, "--with-pins").exit_code == 0
    return path


@pytest.mark.parametrize("source", ["station", "restored", "copied by hand", "backup"])
def test_by_default_no_trace_of_a_pin_is_in_a_backup(backup, tmp_path, monkeypatch, source):
    hashes = [shared_pin().hash, load_json("people", dict)["Mai"]["pin"]["hash"]]
    assert all(each.encode() in backup.read_bytes() for each in hashes)
    if source != "station":
        monkeypatch.setenv("EDGENIR_HOME", str(tmp_path / "new"))
        home_folder().mkdir()
    if source == "restored":
        edgenir_cli("records", "restore", backup)
    elif source == "copied by hand":
        shutil.copy(backup, home_folder() / "records.sqlite")
    plain, file = tmp_path / "plain.sqlite", ["--file", backup] if source == "backup" else []
    assert edgenir_cli("records", *file, "backup", plain).exit_code == 0
    assert not any(each.encode() in plain.read_bytes() for each in hashes)
    assert plain.stat().st_mode & 0o777 == 0o600


def test_a_backup_in_a_folder_that_cannot_be_written_is_read_and_left_alone(backup, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: (path, mode) != (backup.parent, os.W_OK))
    before = set(backup.parent.iterdir())
    with Records(backup) as records:
        assert records.count(Selection(kind="audit")) == 5
        assert set(backup.parent.iterdir()) == before
        with pytest.raises(RecordsError, match="readonly"):
            records.add(Record())
    assert edgenir_cli("records", "restore", backup).exit_code == 0


def test_a_new_card_gets_the_keys_pins_products_and_settings(signed, backup, tmp_path, monkeypatch):
    assert b"PRIVATE KEY" not in backup.read_bytes()
    monkeypatch.setenv("EDGENIR_HOME", str(tmp_path / "new"))
    note_taken(signed[0])  # as a kiosk does with the model that it starts with
    assert "trusted-keys" in edgenir_cli("records", "restore", backup).stderr
    with pytest.raises(SignatureError, match="already had"):
        require_order(signed[1])
    assert "not signed" in edgenir_cli("scan", "demo").stderr
    assert Products([]).model(DEMO.name).content == signed[1]
    assert Sessions().sign_in("135791", "Mai") != Sessions().sign_in("246810")
    assert (Settings.load().place, CheckPolicy.load()) == ("Ba Vì", (12, True))
    assert (Identity.load().station, hub_alarms()) == ("north", {ALARM: False})
    assert not any(path.stat().st_mode & 0o077 for path in home_folder().rglob("*.json"))


def test_what_was_removed_since_the_backup_does_not_return(backup):
    remove_key("desk", "Mai")
    remove_person("Mai", "Mai")
    remove_shared_pin("Mai")
    said = edgenir_cli("records", "restore", backup).stderr
    assert "stay as they are here: kiosk/pin, people, trusted-keys." in said
    assert (trusted_keys(), people(), has_pin()) == ({}, [], False)


def test_a_backup_writes_only_a_stations_own_files(backup, tmp_path, monkeypatch):
    with closing(sqlite3.connect(backup)) as file, file:
        file.execute("DELETE FROM kept_files")
        for name in ("../stray.json", "signing/private-key.pem", "kiosk/../../stray.json"):
            file.execute("INSERT INTO kept_files VALUES (?, ?)", (name, b"{}"))
    (tmp_path / "people.json").write_text("{}")  # beside the backup, and no part of it
    monkeypatch.setenv("EDGENIR_HOME", str(tmp_path / "new"))
    assert edgenir_cli("records", "restore", backup).exit_code == 0
    assert not (tmp_path / "stray.json").exists()
    assert [
        path.name for path in home_folder().rglob("*") if path.suffix in (".json", ".pem")
    ] == []
