"""The page in headless Chromium."""

import json
import re
from graphlib import TopologicalSorter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.kiosk import kiosk_process, paint_milliseconds
from edgenir import load
from edgenir.kiosk.settings import PAGE
from edgenir.kiosk.supervisor import set_pin
from edgenir.model import DEMO_MODEL, Model
from edgenir.modelfile.manifest import Detection
from edgenir.quality.hub_alarms import HubAlarm, update_hub_alarms
from edgenir.records import laboratory
from tests.edge.kiosk.harness import PIN, Rig, Scene, grading, serving
from tests.fruit import backdrop, save
from tests.helpers import edgenir_cli, mixtures, write_table
from tests.servers import wait_until


def test_pass_fail_inconclusive_and_bad_scan(kiosk, screen):
    screen.open(kiosk.url).is_sound()
    for verdict, words, colour in [
        ("pass", "Accept the sample", "rgb(8, 120, 60)"),
        ("fail", "Do not accept", "rgb(192, 22, 44)"),
        ("inconclusive", "laboratory", "rgb(255, 197, 51)"),
    ]:
        kiosk.device.present(verdict)
        screen.tap("Scan").shows("verdict", verdict.title(), words, "Simulated").is_sound()
        fat = kiosk.records.latest()[0].results[0]["predictions"]["fat"]
        screen.shows("verdict", f"{fat['value']:.1f} %", f"{fat['low']:.1f} to {fat['high']:.1f}")
        expect(screen.page.locator(".verdict")).to_have_css("background-color", colour)
        bar, limit = (screen.page.locator(part).bounding_box() for part in (".interval", ".limit"))
        sides = bar["x"] < limit["x"], limit["x"] < bar["x"] + bar["width"]
        assert sides == (verdict != "fail", verdict != "pass")
        screen.tap("Next sample").shows("home")
    kiosk.device.fail_next("no-light")
    screen.tap("Scan").shows("verdict", "Bad scan", "Too little light").is_sound()
    expect(screen.page.locator(".reading")).to_have_count(0)
    screen.tap("Details").shows("details", "Too little light")
    expect(screen.page.locator("figure")).to_have_count(0)


def test_unplugged_and_plugged_in_again(kiosk, screen):
    screen.open(kiosk.url)
    kiosk.device.fail_next("unplugged")
    screen.tap("Scan").shows("trouble", "No result", "Check its cable").is_sound()
    kiosk.device.plugged = False
    screen.shows("home", "Not ready", "Check its cable").is_sound()
    expect(screen.page.locator("#scan")).to_be_disabled()
    kiosk.device.plugged = True
    screen.shows("home", "Ready").tap("Scan").shows("verdict")


def test_a_killed_server_takes_the_verdict_down_and_the_page_finds_the_new_one(screen, tmp_path):
    with kiosk_process(tmp_path) as (server, url):
        screen.open(url).tap("Scan").shows("verdict")
        server.kill()
        screen.shows("offline", "Reconnecting").is_sound()
    with kiosk_process(tmp_path, "--port", url.split(":")[2].strip("/")):
        screen.shows("home").tap("Scan").shows("verdict")
        expect(screen.page.locator("#sample-id")).to_have_text("2")


def test_a_double_tap_makes_one_record_and_leaves_its_verdict_up(kiosk, screen):
    screen.open(kiosk.url).settled().mouse.dblclick(600, 220)
    screen.shows("verdict")
    # As the next verdict appears, a second touch lands on the button that would dismiss it.
    screen.page.evaluate(
        """() => { new MutationObserver(() => document.querySelector(".verdict .primary")?.click())
            .observe(document.getElementById("screen"), { childList: true }) }"""
    )
    assert kiosk.scan(sample="second").json()["record"] == 2
    screen.shows("verdict", "second").settled()
    assert kiosk.state()["latest"]


def test_an_old_result_never_looks_like_a_new_one(kiosk, screen):
    screen.open(kiosk.url).tap("Scan").shows("verdict")
    kiosk.device.may_finish.clear()
    screen.page.evaluate("() => { fetch('api/scans', { method: 'POST' }) }")
    screen.shows("busy").is_sound()
    kiosk.device.may_finish.set()
    screen.shows("verdict").open(kiosk.url)
    screen.tap("History").shows("history").is_sound()
    screen.settled().locator(".row").first.click()
    screen.shows("details", "Earlier result", "calibration band", "Scalogram").is_sound()
    expect(screen.page.locator(".verdict")).to_have_count(0)
    kiosk.controller.settings = kiosk.controller.settings._replace(hold_seconds=2)
    kiosk.scan()
    screen.shows("verdict").shows("home")


def test_ids_by_key_and_barcode_stay_text_on_the_screen_the_slip_and_in_a_search(kiosk, screen):
    page, barcode = screen.page, "<img/src=x/onerror=alert(1)>"
    screen.open(kiosk.url).tap("Sample").shows("keypad").is_sound()
    screen.tap("A").tap("7").tap("7").tap("Erase").tap("Done").shows("home", "A7")
    screen.tap("Scan").shows("verdict", "A7")
    screen.settled().keyboard.type(barcode + "\n")
    screen.shows("home", barcode)
    assert kiosk.records.last_number() == 1
    screen.tap("Scan").shows("verdict", barcode)
    page.evaluate("() => { window.print = () => {} }")
    screen.tap("Print")
    page.emulate_media(media="print")
    expect(page.locator("#slip")).to_be_visible()
    expect(page.locator("#slip")).to_contain_text(barcode)
    expect(page.locator("#slip")).to_contain_text(kiosk.records.get(2).hash[:16])
    expect(page.locator("img")).to_have_count(0)
    page.emulate_media(media="screen")
    screen.open(kiosk.url).tap("History").shows("history").tap("Search").tap("A").tap("7").tap(
        "Done"
    )
    expect(page.locator(".row")).to_have_count(1)
    with page.expect_download() as download:
        screen.settled().get_by_role("link", name="CSV").click()
    assert len(Path(download.value.path()).read_text().splitlines()) == 2


def test_the_guided_reference_and_check(kiosk, screen):
    kiosk.device.references.forget("white")
    screen.open(kiosk.url).shows("home", "Reference").tap("Reference").shows("guide", "white")
    screen.is_sound().tap("Start").shows("ending", "Reference taken").tap("Done").shows("home")
    kiosk.http.post("/api/checks")
    screen.shows("ending", "1 of the 10").tap("Done").shows("home")
    screen.tap("Checks").shows("checks").is_sound().tap("Check sample").shows("guide")
    kiosk.device.fail_next("no-light")
    screen.tap("Start").shows("ending", "Check failed", "Too little light").is_sound()
    screen.tap("Control chart").shows("chart").is_sound()
    expect(screen.page.locator(".point")).to_have_count(1)
    expect(screen.page.locator(".no-reading")).to_have_count(1)
    screen.tap("Back").shows("home", "The last check failed").tap("Check now").tap("Start")
    screen.shows("ending", "Check passed").tap("Done").shows("home", "Ready")
    screen.tap("Status").shows("status", "None has failed").is_sound()


def test_a_cancelled_reference_is_not_used(kiosk, screen, monkeypatch):
    device, measure = kiosk.device, kiosk.device._measure_reference
    monkeypatch.setattr(
        device, "_measure_reference", lambda kind: device.may_finish.wait(20) and measure(kind)
    )
    device.references.forget("white")
    device.may_finish.clear()
    screen.open(kiosk.url).shows("home", "Reference").tap("Reference").tap("Start").shows("busy")
    wait_until(lambda: kiosk.state()["activity"])
    screen.tap("Cancel").shows("busy", "Cancelling")
    device.may_finish.set()
    screen.shows("home", "Reference")
    assert device.references.get("white") is None


def test_a_supervisor_lifts_an_alarm_that_the_hub_has_withdrawn(kiosk, screen):
    set_pin(PIN)
    update_hub_alarms([HubAlarm(load("demo").checksum, kiosk.device.instrument, True, "fat")])
    screen.open(kiosk.url).shows("home", "The laboratory disagrees")
    update_hub_alarms([])
    assert kiosk.http.delete("/api/hub-alarms").status_code == 403
    kiosk.controller.changed()
    screen.shows("home", "until the supervisor lifts").sign_in().is_sound()
    screen.tap("Lift").shows("settings", "The alarm is lifted")
    kiosk.device.present("pass")
    assert kiosk.scan().json()["outcome"] == "pass"


def test_a_supervisor_imports_the_first_product_and_rolls_it_back(screen):
    set_pin(PIN)
    with serving([]) as kiosk:
        screen.open(kiosk.url).shows("home", "no product yet").tap("Settings").shows("keypad")
        screen.page.keyboard.type("1\n")
        screen.shows("keypad", "not the PIN").page.keyboard.type(PIN + "\n")
        screen.shows("settings").tap("More: Scans")
        wait_until(lambda: kiosk.controller.settings.repeats == 2)
        screen.page.set_input_files("input[type=file]", DEMO_MODEL)
        screen.shows("settings", "verified and in use", "Roll back").is_sound().tap("Roll back")
        screen.shows("roll-back", "is removed").tap("Confirm").shows("settings", "undone")
        assert kiosk.state()["products"] == []


def test_an_import_under_another_name_is_not_said_to_be_in_use(kiosk, screen, fat_model_file):
    set_pin(PIN)
    screen.open(kiosk.url).tap("Settings").shows("keypad").page.keyboard.type(PIN + "\n")
    screen.shows("settings").page.set_input_files("input[type=file]", fat_model_file)
    screen.shows("settings", "scans for mince-fat until").is_sound()
    assert kiosk.state()["product"] == "mince-fat"


def test_long_product_sample_and_class_names_are_shown_whole(screen):
    product = "whole-milk-powder-spray-dried-kilimanjaro-north-cooperative-2026-grade-b"
    sample, label = (
        "LOT-2026-05-04/KILIMANJARO-NORTH/" * 5 + "7",
        "Arabica, washed, from the northern slopes, lot 2",
    )
    models = [Model.of(load("demo").manifest._replace(name=name)) for name in (product, "other")]
    with serving(models) as kiosk:
        screen.open(kiosk.url).types(sample + "\n").shows("home", product, sample).fits()
        screen.tap("Product").shows("products", product).fits().tap("Back").shows("home")
        record = kiosk.scan(sample=sample).json()
        screen.shows("verdict", product, sample).fits()
        record["predictions"] = {"origin": {"value": label, "probabilities": {label: 0.9}}}
        kiosk.controller.news.publish({"kind": "scan", "record": record})
        kiosk.controller.changed()
        screen.shows("verdict", label).fits().tap("Next sample").shows("home")
        screen.tap("History").shows("history", product, sample).fits()


def test_a_bound_with_no_value_and_an_unknown_reason_are_shown_as_they_come(kiosk, screen):
    screen.open(kiosk.url)
    record = kiosk.scan().json()
    unknown = [{"code": "new", "text": "Its own words."}]
    for changes, words in [
        ({"predictions": {"fat": {"high": 9.1, "unit": "%"}}}, "under 9.1 %"),
        ({"predictions": {"fat": {"low": 50, "unit": "%"}}}, "over 50.0 %"),
        ({"outcome": "inconclusive", "all_reasons": unknown}, "Its own words."),
        ({"notes": unknown}, "note in Details"),
    ]:
        kiosk.controller.news.publish({"kind": "scan", "record": record | changes})
        kiosk.controller.changed()
        screen.shows("verdict", words).fits()


def test_an_undetected_adulterant_in_the_second_product(fat_model, screen, tmp_path):
    target = fat_model.targets[0]._replace(adulterant=True, detection=Detection(40, 41, 12))
    changes = {"name": "milk", "targets": (target,), "adjustment": "bias"}
    models = [fat_model, Model.of(fat_model.manifest._replace(**changes))]
    device = Rig(str(write_table(tmp_path / "scan.csv", mixtures(1, 3))), signal="absorbance")
    with serving(models, device) as kiosk:
        screen.open(kiosk.url).tap("Product").shows("products").is_sound().tap("milk")
        screen.shows("home", "milk").tap("Scan")
        screen.shows("verdict", "not detected", "detection limit 41.00", "Adjusted").is_sound()


def test_graded_fruit_appear_in_the_history_with_what_decided_them(kiosk, screen):
    edgenir_cli("grade", "--weight", 20, "--sample", "small")
    edgenir_cli("grade", "--weight", 420, "--sample", "scanned", "--nir", "demo", "--device", "sim")
    screen.open(kiosk.url).tap("History").shows("history", "Reject", "fat ").tap("small")
    screen.shows("details", "Fail", "Weight, g20", "LaneReject", "Reject the fruit").is_sound()
    screen.tap("Back").tap("scanned").shows(
        "details", "Weight, g420", "fat ≤ 20", "calibration band"
    )


def test_the_paint_benchmark_runs(browser, tmp_path):
    assert all(taken > 0 for taken in paint_milliseconds(browser, tmp_path, 2))


def test_the_catalogue_has_every_text_that_the_page_names():
    catalogue = json.loads((PAGE / "texts" / "en.json").read_text())
    source = "".join(path.read_text() for path in PAGE.rglob("*.js"))
    named = set(re.findall(r'\bt\("([^"]+)"', source))
    assert len(named) > 50
    assert named <= set(catalogue)
    assert "innerHTML" not in source


def test_the_pages_modules_import_each_other_in_no_circle():
    imports = {
        path: {
            (path.parent / name).resolve()
            for name in re.findall(r'"(\.[./\w]+\.js)"', path.read_text())
        }
        for path in PAGE.resolve().rglob("*.js")
    }
    order = list(TopologicalSorter(imports).static_order())  # raises at a circle
    assert (order[-1].name, set(order)) == ("main.js", set(imports))


def test_a_fruit_is_graded_refused_and_its_camera_lost(screen):
    scene, rig = Scene(), Rig()
    with grading(scene, rig) as kiosk:
        rig.present("pass")
        screen.open(kiosk.url).shows("home", "under the camera").tap("Scan")
        screen.shows("verdict", "Grade 1", "lane 1", "Length, mm14", "fat").is_sound()
        scene.show(backdrop())
        screen.tap("Next sample").shows("home").tap("Scan")
        screen.shows("verdict", "Bad scan", "no fruit in view", "Reject")
        scene.plugged.clear()
        screen.shows("home", "The camera gives no picture")
        expect(screen.page.locator("#scan")).to_be_disabled()


def test_a_missed_gate_fills_the_screen_and_is_never_green(screen):
    rig, always_late = Rig(), SimpleNamespace(send=lambda lane, seen_at: False)
    with grading(Scene(), rig, always_late) as kiosk:
        screen.open(kiosk.url)
        for verdict, words, colour in [
            ("pass", "to lane 1 by hand", "rgb(255, 197, 51)"),
            ("fail", "Take it off the belt", "rgb(192, 22, 44)"),
        ]:
            rig.present(verdict)
            screen.tap("Scan").shows("verdict", "Gate missed", words).is_sound()
            expect(screen.page.locator(".verdict")).to_have_css("background-color", colour)
            screen.tap("Next sample").shows("home")


def test_the_slip_of_a_fruit_from_a_file_says_so(kiosk, screen, tmp_path):
    edgenir_cli("grade", save(tmp_path / "old.png", Scene().picture), "--mm-per-pixel", 0.4)
    screen.open(kiosk.url).page.evaluate("() => { window.print = () => {} }")
    screen.tap("History").shows("history").tap("old").shows("details").tap("Print")
    slip = screen.page.locator("#slip")
    expect(slip).to_contain_text(re.compile("Fruit grading.*From the file.*old.png"))
    expect(slip).not_to_contain_text("interval")


def test_a_screens_details_show_the_authentic_band_and_the_wavelengths_it_names(screen, tmp_path):
    table = write_table(tmp_path / "pure.csv", mixtures(80))
    edgenir_cli("train", table, "--method", "simca", "-o", tmp_path / "pure.enir")
    scans = mixtures(10, seed=6)
    scans.values[0] += 0.02 * np.exp(-(((scans.axis - 1330) / 15) ** 2))
    device = Rig(str(write_table(tmp_path / "scans.csv", scans)), signal="absorbance")

    def strays(record):
        pictures = kiosk.http.get(f"/api/records/{record['record']}").json()["pictures"]
        axis, values, (low, high) = (np.array(pictures[key]) for key in ("axis", "values", "band"))
        return axis[(values < low) | (values > high)]

    with serving([load(tmp_path / "pure.enir")], device) as kiosk:
        screen.open(kiosk.url)
        foreign = kiosk.scan().json()
        (named,) = re.findall(r"most at (.*? nm)", foreign["reasons"][0]["text"])
        screen.shows("verdict", "Fail").tap("Details")
        screen.shows("details", "authentic band", f"Shaded: {named}").fits()
        assert np.median(strays(foreign)) == pytest.approx(1330, abs=30)
        authentic = [kiosk.scan().json() for _ in range(9)]
        shares = [
            len(strays(each)) / len(scans.axis) for each in authentic if each["outcome"] == "pass"
        ]
        assert max(shares) < 0.02


def test_the_screen_says_when_the_laboratory_disagrees(kiosk, screen):
    kiosk.device.present("pass")
    numbers = [str(kiosk.scan().json()["record"]) for _ in range(4)]
    laboratory.attach(kiosk.records, {"record": numbers, "fat": ["45"] * 4})
    kiosk.http.put("/api/selection", json={})
    screen.open(kiosk.url).shows("home", "The laboratory disagrees").fits()
    screen.tap("Status").shows("status", "0 of 4 inside the interval")
    assert kiosk.scan().json()["outcome"] == "inconclusive"
