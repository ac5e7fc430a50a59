"""The screen belongs to the sample in hand, whatever else goes on."""

import errno
import os
import shutil

import pytest
from playwright.sync_api import expect

from edgenir import load
from edgenir.kiosk import settings, texts
from edgenir.kiosk.supervisor import set_pin
from edgenir.station import Label
from edgenir_devices.drivers.sim import unseen_tecator
from edgenir_devices.storage import load_json, save_json
from tests.edge.kiosk.harness import PIN, Scene, export, grading, row_for, serving, watching
from tests.edge.kiosk.test_supervisor import demo_with_limit

TOKEN = "a-secret-of-enough-length"


def double_tap(screen, name):
    box = screen.settled().get_by_role("button", name=name).first.bounding_box()
    for _ in range(2):
        screen.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        screen.page.wait_for_timeout(150)
    return screen


def hold_guard(screen):
    """So that a slow machine cannot let the second tap through."""
    screen.page.evaluate("() => { const now = performance.now(); performance.now = () => now }")


def test_exports_that_are_empty_or_come_together_leave_no_green_screen(screen, tmp_path):
    with watching(tmp_path) as kiosk:
        screen.open(kiosk.url).shows("home", "named by the exported file")
        export(tmp_path / "first.csv")
        screen.shows("verdict", "Pass", "first").tap("Next sample").shows("home")
        with kiosk.controller.instrument.lock:
            export(tmp_path / "fatty.csv", "fail")
            export(tmp_path / "lean.csv")
        screen.shows("batch", "together: 2").is_sound()
        expect(screen.page.locator(".row")).to_contain_text(["lean", "fatty"])
        expect(screen.page.locator(".row .chip")).to_have_text(["Pass", "Fail"])
        assert kiosk.state()["latest"]["batch"]["outcome"] == "fail"
        screen.tap("Next sample").shows("home")
        export(tmp_path / "next.csv")
        screen.shows("verdict", "Pass")
        (tmp_path / "empty.csv").touch()
        expect(screen.main).to_contain_text("empty.csv holds no scan")
        expect(screen.page.locator(".verdict.pass")).to_have_count(0)


def test_a_rescan_keeps_its_name_and_a_wrong_range_names_the_product_that_fits(
    screen, tmp_path, fat_model
):
    with watching(tmp_path, [fat_model, load("demo")]) as kiosk:
        screen.open(kiosk.url).types("CAN-7\n").shows("home", "CAN-7")
        export(tmp_path / "a.csv")
        screen.shows("verdict", "CAN-7", "it would fit mince-fat").tap("Try again").shows("home")
        screen.tap("Product").tap("mince-fat").shows("home", "CAN-7")
        export(tmp_path / "b.csv", bump=0.1)
        screen.shows("verdict", "CAN-7", "Unusual").is_sound().tap("Details").shows(
            "details", "Shaded"
        )
        screen.tap("Back").tap("Try again").shows("home", "CAN-7")
        export(tmp_path / "c.csv", points=slice(50))
        screen.shows("verdict", "CAN-7", "scan again").tap("Next sample").shows("home")
        assert kiosk.state()["sample"] == ""


def test_a_wait_for_an_export_says_so_and_can_be_cancelled(screen, tmp_path):
    with watching(tmp_path) as kiosk:
        screen.open(kiosk.url).tap("Checks").tap("Check sample").shows("guide", "Tap Start before")
        screen.tap("Start").shows("busy", "own program").is_sound().tap("Cancel")
        screen.shows("home").says("Nothing was recorded")
        kiosk.controller.configure({"repeats": 2})
        export(tmp_path / "a.csv", "fail")
        screen.shows("busy", "Scan 2 of 2", "same sample").tap("Cancel").shows("home")
        kiosk.controller.configure({"repeats": 1})
        export(tmp_path / "customer.csv")
        screen.shows("verdict", "customer", "Pass")
        assert [(each.kind, each.sample) for each in kiosk.records.latest(count=9)] == [
            ("scan", "customer")
        ]
    export(tmp_path / "late.csv")
    with watching(tmp_path) as kiosk:
        screen.open(kiosk.url).shows("home", "late.csv", "Attention").tap("Done").shows(
            "home", "Ready"
        )


def test_the_second_half_of_a_double_tap_does_nothing(screen, fat_model):
    set_pin(PIN)
    with serving([load("demo"), fat_model]) as kiosk:
        screen.open(kiosk.url)
        hold_guard(screen)
        double_tap(screen, "Product").shows("products").tap("Back")
        double_tap(screen, "Sample").shows("keypad")
        expect(screen.page.locator("input")).to_have_value("")
        screen.tap("Back").tap("Settings").shows("keypad").tap("1")
        double_tap(screen, "Done").shows("keypad", "not the PIN")
        assert load_json("kiosk/pin", dict)["failures"] == 1


def test_a_barcode_becomes_the_whole_name_on_any_screen_or_is_refused(kiosk, screen):
    set_pin(PIN)
    kiosk.device.fail_next("timeout")
    screen.open(kiosk.url).tap("Scan").shows("trouble").settled()
    screen.types("ON-TROUBLE\n").shows("home", "ON-TROUBLE").tap("Scan").shows("verdict")
    screen.tap("Details").shows("details").types("ON DETAILS\n").shows("home", "ON DETAILS")
    screen.tap("Sample").shows("keypad").types("REOPENED\n").shows("home")
    assert kiosk.state()["sample"] == "REOPENED"
    kiosk.device.may_finish.clear()
    screen.tap("Scan").shows("busy").install_clock()
    screen.page.clock.pause_at(2**31)  # however slow the machine, the reader has not paused
    screen.types("AS-IT-")
    kiosk.device.may_finish.set()
    screen.shows("verdict", "REOPENED").types("ENDS\n").says("Next sample: AS-IT-ENDS")
    screen.page.clock.resume()
    screen.shows("verdict", "REOPENED").tap("Next sample").shows("home", "AS-IT-ENDS")
    screen.types("X" * 201 + "\n").says("200 are allowed")
    screen.sign_in().types("LOST\n").says("not taken").tap("Back").shows("home", "AS-IT-ENDS")
    screen.types("NO-").shows("keypad").types("ENTER\n").shows("home", "NO-ENTER")


def test_typing_outlasts_a_scan_from_a_phone(kiosk, screen):
    set_pin(PIN)
    screen.open(kiosk.url).tap("Sample").shows("keypad").types("FARM-0")
    kiosk.scan(sample="phone")
    screen.says("Meanwhile, phone").types("42\n").shows("home", "FARM-042")
    assert kiosk.state()["latest"], "the phone's verdict was taken down unread"
    screen.sign_in().tap("Change: Place").shows("keypad").types("Gate ")
    kiosk.scan(sample="again")
    screen.says("Meanwhile, again").types("2\n").shows("settings", "Gate 2")


def test_an_import_and_a_roll_back_say_what_changes(kiosk, screen, tmp_path):
    set_pin(PIN)
    demo_with_limit(2).save(tmp_path / "strict.enir")
    (tmp_path / "broken.enir").write_bytes(b"no model")
    screen.open(kiosk.url).sign_in()
    for name, kind, words in [
        ("strict", "warning", "from fat ≤ 20 to fat ≤ 2."),
        ("broken", "failure", "not imported"),
    ]:
        screen.page.set_input_files("input[type=file]", tmp_path / f"{name}.enir")
        expect(screen.page.locator(f".message.{kind}")).to_contain_text(words)
    screen.tap("Roll back").shows("roll-back", load("demo").checksum[:12]).fits().tap("Confirm")
    expect(screen.page.locator(".message.success")).to_contain_text(load("demo").checksum[:12])


def test_a_due_check_is_shown_and_a_supervisor_makes_it_binding(kiosk, screen):
    set_pin(PIN)
    kiosk.device.present("pass")
    screen.open(kiosk.url).shows("home", "never been checked", "Ready").sign_in()
    screen.tap("Change: An overdue").shows("settings", "stops verdicts").tap("Back")
    screen.shows("home", "Attention").tap("Scan").shows("verdict", "Inconclusive", "check sample")
    kiosk.http.post("/api/noise-tests")
    screen.shows("ending", "Mean noise").fits().tap("Done").tap("Status").shows(
        "status", "Worst noise"
    )


def test_a_named_check_sample_is_cleared_at_the_kiosk(kiosk, screen):
    def check(sample):
        return kiosk.http.post("/api/checks", json={"sample": sample}).json()["outcome"]

    assert [check(name) for name in ("low", "high", "low", "high")] == ["baseline"] * 4
    model, wrong = load("demo"), unseen_tecator()[row_for("fail")]
    kiosk.controller.station.run_check(
        kiosk.device, model, Label("high"), next_scan=lambda *_: like(kiosk, wrong)
    )
    screen.open(kiosk.url).tap("Checks").tap("Check sample").shows("check-samples").tap("low")
    screen.tap("Start").shows("ending", "Not cleared yet").fits().tap("Done").tap("Check now")
    screen.shows("guide", "“high”").tap("Start").shows("ending", "Check passed")
    screen.tap("Done").shows("home", "Ready")


def like(kiosk, scan):
    return kiosk.device.scan().replace(values=scan.values)


def test_history_by_day_and_by_words_and_back_keeps_the_place(kiosk, screen):
    for name in ["lot 7", *(f"lot 7{number}" for number in range(12))]:
        kiosk.scan(sample=name)
    kiosk.device.fail_next("no-light")
    kiosk.scan(sample="dark")
    page, today = screen.page, f"{kiosk.records.get(1).local_time:%Y-%m-%d}"
    screen.open(kiosk.url).tap("History").tap("Day").shows("days").tap(today).shows("history")
    screen.tap("lot 70").shows("details")
    screen.go_back()
    screen.shows("history")
    assert page.evaluate("document.querySelector('.scroll').scrollTop") > 300
    screen.tap("Search").tap("L").tap("O").tap("T").tap("Space").tap("7").tap("Done")
    expect(page.locator(".row b .identifier").first).to_have_text("lot 7")
    screen.tap("Search").types("bad scan\n")
    expect(page.locator(".row")).to_contain_text(["dark"])
    for _ in range(3):
        screen.go_back()
        screen.shows("home")


def test_saving_with_the_stick_absent_full_and_present(screen, tmp_path, monkeypatch):
    def no_space(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def save():
        screen.settled().get_by_role("link", name="CSV").click()
        return screen

    with serving(stick=tmp_path) as kiosk:
        kiosk.scan(sample="Süd")
        screen.open(kiosk.url).tap("History").shows("history")
        save().says("Plug in the USB stick")
        monkeypatch.setattr(os.path, "ismount", lambda path: path == tmp_path)
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", no_space)
            save().says("stick is full")
        assert list(tmp_path.iterdir()) == []
        save().says("Saved on the USB stick")
        (saved,) = tmp_path.iterdir()
        screen.says(saved.name)
        assert saved.read_bytes() == kiosk.http.get("/api/records.csv").content
        assert kiosk.http.post("/api/exports").json()["file"] != saved.name


def test_two_kiosks_keep_their_own_tokens_and_a_changed_one_is_named(screen, tmp_path):
    with serving(token=TOKEN) as first, serving(token=TOKEN.upper()) as second:
        # As the Pi's screen starts, with the token in a file and not on the command line.
        start = tmp_path / "start.html"
        start.write_text(f'<meta http-equiv="refresh" content="0; url={first.url}?token={TOKEN}">')
        screen.open(start.as_uri()).open(f"{second.url}?token={TOKEN.upper()}").open(first.url)
    with serving(token=TOKEN[::-1], port=first.http.base_url.port):
        screen.shows("offline", "Access refused").page.reload()
        expect(screen.page.locator("h1")).to_have_text("Access refused")


@pytest.mark.parametrize(
    ("language", "content", "word"),
    [
        ("sw", '{"history": "Historia",', "History"),
        (
            "pt_BR",
            '{"history": "Histórico", "outcome.pass": 7, "value.interval": "{a}"}',
            "Histórico",
        ),
        ("my own", "[1]", "History"),
    ],
)
def test_english_stands_in_for_a_broken_translation(
    screen, tmp_path, monkeypatch, language, content, word
):
    shutil.copytree(settings.PAGE / "texts", tmp_path / "texts")
    (tmp_path / "texts" / f"{language}.json").write_text(content, encoding="utf-8")
    monkeypatch.setattr(texts, "PAGE", tmp_path)
    monkeypatch.setattr(settings, "LANGUAGES", ["en", language])
    save_json("kiosk/settings", {"language": language})
    with serving() as kiosk:
        kiosk.device.present("pass")
        screen.open(kiosk.url).shows("home", word).tap("Scan").shows("verdict", "Pass", " to ")


def test_a_camera_alone_offers_nothing_that_needs_a_spectrometer(screen):
    set_pin(PIN)
    with grading(Scene()) as kiosk:
        screen.open(kiosk.url)
        for visit in (
            lambda: None,
            lambda: screen.tap("Status"),
            lambda: screen.tap("Back").sign_in(),
        ):
            visit()
            shown = screen.main.inner_text().lower()
            assert not [word for word in ("check", "import", "chart", "scans for") if word in shown]
