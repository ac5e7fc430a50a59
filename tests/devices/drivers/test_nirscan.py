import os
import sys
import threading
import time
import tty
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgenir_devices.drivers import WHITE, open_device
from edgenir_devices.drivers.nirscan import NirScan, driver, transports
from edgenir_devices.drivers.nirscan.protocol import Command, Link
from edgenir_devices.errors import DeviceError
from tests.devices.drivers.checks import codes, device_error
from tests.devices.drivers.fake_usb import (
    FakeBus,
    FakeHid,
    FakeNirScan,
    relit,
    stored_configuration,
)

FACTORY = "nirscan?reference=factory"


def plug_in(*units, uri=FACTORY):
    return open_device(uri, backend=FakeBus(*units))


def test_the_fakes_replies_equal_a_real_capture(golden):
    unit = FakeNirScan(b"")
    unit.unread = golden("02_usb_column.dat")
    replies = b""
    for _ in range(8):
        unit.receive(bytes.fromhex("C00002002E00").ljust(64, b"\0"))
        replies += b"".join(unit.replies[0x81])[:520]
        unit.replies[0x81].clear()
    assert replies == golden("02_usb_column.replies.bin")


def test_a_scan_gives_the_makers_absorbance_and_the_readings(nano, exported):
    with plug_in(nano) as device:
        spectra = device.scan()
    np.testing.assert_allclose(spectra.values[0], exported, atol=1e-6, rtol=0)
    assert (spectra.instruments, codes(spectra)) == (["NIRscan 5510004"], [])
    expected = {"temperature_c": 37.31, "humidity_percent": 3, "battery_v": 3.95, "gain": 64}
    assert spectra.meta.items() >= {**expected, "firmware": "2.1.0"}.items()
    assert nano.kernel_driver and not nano.claimed


def test_the_requests_of_a_scan_are_exactly_these(nano):
    with plug_in(nano) as device:
        device.scan()
        nano.requests.clear()
        device.scan()
    status, open_scan, piece = "C0 0200 0304", "C0 0300 2D00 00", "C0 0200 2E00"
    clear_errors = "40 0200 0504"
    before = ["C0 0200 3702", status, open_scan, piece, clear_errors]
    during = ["40 0300 1802 00", status, status, "C0 0200 0404", clear_errors]
    after = [open_scan, *[piece] * 8, "C0 0200 0A03"]
    assert nano.requests == [bytes.fromhex(request) for request in before + during + after]


def test_no_command_that_harms_the_calibration_can_be_sent(nano):
    harmful = {0x25, 0x2A, 0x2F, 0x10E, 0x21F, 0x221, 0x227, 0x229, 0x230, 0x232, 0x236, 0x23B}
    assert not {command.value[1] for command in Command} & (harmful | {0x40B})
    with pytest.raises(ValueError, match="not a valid Command"):
        Link(transport=None, timeout_s=1).ask((0x40, 0x0227))


def test_without_a_fresh_white_the_factorys_serves_and_the_verdict_is_withheld(nano, exported):
    with plug_in(nano, uri="nirscan") as device:
        assert device.references_due() == [WHITE]
        spectra = device.scan()
    np.testing.assert_allclose(spectra.values[0], exported, atol=1e-6, rtol=0)
    assert (codes(spectra), spectra.meta["reference"]) == (["stale-reference"], "factory")


def test_a_fresh_white_is_remembered_and_scaled_for_gain(nano):
    sample = nano.sample
    nano.sample = relit(sample, 5, gain=32)  # ten times the light, at half the gain
    with plug_in(nano, uri="nirscan") as device:
        device.take_reference("white")
    nano.sample = sample
    with plug_in(nano, uri="nirscan") as device:
        assert device.references_due() == []
        spectra = device.scan()
    np.testing.assert_allclose(spectra.values, 1, atol=1e-4)
    assert (codes(spectra), spectra.meta["reference"]) == ([], "fresh")
    assert 0 <= spectra.meta["reference_age_s"] < 60


def test_a_white_serves_only_its_own_unit_and_configuration(nano):
    with plug_in(nano, uri="nirscan") as device:
        device.take_reference("white")
    nano.serial = b"7770001"
    with plug_in(nano, uri="nirscan") as device:
        assert device.references_due() == [WHITE]
    nano.serial = b"5510004"
    nano.configurations[0] = stored_configuration(0).replace(b"\x06\xe4", b"\x09\xe4")
    with plug_in(nano, uri="nirscan") as device:
        assert device.references_due() == [WHITE]


def test_an_unlit_white_is_not_kept(nano):
    nano.sample = relit(nano.sample, 0)
    with plug_in(nano, uri="nirscan") as device:
        with device_error("no-light"):
            device.take_reference("white")
        assert device.references_due() == [WHITE]


def test_a_unit_with_no_reference_at_all_asks_for_one(nano):
    nano.files[2] = b""
    with plug_in(nano) as device, device_error("no-reference"):
        device.scan()


@pytest.mark.parametrize(("factor", "code"), [(0, "no-light"), (100, "saturated")])
def test_wrong_light_marks_the_scan(nano, factor, code):
    nano.sample = relit(nano.sample, factor)
    with plug_in(nano) as device:
        assert codes(device.scan()) == [code]


@pytest.mark.parametrize("flags", [0, 0x001, 0x1000])
def test_a_failed_scan_never_gives_the_previous_one(nano, flags):
    nano.start_scan()  # left by another program
    with plug_in(nano) as device:
        for _ in range(2):
            nano.next_failure = flags
            with device_error("scan-failed"):
                device.scan()
            assert codes(device.scan()) == []
            nano.start_scan()  # a press of the button that no one saw


def test_a_minor_error_is_only_reported(nano):
    nano.on_start = lambda: setattr(nano, "errors", 0x204)
    with plug_in(nano) as device:
        assert device.scan().meta["warnings"] == ["battery empty"]


@pytest.mark.parametrize(
    ("state", "code", "advice"),
    [
        ("forbidden", "no-permission", "plugdev"),
        ("held_elsewhere", "busy", "Another program"),
        ("bluetooth", "busy", "phone"),
        ("files_end_early", "bad-reply", "1024 of 3822"),
    ],
)
def test_each_obstacle_has_its_advice_and_passes(nano, state, code, advice):
    device = plug_in(nano)
    setattr(nano, state, True)
    with device_error(code, advice):
        device.scan()
    setattr(nano, state, False)
    assert codes(device.scan()) == []


def test_unplugging_in_the_middle_of_a_scan(nano):
    nano.on_start = lambda: setattr(nano, "plugged", False)
    with plug_in(nano) as device:
        with device_error("unplugged"):
            device.scan()
        nano.plugged, nano.on_start = True, lambda: None
        assert codes(device.scan()) == []


def test_a_scan_that_never_ends_times_out(nano):
    nano.on_start = lambda: setattr(nano, "polls_left", 10**6)
    with plug_in(nano, uri=f"{FACTORY}&timeout_s=0.2") as device, device_error("timeout"):
        device.scan()


def test_replies_to_earlier_requests_are_passed_over(nano, exported):
    nano.replies[0x81].append(b"\xff" * 64)  # the tail of a message
    with plug_in(nano) as device:
        nano.send(0xC0, 200, b"\xff" * 512)
        np.testing.assert_allclose(device.scan().values[0], exported, atol=1e-6, rtol=0)


def test_a_hadamard_configuration_gives_way_to_a_column_one(nano):
    nano.active = 1
    with plug_in(nano, uri=f"{FACTORY}&repeats=12"):
        assert nano.active == 0
    assert bytes.fromhex("40 0400 2E02 0C00") in nano.requests
    with device_error("no-configuration"):
        plug_in(nano, uri="nirscan?configuration=1").connect()


def test_the_button_gives_one_scan_for_each_press(nano, exported):
    with plug_in(nano) as device:
        device.scan()
        assert device.button_scan() is None
        nano.start_scan()
        scans = [scan for _ in range(5) if (scan := device.button_scan())]
    assert len(scans) == 1
    np.testing.assert_allclose(scans[0].values[0], exported, atol=1e-6, rtol=0)


def test_a_failed_button_scan_does_not_leave_the_button_locked(nano):
    with plug_in(nano) as device:
        nano.next_failure = 0x001
        nano.press_button()
        with device_error("scan-failed", "off and on.$"):
            device.wait_for_button(1)
        device.connect()
        nano.press_button()
        assert codes(device.wait_for_button(1)) == []
        nano.on_start = lambda: setattr(nano, "next_failure", 0x001)
        nano.press_button()
        with device_error("scan-failed", "button stays locked"):
            device.wait_for_button(1)


def test_it_is_kept_awake_only_while_it_is_open(nano, monkeypatch):
    monkeypatch.setattr(driver, "KEEP_AWAKE_S", 0.002)
    with plug_in(nano) as device:
        nano.requests.clear()
        ends = time.monotonic() + 20
        while len(nano.requests) < 3 and time.monotonic() < ends:
            time.sleep(0.01)
        assert set(nano.requests) == {bytes.fromhex("C0 0200 0304")}
        assert codes(device.scan()) == []
    nano.requests.clear()
    time.sleep(0.02)
    assert not nano.requests


@pytest.mark.parametrize("system", ["darwin", "win32"])
def test_a_laptop_uses_hidapi_for_one_program_at_a_time(
    nano, exported, system, monkeypatch, tmp_path
):
    import fcntl

    def locking(file, mode, count):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)

    monkeypatch.setitem(sys.modules, "hid", FakeHid(nano, exclusive=system == "darwin"))
    monkeypatch.setitem(sys.modules, "msvcrt", SimpleNamespace(locking=locking, LK_NBLCK=2))
    monkeypatch.setattr(transports, "sys", SimpleNamespace(platform=system))
    monkeypatch.setattr(transports, "gettempdir", lambda: tmp_path)
    monkeypatch.delattr(transports, "find_usb")
    assert [each.uri for each in NirScan.attached()] == ["nirscan:5510004"]
    with open_device(FACTORY) as device:
        np.testing.assert_allclose(device.scan().values[0], exported, atol=1e-6, rtol=0)
        with device_error("busy"):
            open_device(FACTORY).connect()
        nano.on_start = lambda: setattr(nano, "plugged", False)
        with device_error("unplugged"):
            device.scan()
        nano.plugged, nano.on_start = True, lambda: None
        assert codes(device.scan()) == []


@pytest.mark.parametrize("system", ["darwin", "win32"])
def test_a_laptop_gets_no_advice_for_linux(nano, system, monkeypatch):
    monkeypatch.setattr("edgenir_devices.drivers.faults.sys", SimpleNamespace(platform=system))
    nano.forbidden = True
    with device_error("no-permission", "^(?!.*(udev|sudo)).*Close any other program"):
        plug_in(nano).connect()


def test_a_unit_is_chosen_by_its_serial_number(nano, golden):
    other = FakeNirScan(golden("04_column_repaired.dat"), serial=b"B07R011")
    with plug_in(nano, other, uri="nirscan:b07r011") as device:
        assert device.instrument == "NIRscan B07R011"
        assert not nano.claimed
    with device_error("unplugged", "found: 5510004, B07R011"):
        plug_in(nano, other, uri="nirscan:42").connect()
    other.forbidden = True
    usable, forbidden = NirScan.attached(FakeBus(nano, other))
    assert (usable.uri, usable.problem) == ("nirscan:5510004", "")
    assert "udev" in forbidden.problem


@given(request=st.integers(0, 35), flags=st.sampled_from([0, 0x10]), payload=st.binary(max_size=3))
def test_one_garbled_reply_gives_an_error_or_the_right_spectrum(
    golden, exported, request, flags, payload
):
    class Garbling(FakeNirScan):
        def send(self, *reply):
            garbled = len(self.requests) - 1 == request
            super().send(*((reply[0] | flags, reply[1], payload) if garbled else reply))

    with suppress(DeviceError), plug_in(Garbling(golden("01_ti_gui_column.dat"))) as device:
        np.testing.assert_allclose(device.scan().values[0], exported, atol=1e-6, rtol=0)


@pytest.fixture
def hidraw(nano, tmp_path, monkeypatch):
    """A pseudo-terminal that stands where the kernel's device file would."""
    instrument, device_file = os.openpty()
    tty.setraw(device_file)
    (tmp_path / "hidraw3").symlink_to(os.ttyname(device_file))
    description = tmp_path / "class/hidraw3/device/uevent"
    description.parent.mkdir(parents=True)
    description.write_text("DRIVER=hid-generic\nHID_ID=0003:00000451:00004200\n")
    monkeypatch.setattr(transports, "HIDRAW_CLASS", tmp_path / "class")
    monkeypatch.setattr(transports, "DEVICE_FILES", tmp_path)

    def serve():
        with suppress(OSError), os.fdopen(instrument, "rb") as requests:
            while (request := requests.read(65))[:1] == b"\0":
                nano.receive(request[1:])
                while nano.replies[0x81]:
                    os.write(instrument, nano.replies[0x81].popleft())

    threading.Thread(target=serve, daemon=True).start()
    yield f"{FACTORY}&transport=hidraw"
    os.close(device_file)


def test_hidraw_gives_the_same_spectrum_to_one_program_at_a_time(hidraw, exported):
    with open_device(hidraw) as device:
        np.testing.assert_allclose(device.scan().values[0], exported, atol=1e-6, rtol=0)
        with device_error("busy"):
            open_device(hidraw).connect()
