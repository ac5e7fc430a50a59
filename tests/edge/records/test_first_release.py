"""A whole data folder as the first release left it, from simulated scans. Never regenerate it.

`export.jsonl` is that release's own export. Record 15 is a failed check on an unnamed device.
"""

import json
import shutil
from pathlib import Path

import pytest

import edgenir
from edgenir.grading.sizing import FruitSizer
from edgenir.records import Record, Records, Selection, chain, schema
from edgenir_devices.storage import home_folder
from tests.edge.kiosk.harness import serving
from tests.helpers import edgenir_cli, json_lines

STORED = Path(__file__).with_name("version1")
THROUGH_A_PROGRAM = (STORED / "fat.enir", "--device", f"command:cat '{STORED / 'lean.csv'}'")


@pytest.fixture(autouse=True)
def old_home(private_home):
    shutil.copytree(STORED / "home", home_folder(), dirs_exist_ok=True)


def test_every_field_is_kept_and_reading_changes_nothing():
    then = [json.loads(line) for line in (STORED / "export.jsonl").read_bytes().splitlines()]
    now = json_lines(edgenir_cli("records", "export", "--format", "json"))
    for old, new in zip(then, now, strict=True):
        if old["sample"].startswith("doubted"):  # `ok` with a reason, and `pass` in the reject lane
            old["outcome"] = "inconclusive"
        assert old.items() <= new.items()
    assert edgenir_cli("records", "verify").exit_code == 0
    assert (home_folder() / "records.sqlite").read_bytes() == (
        STORED / "home" / "records.sqlite"
    ).read_bytes()


def test_a_filter_sees_the_same_outcome_as_a_list(records):
    for outcome in ("ok", "pass", "inconclusive"):
        listed = [each.number for each in records.select() if each.outcome == outcome]
        assert [each.number for each in records.select(Selection(outcome=outcome))] == listed


def test_its_failure_stands_and_its_chart_goes_on(records):
    def run(command):
        return json_lines(edgenir_cli(command, *THROUGH_A_PROGRAM, "--format", "json"))[0]

    assert [reason["code"] for reason in run("scan")["reasons"]] == ["check-failed"]
    check = run("check")
    assert (check["outcome"], len(check["chart"][0]["points"])) == ("pass", 13)
    assert run("scan")["verdict"] == "pass"
    assert chain.verify(records)[::2] == (21, [])
    assert records.database.path.stat().st_mode & 0o077 == 0


def test_its_spectra_and_camera_fits_are_whole(records):
    first, lean = records.get(1), edgenir.read(STORED / "lean.csv")
    assert (first.sample, first.laboratory) == ("Süd 1", {"fat": "14.2"})
    assert first.scans.values.tolist() == 2 * lean.values.tolist()
    sizer = FruitSizer()
    assert sizer.scale.mm_per_pixel == pytest.approx(0.4, rel=0.01)
    assert "volume_ml" in sizer.features


def test_a_migration_runs_once_and_an_older_release_then_refuses_the_file():
    schema.MIGRATIONS.append(("ALTER TABLE records ADD COLUMN later TEXT",))
    try:
        for _ in range(2):
            with Records() as migrated:
                migrated.add(Record())
                assert not chain.verify(migrated).problems
    finally:
        schema.MIGRATIONS.pop()
    assert "Update edgenir" in edgenir_cli("records", "list").stderr


def test_the_kiosks_files_open_and_a_rolled_back_model_is_kept():
    with serving([]) as kiosk:
        state = kiosk.state()
        (product,) = state["products"]
        assert state["product"] == product["name"] == "water"
        stored = json.loads((STORED / "home" / "kiosk" / "settings.json").read_text())
        assert stored.items() <= state["settings"].items()
        assert kiosk.scan().json()["operator"] == "Night shift"
        kiosk.sign_in()
        assert kiosk.http.post("/api/rollbacks", json={"product": "water"}).status_code == 200
        assert chain.verify(kiosk.records).problems == []
    assert edgenir.load(home_folder() / "kiosk" / f"{product['checksum']}.enir").name == "water"


def test_a_write_that_adds_no_record_does_not_hide_that_this_is_an_older_copy(records):
    records.high_water.raise_to(500)
    records.mark_delivered("broker", 1)
    assert records.lost_until() == 500
