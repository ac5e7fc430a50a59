import shlex
import sys

import pytest

from edgenir_devices.drivers import command, open_device
from tests.devices.drivers.checks import device_error

HEADER = "print('sample', *range(900, 1000, 5), sep=',')"
ROW = "print(sys.argv[-1], *[0.5] * 20, sep=',')"


def program(*lines, argument="A"):
    words = [sys.executable, "-S", "-c", "\n".join(["import sys", *lines]), argument]
    return open_device(f"command:{shlex.join(words)}?signal=reflectance")


def test_arguments_reach_the_program_as_text_and_not_through_a_shell(tmp_path):
    argument = f"$(touch {tmp_path}/made)"
    spectra = program(HEADER, ROW, argument=argument).scan()
    assert (spectra.samples, spectra.signal) == ([argument], "reflectance")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("lines", "code", "text"),
    [
        ([HEADER, ROW, "sys.exit('lamp is off')"], "scan-failed", "status 1.*lamp is off"),
        (["print('hello')"], "bad-reply", "no spectrum"),
        ([], "bad-reply", "no spectrum"),
        ([HEADER, ROW, ROW], "bad-reply", "not 2"),
        (["while True: print('x' * 1000)"], "bad-reply", "printed over"),
    ],
)
def test_a_program_that_misbehaves_gives_no_spectrum(monkeypatch, lines, code, text):
    monkeypatch.setattr(command, "MAX_OUTPUT_BYTES", 2**20)
    with device_error(code, text):
        program(*lines).scan()


def test_a_file_that_is_not_executable(tmp_path):
    (tmp_path / "bridge").touch()
    with device_error("no-permission"):
        open_device(f"command:{tmp_path}/bridge").scan()
