"""A program of the owner's, such as a bridge to a maker's SDK, that prints one spectrum."""

import os
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from signal import Signals
from tempfile import TemporaryFile
from typing import IO

from edgenir_devices.drivers.deadline import Deadline
from edgenir_devices.drivers.device import Device, private_name
from edgenir_devices.drivers.settings import stated
from edgenir_devices.errors import DeviceError, InputError
from edgenir_devices.readers import read_bytes
from edgenir_devices.spectra import Spectra

MAX_OUTPUT_BYTES = 16 * 2**20
_OUTPUT = "output"  # the name that messages give to what it printed
_POLL_S = 0.01


class Command(Device):
    """Runs a program for each scan. The address is quoted as in a shell, but none is used."""

    def __init__(
        self,
        address: str = "",
        *,
        timeout_s: float = 60,
        axis_unit: str | None = None,
        signal: str | None = None,
    ) -> None:
        super().__init__(address)
        try:
            self._words = shlex.split(
                address.replace("\\", "\\\\") if sys.platform == "win32" else address
            )
        except ValueError as error:
            raise InputError(f"Check the quotes in the command {address!r}: {error}.") from error
        if not self._words:
            raise InputError("Name the program that prints a spectrum: command:PROGRAM.")
        program = Path(self._words[0])
        where = program.absolute() if program.parent.name else program
        self.source = private_name(f"command:{program.name}", str(where), *self._words[1:])
        self._name = f"program {self._words[0]}"
        self._timeout_s = timeout_s
        self._stated = stated(axis_unit, signal)

    def _measure(self) -> Spectra:
        output = self._run()
        try:
            blocks = read_bytes(output, _OUTPUT, **self._stated)
        except InputError as error:
            raise DeviceError("bad-reply", f"The {self._name} gave no spectrum. {error}") from error
        if (count := sum(map(len, blocks))) != 1:
            raise DeviceError(
                "bad-reply", f"The {self._name} must print one spectrum, not {count}."
            )
        (spectra,) = blocks
        is_named = spectra.samples and not spectra.samples[0].startswith(_OUTPUT)
        return spectra if is_named else spectra.replace(samples=None)

    def _run(self) -> bytes:
        # Files and not pipes: a child that the program leaves behind could hold a pipe open.
        with TemporaryFile() as output, TemporaryFile() as messages:
            process = self._start(output, messages)
            try:
                self._wait(process, output, messages)
            finally:
                _stop(process)
            if process.returncode:
                messages.seek(0)
                lines = messages.read().decode(errors="replace").strip().splitlines()
                raise DeviceError(
                    "scan-failed",
                    f"The {self._name} ended with status {process.returncode}, saying "
                    f"{lines[-1][:300] if lines else ''!r}. Run it by hand to see why.",
                )
            output.seek(0)
            return output.read()

    def _start(self, output: IO[bytes], messages: IO[bytes]) -> "subprocess.Popen[bytes]":
        try:
            return subprocess.Popen(
                self._words,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=messages,
                start_new_session=True,
            )
        except OSError as error:
            raise DeviceError(
                "no-permission" if isinstance(error, PermissionError) else "unplugged",
                f"Cannot run the {self._name}: {error.strerror}. Check its path, and that it is "
                "executable.",
            ) from error

    def _wait(self, process: "subprocess.Popen[bytes]", *files: IO[bytes]) -> None:
        deadline = Deadline(self._name, self._timeout_s)
        while True:
            has_ended = process.poll() is not None
            if sum(os.fstat(file.fileno()).st_size for file in files) > MAX_OUTPUT_BYTES:
                raise DeviceError(
                    "bad-reply",
                    f"The {self._name} printed over {MAX_OUTPUT_BYTES >> 20} MB. It must print "
                    "one spectrum, and end.",
                )
            if has_ended:
                return
            deadline.pause(_POLL_S)


def _stop(process: "subprocess.Popen[bytes]") -> None:
    """End a program that is still running, with its children, which may hold the instrument."""
    if sys.platform != "win32" and process.poll() is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, Signals.SIGKILL)
    process.kill()
    process.wait()
