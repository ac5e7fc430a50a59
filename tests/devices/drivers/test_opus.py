import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edgenir_devices.drivers import open_device
from edgenir_devices.errors import DeviceError, InputError
from tests.devices.drivers.checks import device_error

DATA = "OK\n\r\n3\n12000.0\n4000.0\n1\n0.41\n0.52\n0.77\n\r\nOK\n"
reuses_server = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def device(opus):
    with open_device(opus.uri) as device:
        device.take_reference("white")
        yield device


def test_the_requests_are_exactly_these(opus, device):
    device.scan()
    commands = [
        "GET_VERSION_EXTENDED",
        "DIAG_STATUS",
        "DIAG_STATUS",
        "REQUEST_MODE",
        r"TAKE_REFERENCE%20C:\My%20XPM\milk.xpm",
        "DIAG_STATUS",
        "REQUEST_MODE",
        r"COMMAND_LINE%20MeasureSample%20(0,%20{EXP='milk.xpm',%20XPP='C:\My%20XPM'});",
        "READ_FROM_FILE%20654",
        "READ_FROM_BLOCK%20AB",
        "READ_DATA",
        "FILE_PARAMETERS",
        "READ_PARAMETER%20INS",
        "READ_PARAMETER%20SRN",
        "COMMAND_LINE%20Unload%20([654],%20{});",
    ]
    assert opus.requests == [f"GET /OpusCommand.htm?{c}\r\n\r\n".encode() for c in commands]


def test_log_reflectance_from_an_old_opus_that_was_left_in_command_mode(opus):
    opus.overrides["TAKE_REFERENCE"] = "OK\n"
    with open_device(opus.uri, block="lgRefl") as device:
        device.take_reference("white")
        opus.command_mode = True
        spectra = device.scan()
    np.testing.assert_allclose(spectra.values[0], opus.values)
    assert spectra.signal == "absorbance"


@pytest.mark.parametrize("gap", ["\n", "\n\r\n", "\r\n\r\n\n"])
def test_the_spectrum_is_scaled_whatever_the_blank_lines(opus, device, gap):
    opus.gap = gap
    spectra = device.scan()
    np.testing.assert_allclose(spectra.values[0], opus.values)
    np.testing.assert_allclose(spectra.axis, opus.wavenumbers)
    assert (spectra.instruments, spectra.meta["file"]) == (["TANGO 1234"], r"C:\Data\milk.0")


@pytest.mark.parametrize(
    ("command", "reply", "code"),
    [
        ("DIAG_STATUS", "OK|-1\n", "unplugged"),
        ("DIAG_STATUS", "OK|2\n", "instrument-error"),
        ("MeasureSample", "Error in Opus Command Line Execution - ID: 9\n", "refused"),
        ("MeasureSample", "OK|0\n", "bad-reply"),
        ("READ_FROM_FILE", "File not Found\n", "refused"),
        ("READ_DATA", DATA.replace("\r\nOK", "\r\nError Reading File"), "bad-reply"),
        ("READ_DATA", DATA.replace("0.52\n", ""), "bad-reply"),
    ],
)
def test_a_failure_is_never_a_spectrum_and_is_never_retried(opus, device, command, reply, code):
    opus.overrides[command] = reply
    with device_error(code):
        device.scan()
    assert sum(b"MeasureSample" in request for request in opus.requests) <= 1


def test_a_missing_block_is_named_and_the_file_unloaded(opus, device):
    with device_error("refused", "saves the block TR"):
        open_device(f"{opus.uri}&block=TR").scan()
    assert b"Unload" in opus.requests[-1]


def test_a_failed_background_leaves_none(opus, device):
    opus.overrides["TAKE_REFERENCE"] = "File not Found\n"
    with device_error("refused"):
        device.take_reference("white")
    with device_error("no-reference"):
        device.scan()


def test_opus_not_running_says_how_to_start_it(opus):
    opus.close()
    with device_error("unplugged", "HTTPSERVER"):
        open_device(opus.uri).connect()


@pytest.mark.parametrize("path", ["", "a.xpm", r"C:\Ann's\a.xpm", "C:\\a%0Ab.xpm", r"C:\乳.xpm"])
def test_an_experiment_that_cannot_be_sent_as_it_is_is_refused(opus, path):
    with pytest.raises(InputError):
        open_device(f"opus://127.0.0.1:{opus.ports[0]}?experiment={path}")


@reuses_server
@given(length=st.integers(1, len(DATA)))
def test_a_cut_reply_is_refused_unless_every_value_is_whole(opus, device, length):
    opus.overrides["READ_DATA"] = DATA[:length]
    if "0.77\n" in DATA[:length]:
        assert device.scan().values.tolist() == [[0.41, 0.52, 0.77]]
    else:
        with pytest.raises(DeviceError):
            device.scan()


@reuses_server
@given(line=st.integers(2, 8), text=st.sampled_from(["", "x", "1,5", "1\n1", "1 2", "OK"]))
def test_a_damaged_line_is_refused(opus, device, line, text):
    lines = DATA.split("\n")
    lines[line] = text
    opus.overrides["READ_DATA"] = "\n".join(lines)
    with device_error("bad-reply"):
        device.scan()
