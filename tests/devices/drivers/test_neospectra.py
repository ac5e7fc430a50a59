import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgenir_devices.drivers import WHITE, open_device
from edgenir_devices.drivers.neospectra import parse_spectrum
from edgenir_devices.errors import DeviceError
from tests.devices.drivers.checks import codes, device_error
from tests.devices.drivers.fake_network import neospectra_body

BODY = neospectra_body(np.linspace(0.2, 0.6, 257), np.linspace(4000, 7400, 257))


def test_the_requests_are_exactly_these(kit):
    with open_device(kit.uri, scan_ms=2000) as device:
        device.take_reference("white")
        device.scan()
    settings = bytes.fromhex("000000 00000000 00000000 03000000 D0070000 07000000") + bytes(168)
    assert kit.requests == [bytes([operation]) + settings for operation in (1, 4, 5, 5)]


def test_fixed_point_numbers_are_signed_and_scaled():
    values = bytes.fromhex("0000000001000000 00000000FFFFFFFF").ljust(8 * 4096, b"\xff")
    axis = bytes.fromhex("00000000E8030000 00000000D0070000").ljust(8 * 4096, b"\xff")
    wavenumbers, ratio = parse_spectrum(bytes.fromhex("00000000 02000000") + values + axis)
    assert (wavenumbers.tolist(), ratio.tolist()) == ([4000, 8000], [0.5, -0.5])


@pytest.mark.parametrize("level", [0, 100])
def test_a_kit_that_sends_absorbance_or_percent_is_refused(kit, level):
    with open_device(kit.uri) as device:
        device.take_reference("white")
        kit.light = level
        with device_error("bad-reference", f"read {level} against itself"):
            device.take_reference("white")
        with device_error("no-reference"):
            device.scan()


def test_darkness_a_status_and_a_lost_background(kit):
    with open_device(kit.uri) as device:
        device.take_reference("white")
        kit.light = 0
        assert codes(device.scan()) == ["no-light"]
        kit.status = 28
        with device_error("scan-failed", "status 28"):
            device.scan()
        kit.plugged = False
        with device_error("unplugged"):
            device.scan()
        kit.plugged = True
        assert device.references_due() == [WHITE]


@given(length=st.integers(0, len(BODY) - 1))
def test_a_cut_reply_is_refused(length):
    with pytest.raises(DeviceError):
        parse_spectrum(BODY[:length])


@given(at=st.sampled_from([0, 3, 5, 7, 32_783, 33_583]), byte=st.integers(2, 255))
def test_a_damaged_status_count_or_axis_is_refused(at, byte):
    with pytest.raises(DeviceError):
        parse_spectrum(BODY[:at] + bytes([byte]) + BODY[at + 1 :])
