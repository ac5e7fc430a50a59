import time

import gpiozero
import pytest
from gpiozero.pins.mock import MockFactory

from edgenir import EdgenirError
from edgenir.kiosk.gpio import parse_pins
from tests.edge.kiosk.harness import export, serving, watching
from tests.servers import wait_until

PINS = parse_pins("button=17, pass=22, fail=23, doubt=24, buzzer=25")


@pytest.fixture
def pin(monkeypatch):
    factory = MockFactory()
    monkeypatch.setattr(gpiozero.Device, "pin_factory", factory)
    return lambda role: factory.pin(PINS[role])


@pytest.fixture
def kiosk(pin):
    with serving(pins=PINS) as served:
        yield served


def lit(pin):
    return [role for role in ("pass", "fail", "doubt") if pin(role).state]


def test_each_verdict_lights_its_lamp_alone_and_an_error_is_doubt(kiosk, pin):
    for verdict, lamp in [("pass", "pass"), ("fail", "fail"), ("inconclusive", "doubt")]:
        kiosk.device.present(verdict)
        kiosk.scan()
        assert lit(pin) == [lamp]
    for fault in ("no-light", "timeout"):
        kiosk.device.present("pass")
        kiosk.scan()
        kiosk.device.fail_next(fault)
        kiosk.scan()
        assert lit(pin) == ["doubt"]
    kiosk.http.put("/api/selection")
    assert lit(pin) == []


def test_exports_that_come_together_light_the_lamp_of_the_worst(pin, tmp_path):
    with watching(tmp_path, pins=PINS) as kiosk:
        with kiosk.controller.instrument.lock:
            export(tmp_path / "a.csv", "fail")
            export(tmp_path / "b.csv", "pass")
        wait_until(lambda: (kiosk.state()["latest"] or {}).get("serial") == 2 and lit(pin))
        assert lit(pin) == ["fail"]
        assert not any(change.state for change in pin("pass").states)


def test_the_buzzer_gives_three_beeps_for_doubt(kiosk, pin):
    kiosk.device.present("inconclusive")
    pin("buzzer").clear_states()
    kiosk.scan()
    wait_until(lambda: len(pin("buzzer").states) >= 7)
    assert [bool(change.state) for change in pin("buzzer").states] == [False, *[True, False] * 3]


def test_the_button_puts_the_old_lamp_out_and_many_presses_make_one_record(kiosk, pin):
    def press():
        pin("button").drive_low()
        pin("button").drive_high()

    kiosk.device.present("pass")
    kiosk.scan()
    time.sleep(1.1)
    kiosk.device.may_finish.clear()
    press()
    wait_until(lambda: lit(pin) == [])
    press()
    kiosk.device.may_finish.set()
    wait_until(lambda: lit(pin) == ["pass"])
    press()
    time.sleep(0.2)
    assert kiosk.records.last_number() == 2


def test_a_good_check_does_not_light_the_pass_lamp(kiosk, pin):
    outcomes = [kiosk.http.post("/api/noise-tests").json()["outcome"] for _ in range(2)]
    assert (outcomes[1], lit(pin)) == ("pass", [])


@pytest.mark.parametrize("text", ["17", "lamp=3", "pass=3,fail=3", "pass=3,pass=4", "pass=x"])
def test_wrong_pins_are_explained(text):
    with pytest.raises(EdgenirError, match="button=17"):
        parse_pins(text)
