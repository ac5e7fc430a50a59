import io
import json
import time
from unittest.mock import Mock

import pytest
import usb.backend.libusb1
from click.testing import CliRunner

from edgenir.cli.dialogue import Dialogue
from edgenir.cli.main import main
from edgenir_devices.drivers import Device, faults
from edgenir_devices.drivers.device import NoScanCameError
from edgenir_devices.drivers.sim import Simulator
from tests.devices.drivers.fake_usb import FakeBus, FakeNirScan, relit


class Terminal(io.BytesIO):
    def isatty(self):
        return True


def scan(*arguments, typed=None, piped=""):
    stdin = piped if typed is None else Terminal(typed.encode())
    run = CliRunner().invoke(
        main, ["scan", *map(str, arguments), "--format", "json"], stdin, catch_exceptions=False
    )
    return run, [json.loads(line) for line in run.stdout.splitlines()]


def reasons(result):
    return [reason["code"] for reason in result["reasons"]]


@pytest.fixture
def nano(shared, monkeypatch):
    """A fake NIRscan, where pyusb looks for libusb."""
    unit = FakeNirScan((shared / "instruments/golden/nirscan/01_ti_gui_column.dat").read_bytes())
    bus = FakeBus(unit)
    monkeypatch.setattr(usb.backend.libusb1, "get_backend", lambda: bus)
    return unit


@pytest.fixture(scope="module")
def sugarcane(shared, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "sugarcane.enir"
    data = shared / "data/sugarcane-nirscan-nano/data.csv"
    options = ["--target", "crude_protein", "--method", "pls", "--signal", "absorbance"]
    run = CliRunner().invoke(main, ["train", str(data), *options, "-o", str(path)])
    assert run.exit_code == 0, run.output
    return path


def test_a_sugarcane_model_calls_another_units_scan_of_something_else_an_outlier(sugarcane, nano):
    run, (result,) = scan(sugarcane, "--device", "nirscan?reference=factory", "--sample", "A12")
    assert (result["sample"], result["status"], run.exit_code) == ("A12", "outlier", 3)
    assert result["predictions"]["crude_protein"]["value"] is None


def test_an_unlit_scan_is_a_bad_scan_with_advice(sugarcane, nano):
    nano.sample = relit(nano.sample, 0)
    _, (result,) = scan(sugarcane, "--device", "nirscan")
    assert result["status"] == "bad-scan"
    assert "no-light" in reasons(result)


def test_the_white_reference_is_asked_for_once_and_remembered(sugarcane, nano):
    run, results = scan(sugarcane, "--device", "nirscan", typed="\nA\n\nq\n")
    assert run.stderr.count("white standard") == 1
    assert ([result["sample"] for result in results], nano.scans) == (["A", "2"], 3)
    run, (result,) = scan(sugarcane, "--device", "nirscan", "--count", 1, typed="")
    assert "white standard" not in run.stderr
    assert "stale-reference" not in reasons(result)


def test_a_skipped_reference_is_named_in_the_result(sugarcane, nano):
    _, (result,) = scan(sugarcane, "--device", "nirscan", typed="s\nA\n")
    assert "stale-reference" in reasons(result)


def test_only_enter_takes_a_reference(sugarcane, nano):
    run, results = scan(sugarcane, "--device", "nirscan", typed="A12\nq\n")
    assert (run.stderr.count("white standard"), results, nano.scans) == (2, [], 0)


def test_a_reference_that_goes_stale_at_the_question_is_taken_first(sugarcane, nano, monkeypatch):
    ask, later = Dialogue._ask_for_sample, time.time() + 7200

    def ask_for_two_hours(dialogue):
        monkeypatch.setattr(time, "time", lambda: later)
        return ask(dialogue)

    monkeypatch.setattr(Dialogue, "_ask_for_sample", ask_for_two_hours)
    _, (result,) = scan(sugarcane, "--device", "nirscan", typed="\nA\n\n\nq\n")
    assert (result["sample"], nano.scans) == ("A", 3)
    assert "stale-reference" not in reasons(result)


def test_the_standard_is_never_scanned_as_the_sample(sugarcane, nano):
    run, results = scan(sugarcane, "--device", "nirscan", "--reference", piped="\n")
    assert "Present the sample" in run.stderr
    assert (results, nano.scans, run.exit_code) == ([], 1, 1)


def test_the_instruments_button_starts_a_scan(sugarcane, nano, monkeypatch):
    wait = Device.wait_for_button
    monkeypatch.setattr(Device, "wait_for_button", lambda self: nano.start_scan() or wait(self, 5))
    _, results = scan(sugarcane, "--device", "nirscan", "--button", "--count", 2)
    assert (len(results), nano.scans) == (2, 2)


def test_a_silent_instrument_is_reported_and_an_idle_operator_is_not(sugarcane, nano, monkeypatch):
    idle, silent = NoScanCameError("timeout", "No scan came."), faults.timed_out("NIRscan", 20)
    monkeypatch.setattr(
        Device, "wait_for_button", Mock(side_effect=[idle, silent, KeyboardInterrupt])
    )
    run, _ = scan(sugarcane, "--device", "nirscan", "--button")
    assert (run.stderr, run.exit_code) == (f"{silent}\n", 1)


def test_the_simulator_keeps_its_rows_names_and_a_failure_gives_status_3():
    run, results = scan("demo", "--device", "sim", "--count", 3)
    assert [result["sample"] for result in results] == Simulator().table.samples[:3]
    assert (results[0]["status"], results[0]["verdict"], run.exit_code) == ("ok", "fail", 3)


def test_an_error_ends_a_counted_run_with_advice():
    run, results = scan("--device", "sim?fault=timeout&fault_every=2", "--count", 3)
    assert (len(results), run.exit_code) == (1, 1)
    assert "did not answer" in run.stderr


def test_on_a_terminal_the_same_sample_is_tried_again_after_an_error():
    run, results = scan("--device", "sim?fault=unplugged&fault_every=2", typed="A\nB\n\nq\n")
    assert [result["sample"] for result in results] == ["A", "B"]
    assert "Check its cable" in run.stderr


def test_an_error_between_repeats_loses_no_scan():
    device = "sim?fault=unplugged&fault_every=2"
    run, (result,) = scan("--device", device, "--repeat", 2, typed="A\n\n\n\nq\n")
    assert (result["sample"], result["repeats"]["scans"]) == ("A", 2)
    assert run.stderr.count("Scanning") == 3


def test_a_sample_that_is_left_unfinished_is_mentioned():
    run, results = scan("--repeat", 3, typed="A\n\nq\n")
    assert (results, run.exit_code, "after 2 of 3 scans" in run.stderr) == ([], 1, True)


def test_a_real_model_never_gets_the_simulator_by_default(tmp_path):
    run, _ = scan(tmp_path / "mince.enir")
    assert (run.exit_code, "--device" in run.stderr) == (2, True)
