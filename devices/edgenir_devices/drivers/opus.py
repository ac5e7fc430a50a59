"""Bruker FT-NIR, through the OPUS program on its PC. Not yet run on hardware."""

import re
from contextlib import suppress
from functools import partial
from pathlib import PureWindowsPath

import numpy as np

from edgenir_devices.axes import MAX_POINTS
from edgenir_devices.drivers import faults, tcp
from edgenir_devices.drivers.deadline import Deadline
from edgenir_devices.drivers.device import Device
from edgenir_devices.drivers.references import (
    REFERENCE_MINUTES,
    Reference,
    ReferenceBook,
    ReferenceStep,
)
from edgenir_devices.drivers.settings import check_choice
from edgenir_devices.errors import DeviceError, InputError
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra

_NAME = "OPUS program"
_ADVICE = "Check the network, and that OPUS is logged in and was started with /HTTPSERVER=ON."
_BLOCKS = {"AB": "absorbance", "TR": "transmittance", "Refl": "reflectance", "KM": "kubelka-munk"}
_ENCODING = "cp1252"
_MAX_REPLY_BYTES = 8_000_000
_PROMPT_REPLY_S = 15
# OPUS has no way to escape these, and could take what follows them as a command.
_UNSAFE = re.compile(r"['{},%\x00-\x1f]")
_NO_INSTRUMENT, _READY, _ERRORS = "-1", "0", "2"


class Opus(Device):
    """`experiment` is the full path of an .xpm file on the PC, and `block` the result it saves."""

    reference_steps = (
        ReferenceStep("white", "Remove the sample, and present the background standard if any."),
    )

    def __init__(
        self,
        address: str = "",
        *,
        experiment: str = "",
        block: str = "AB",
        timeout_s: float = 600,
        reference_minutes: float = REFERENCE_MINUTES,
    ) -> None:
        super().__init__(address)
        host, port = tcp.host_and_port(address, 80, "opus")
        check_choice("block", block, _BLOCKS)
        self._experiment = _experiment_path(experiment)
        self._block = block
        self._send = partial(_exchange, host, port)
        self._timeout_s = timeout_s
        self.references = ReferenceBook(reference_minutes)
        self.references.open(f"OPUS {host}:{port}", str(self._experiment).casefold())

    def _connect(self) -> None:
        self._version = self._lines("GET_VERSION_EXTENDED")[0]
        self._instrument_warns()

    def _measure(self) -> Spectra:
        self.references.require("white")
        warns = self._instrument_warns()
        settings = f"EXP='{self._experiment.name}', XPP='{self._experiment.parent}'"
        reply = self._ask(f"COMMAND_LINE MeasureSample (0, {{{settings}}});", measures=True)
        if len(reply) < 3 or not reply[2].isdecimal():
            raise faults.bad_reply(_NAME, "did not name the file that it measured")
        file_id = reply[2]
        try:
            # OPUS remembers the last file selected, so every step must succeed before the next.
            self._ask(f"READ_FROM_FILE {file_id}")
            self._ask(f"READ_FROM_BLOCK {self._block}")
            axis, values = parse_data(self._ask("READ_DATA"))
            self._ask("FILE_PARAMETERS")
            self.instrument = f"{self._parameter('INS')} {self._parameter('SRN')}".strip()
        finally:
            with suppress(DeviceError):
                self._ask(f"COMMAND_LINE Unload ([{file_id}], {{}});")
        meta = {"opus": self._version, "file": reply[1].rpartition(" ")[0].strip('"')}
        warnings = {"warnings": ["see the instrument status in OPUS"]} if warns else {}
        return Spectra(axis, values, "cm-1", _BLOCKS[self._block], meta={**meta, **warnings})

    def _measure_reference(self, kind: str) -> Reference:
        self._instrument_warns()
        self.references.forget(kind)  # OPUS holds it, and a failed attempt may replace it
        if self._ask(f"TAKE_REFERENCE {self._experiment}", measures=True)[:1] != ["0"]:
            raise faults.bad_reply(_NAME, "did not confirm the background")
        return Reference()

    def _instrument_warns(self) -> bool:
        status = "".join(self._ask("DIAG_STATUS")[:1])
        if status == _NO_INSTRUMENT:
            raise faults.unplugged("Bruker instrument")
        if status == _ERRORS:
            raise DeviceError(
                "instrument-error", "The instrument reports an error. Look at its status in OPUS."
            )
        return status != _READY

    def _parameter(self, name: str) -> str:
        first, *rest = self._lines(f"READ_PARAMETER {name}")
        return rest[0] if first == "OK" and rest else ""

    def _ask(self, command: str, measures: bool = False) -> list[str]:
        """The lines after OK. Anything else in its place is an error message."""
        first, *rest = self._lines(command, measures)
        if first != "OK":
            raise DeviceError(
                "refused",
                f"OPUS answered {first[:200]!r} to {command!r}. Check that the experiment "
                f"{self._experiment} runs in OPUS and saves the block {self._block}.",
            )
        return rest

    def _lines(self, command: str, measures: bool = False) -> list[str]:
        timeout_s = self._timeout_s if measures else min(self._timeout_s, _PROMPT_REPLY_S)
        text = self._send(command, timeout_s).decode(_ENCODING, "replace")
        # A last line with no end may have been cut in the middle of a number.
        whole = text.split("\n")[: -1 if command == "READ_DATA" and "\n" in text else None]
        if lines := [line.strip() for line in whole if line.strip()]:
            return lines
        raise faults.bad_reply(_NAME, "closed the connection without a reply")


def parse_data(lines: list[str]) -> tuple[Floats, Floats]:
    """The axis and values from READ_DATA: count, first x, last x, scale, values, perhaps OK."""
    try:
        count = int(lines[0])
        first, last, scale, *values = numbers = [float(line) for line in lines[1 : count + 4]]
    except (ValueError, IndexError) as error:
        raise faults.bad_reply(_NAME, "sent a spectrum that is not all numbers") from error
    if (
        not 2 <= count <= MAX_POINTS
        or len(values) != count
        or lines[count + 4 :] not in ([], ["OK"])
    ):
        raise faults.bad_reply(_NAME, f"did not send the {count} values that it announced")
    if not np.isfinite(numbers[:3]).all() or first == last:
        raise faults.bad_reply(_NAME, "sent an impossible axis or scale")
    return np.linspace(first, last, count), np.array(values) * scale


def _exchange(host: str, port: int, command: str, timeout_s: float) -> bytes:
    """The reply has no HTTP status line or headers, so no HTTP library can read it."""
    deadline = Deadline(_NAME, timeout_s)
    request = f"GET /OpusCommand.htm?{command.replace(' ', '%20')}\r\n\r\n"
    with tcp.connection(host, port, deadline, _ADVICE) as link:
        link.sendall(request.encode(_ENCODING))
        return tcp.receive(link, _MAX_REPLY_BYTES, deadline)


def _experiment_path(text: str) -> PureWindowsPath:
    path = PureWindowsPath(text)
    if not path.is_absolute():
        raise InputError(
            f"OPUS needs the full path of an experiment file on its PC, not {text!r}. "
            r"For example: opus://HOST?experiment=C:\XPM\milk.xpm"
        )
    if _UNSAFE.search(text) or text.encode(_ENCODING, "ignore").decode(_ENCODING) != text:
        raise InputError(
            f"OPUS cannot be sent {text!r}. Use a path in Western letters, without ' {{ }} , or %."
        )
    return path
