import socket

import numpy as np
import pytest

from edgenir_devices.drivers import DARK, WHITE, open_device
from edgenir_devices.drivers.ocean import Ocean
from tests.devices.drivers.checks import codes, device_error
from tests.devices.drivers.fake_usb import FakeBus, FakeNirQuest

pytest.importorskip("seabreeze")


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    monkeypatch.setattr(socket.socket, "__init__", lambda *_, **__: pytest.fail("opened a socket"))


@pytest.fixture
def unit():
    return FakeNirQuest()


@pytest.fixture
def device(unit):
    with open_device("ocean", backend=FakeBus(unit)) as device:
        for kind, unit.light in (("dark", 0), ("white", 1)):
            device.take_reference(kind)
        yield device


def test_reflectance_comes_from_dark_white_and_a_sample_exposed_after_the_request(unit, device):
    unit.light = np.linspace(0.2, 0.7, 512)
    spectra = device.scan()
    np.testing.assert_allclose(spectra.values[0], unit.light, atol=5e-5)
    np.testing.assert_allclose(spectra.axis, unit.wavelengths)
    assert (spectra.signal, spectra.instruments) == ("reflectance", ["NIRQUEST512 NQ51A0042"])


@pytest.mark.parametrize(("light", "code"), [(0, "no-light"), (1.3, "saturated")])
def test_wrong_light_marks_the_scan_and_is_no_reference(unit, device, light, code):
    unit.light = light
    assert codes(device.scan()) == [code]
    with device_error(code):
        device.take_reference("white")


def test_a_dark_taken_in_the_light_cannot_be_used(unit, device):
    device.take_reference("dark")
    with device_error("no-light"):
        device.take_reference("white")
    with device_error("no-reference"):
        device.scan()


def test_another_exposure_needs_its_own_references(unit, device):
    device.close()
    with open_device("ocean?integration_ms=50", backend=FakeBus(unit)) as shorter:
        assert (unit.integration_ms, shorter.references_due()) == (50, [DARK, WHITE])


@pytest.mark.parametrize(
    ("state", "code"), [("forbidden", "no-permission"), ("held_elsewhere", "busy")]
)
def test_obstacles_have_their_advice(unit, state, code):
    setattr(unit, state, True)
    with device_error(code):
        open_device("ocean", backend=FakeBus(unit)).connect()
    setattr(unit, state, False)
    assert [found.uri for found in Ocean.attached(FakeBus(unit))] == ["ocean:NQ51A0042"]


def test_a_short_spectrum_is_refused(unit, device):
    unit.replies[0x82].append(bytes(100))
    with device_error("bad-reply"):
        device.scan()
