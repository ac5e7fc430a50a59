"""The page in Chromium, as a quality manager uses it."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from edgenir import load
from edgenir.fleet.protocol import Status
from edgenir.hub.findings import put_aside
from edgenir.hub.store import store_batch, store_status
from tests.edge.kiosk.harness import PIN
from tests.edge.kiosk.screen import new_screen
from tests.helpers import edgenir_cli


@pytest.fixture
def desk(browser):
    with new_screen(browser, 1366, 768) as screen:
        yield screen


def press(desk, name):
    desk.page.get_by_role("button", name=name, exact=True).first.click()


def follow(desk, name):
    desk.page.get_by_role("link", name=name, exact=True).first.click()
    return desk


def sign_in(desk, url, name, pin):
    desk.page.goto(url)
    desk.page.get_by_label("Name").fill(name)
    desk.page.get_by_label("PIN").fill(pin)
    press(desk, "Sign in")


def assert_sound(desk):
    """It is accessible, holds no element that a station's text made, and fits a narrow window."""
    page = desk.page
    assert [each["id"] for each in Axe().run(page).response["violations"]] == []
    assert page.locator("img").count() == 0
    assert not re.search(r"undefined|NaN|\bnull\b|\[object", desk.main.inner_text())
    for width in (400, 1366):
        page.set_viewport_size({"width": width, "height": 768})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_every_view_is_sound_and_keeps_a_stations_text_as_text(hub, desk):
    first, second, *rest = hub.batch.entries
    changed = second._replace(row=second.row._replace(sample=hub.markup))
    with hub.database.write() as connection:
        store_batch(connection, "west", "a", hub.batch._replace(entries=(first, changed, *rest)))
        store_batch(connection, "south", "a", hub.batch._replace(entries=(first, *rest)))
        store_status(connection, "east", "copy", Status("Intake", forked_from="first"))
        put_aside(connection, "stations/x", hub.markup.encode(), "It is malformed.")
    hub.problem = "The broker does not answer."
    page, alert = desk.page, desk.page.get_by_role("alert")

    sign_in(desk, hub.url, "manager", "000000")
    expect(alert).to_have_text("That is not the PIN.")
    assert_sound(desk)
    sign_in(desk, hub.url, "manager", PIN)
    assert_sound(desk.shows("stations", hub.markup, hub.problem, "A check has failed."))
    expect(page.locator("tbody a")).to_contain_text(["west", "south", "north"])
    assert_sound(follow(desk, "north").shows("station", hub.markup, "dashed: warning limits"))
    follow(desk, "All its records").shows("records")
    page.get_by_label("Words").fill("S11")
    press(desk, "Search")
    expect(page.locator("tbody tr")).to_have_count(1)
    assert_sound(desk)
    with page.expect_download() as download:
        follow(desk, "CSV")
    assert len(download.value.path().read_text().splitlines()) == 2
    assert_sound(follow(desk, "24").shows("record", "S11", "≤", hub.markup))
    follow(desk, "Models").shows("models", "mince-fat")
    page.get_by_label("north").check()
    hub.problem = "The broker has gone."
    expect(page.get_by_role("button", name="Refresh")).to_be_visible()
    expect(page.get_by_label("north")).to_be_checked()
    assert_sound(desk)
    press(desk, "Refresh")
    desk.shows("models", hub.problem)
    follow(desk, "Integrity").shows("integrity", "Gap", "Rewrite", "Clone", hub.markup)
    press(desk, "Mark as reviewed")
    assert_sound(desk.shows("integrity", "manager"))
    assert_sound(follow(desk, "Audit trail").shows("audit", "Reviewed", "A wrong PIN"))
    press(desk, "Sign out")
    desk.shows("sign-in")


def test_the_fleet_names_the_extra_that_it_needs():
    program = "import sys; sys.modules.update(paho=None); import edgenir.hub.demo as d; d.main()"
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.returncode == 1
    assert run.stderr.strip().endswith('pip install ".[hub]"')


@pytest.fixture
def fleet():
    """What `make fleet` runs. It yields the text that it prints."""
    if not shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin"):
        pytest.skip("needs mosquitto")
    command = [sys.executable, "-m", "edgenir.hub.demo"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as launcher:
        try:
            guide = ""
            while "Ctrl-C" not in guide:
                line = launcher.stdout.readline()
                assert line, "the fleet did not start"
                guide += line
            yield guide
        finally:
            launcher.send_signal(signal.SIGINT)
    assert launcher.returncode == 0
    assert not Path(guide.split()[-1]).exists()


def test_a_model_follows_the_laboratory_and_is_rolled_out_and_back(
    fleet, desk, tmp_path, monkeypatch
):
    page, folder = desk.page, Path(fleet.split()[-1])
    url, name, pin = re.search(r"(http\S+)\nSign in as (\w+) with the PIN (\d+)", fleet).groups()
    sign_in(desk, url, name, pin)
    desk.shows("stations", "north", "east", "south")
    expect(page.locator("tbody tr").first).to_contain_text(re.compile("south.*refused"))

    follow(desk, "Laboratory").shows("laboratory")
    press(desk, "Choose")
    expect(page.get_by_role("group", name="Records").locator("tbody tr")).to_have_count(10)
    page.get_by_label("The laboratory's table").set_input_files(folder / "laboratory.csv")
    press(desk, "Attach")
    assert_sound(desk.shows("laboratory", "Attached fat to", "No alarm"))
    with page.expect_download() as download:
        press(desk, "Export")
    download.value.save_as(export := tmp_path / "edgenir-update.csv")

    old, new = folder / "mince-fat.enir", tmp_path / "new.enir"
    monkeypatch.setenv("EDGENIR_HOME", str(folder / "desk"))
    assert edgenir_cli("update", "demo", export, "-o", new, "--no-report").exit_code == 0
    assert edgenir_cli("sign", new, "--roll-back", old).exit_code == 0
    before, after = (load(path).checksum[:8] for path in (old, new))
    follow(desk, "Models").shows("models")
    for path, version in ((old, before), (new, after)):
        page.get_by_label("Model file").set_input_files(path)
        press(desk, "Add")
        expect(page.get_by_role("group", name="Models of")).to_contain_text(version)

    runs = page.get_by_role("group", name="Stations for").locator("td:nth-child(3)")
    offer = page.get_by_role("group", name="Models of").get_by_role("row").filter(has_text=after)
    page.get_by_label("north", exact=True).check()
    offer.get_by_text("Give to ticked").click()
    expect(runs).to_have_text([before, after, before])
    page.on("dialog", lambda dialog: dialog.accept())
    offer.get_by_text("Give to all").click()
    expect(runs).to_have_text([after] * 3)
    press(desk, "Tick all")
    press(desk, "Roll back ticked")
    expect(runs).to_have_text([before] * 3)
    follow(desk, "Audit trail").shows("audit", "Rolled back", "Rolled out", "Attached")
