import threading

import numpy as np
import pytest

from edgenir_devices.drivers import WHITE, load_driver, open_device
from edgenir_devices.drivers.nirscan import bluetooth
from edgenir_devices.errors import DeviceError
from tests.devices.drivers.checks import codes, device_error
from tests.devices.drivers.fake_bluetooth import Air, FakeNano
from tests.devices.drivers.fake_usb import FakeBus, relit


@pytest.fixture(autouse=True)
def no_settling(monkeypatch):
    """The fake has delivered its packets by the time that a write returns."""
    monkeypatch.setattr(bluetooth, "_SETTLE_S", 0)


def switch_on(*units, uri="nirscan-ble", reference="factory", air=None):
    backend = (air or Air(*units)).backend
    device = open_device(uri, reference=reference, search_s=0, timeout_s=2, backend=backend)
    device._quiet_s = 0.01
    return device


def assert_right(spectra, exported):
    np.testing.assert_allclose(spectra.values[0], exported, atol=1e-6, rtol=0)


def test_a_scan_gives_the_makers_absorbance_and_leaves_nothing_behind(handheld, exported):
    threads = set(threading.enumerate())
    with switch_on(handheld) as device:
        spectra = device.scan()
    assert_right(spectra, exported)
    assert (spectra.instruments, codes(spectra)) == (["NIRscan 5510004"], [])
    assert spectra.meta.items() >= {"battery_percent": 80, "firmware": "2.1.0"}.items()
    assert handheld.writes == [0x14, 0x16, 0x1D, 0x27, 0x0F]
    assert handheld.client is None and set(threading.enumerate()) <= threads


def test_a_white_taken_over_usb_serves_over_bluetooth(nano, handheld):
    nano.sample = relit(nano.sample, 5, gain=32)
    with switch_on(handheld, reference="fresh") as device:
        assert device.references_due() == [WHITE]
        with open_device("nirscan", backend=FakeBus(nano)) as wired:
            wired.take_reference("white")
        assert device.references_due() == []
        np.testing.assert_allclose(device.scan().values, 1, atol=1e-4)


@pytest.mark.parametrize(
    ("drops", "repeats", "swaps", "min_successes"),
    [(0.03, 0, 0, 13), (0, 0.3, 0, 16), (0, 0, 0.3, 16), (0.05, 0.2, 0.2, 12), (0.5, 0.2, 0.2, 0)],
)
def test_a_bad_link_gives_each_samples_own_spectrum_or_an_error(
    handheld, exported, drops, repeats, swaps, min_successes
):
    handheld.drops, handheld.repeats, handheld.swaps = drops, repeats, swaps
    sample, successes = handheld.sample, 0
    device = switch_on(handheld)
    for number in range(16):
        handheld.sample = relit(sample, 0.9**number)
        try:
            values = device.scan().values[0]
        except DeviceError:
            continue
        np.testing.assert_allclose(values, exported - number * np.log10(0.9), atol=3e-3)
        successes += 1
    device.close()
    assert successes >= min_successes


@pytest.mark.parametrize("packets", [0, 1, 2, 100, 204, 300])
def test_a_link_lost_in_mid_scan_is_named_and_the_next_scan_works(handheld, exported, packets):
    with switch_on(handheld) as device:
        handheld.packets_until_loss = packets
        with device_error("unplugged", "Bluetooth link"):
            device.scan()
        assert_right(device.scan(), exported)


def test_packets_of_two_answers_are_never_joined(handheld):
    answer = handheld.answer

    def mixed(number, content):
        handheld.notify(number, [b"\x30" + bytes(19)])
        answer(number, content)

    with switch_on(handheld) as device, device_error("bad-reply", "mixed"):
        handheld.answer = mixed
        device.scan()


@pytest.mark.parametrize("flags", [0, 0x001])
def test_a_failed_scan_never_gives_the_previous_one(handheld, flags):
    with switch_on(handheld) as device:
        handheld.press_button()
        handheld.next_failure = flags
        with device_error("scan-failed"):
            device.scan()
        assert codes(device.scan()) == []


def test_an_error_that_cannot_be_cleared_stands(handheld):
    handheld.errors_writable, handheld.errors = False, 0x004  # no SD card: harmless
    with switch_on(handheld) as device:
        assert codes(device.scan()) == []
        handheld.errors |= 0x1000
        with device_error("scan-failed", "off and on"):
            device.scan()


def test_the_button_gives_one_scan_for_each_press_even_after_a_failure(handheld, exported):
    handheld.repeats = 1
    with switch_on(handheld) as device:
        device.scan()
        assert [device.button_scan() for _ in range(3)] == [None] * 3
        handheld.next_failure = 0x001
        handheld.press_button()
        with device_error("scan-failed"):
            device.wait_for_button(1)
        device.connect()
        handheld.press_button()
        (scan,) = filter(None, (device.button_scan() for _ in range(5)))
    assert_right(scan, exported)


def test_a_configuration_is_chosen_by_its_place_and_selected_by_its_id(handheld):
    handheld.active = 9
    with switch_on(handheld):
        assert handheld.active == 7
    with device_error("no-configuration"):
        switch_on(handheld, uri="nirscan-ble?configuration=1").connect()


def test_it_never_guesses_between_units_or_moves_to_a_neighbours(handheld):
    other = FakeNano(handheld.sample + handheld.factory, "C0:FF:EE:00:00:02", b"7770001")
    with device_error("several-instruments", "00:01, NIRScanNano at C0:FF:EE:00:00:02"):
        switch_on(handheld, other).connect()
    with switch_on(handheld, other, uri="nirscan-ble:c0:ff:ee:00:00:02") as device:
        assert device.instrument == "NIRscan 7770001"
    other.name = "Dock 2"
    with switch_on(handheld, other, uri="nirscan-ble:dock 2") as device:
        assert device.instrument == "NIRscan 7770001"
    other.plugged = False
    with switch_on(handheld, other) as device:
        handheld.plugged, other.plugged = False, True
        for _ in range(2):
            with device_error("unplugged"):
                device.scan()


def test_it_searches_only_when_asked_to(handheld, monkeypatch):
    air = Air(handheld)
    device = switch_on(air=air)
    with monkeypatch.context() as patch:
        patch.delattr("bleak.BleakScanner")
        assert (load_driver("nirscan-ble").attached(), air.searches) == ([], 0)
    air.powered = False
    with device_error("no-bluetooth", "rfkill"):
        device.connect()
