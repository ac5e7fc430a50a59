"""Bruker FT-NIR, through the OPUS program on its PC."""

import re
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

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
from edgenir_devices.drivers.transcript import Call
from edgenir_devices.errors import DeviceError, InputError
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra

_NAME = "OPUS program"
_ADVICE = "Check the network, and that OPUS is logged in and was started with /HTTPSERVER=ON."
_BLOCKS = {
    "AB": "absorbance",
    "lgRefl": "absorbance",
    "TR": "transmittance",
    "Refl": "reflectance",
    "KM": "kubelka-munk",
}
_ENCODING = "cp1252"
_MAX_REPLY_BYTES = 8_000_000
_PROMPT_REPLY_S = 15
# OPUS has no way to escape these, and could take what follows them as a command.
_UNSAFE = re.compile(r"['{},%\x00-\x1f]")
_OK = re.compile(rb"\s*(OK)?\s*")
_OK_OR_NUMBER = re.compile(rb"\s*(OK|[-+.\deE]*)\s*")
_NO_INSTRUMENT, _READY, _ERRORS = "-1", "0", "2"


class Opus(Device):
    """A Bruker instrument, through OPUS's HTTP server.

    `experiment` is the full path of an .xpm file on the PC, and `block` the result that it saves.
    """

    has_transcript = True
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
        self._endpoint = host, port
        self._timeout_s = timeout_s
        self.references = ReferenceBook(reference_minutes)
        self.references.open(f"OPUS {host}:{port}", str(self._experiment).casefold())

    def anonymise(self, calls: list[Call]) -> dict[str, Any]:
        experiment = PureWindowsPath(r"C:\edgenir\test.xpm")
        replacements = dict(zip(_commands(self._experiment), _commands(experiment), strict=True))
        for call in calls:
            command = str(call.sent[0])
            call.sent = [replacements.get(command, command)]
            if call.received and command not in ("GET_VERSION_EXTENDED", "READ_PARAMETER INS"):
                lines = call.received.split(b"\n")
                public = _OK if command == "READ_PARAMETER SRN" else _OK_OR_NUMBER
                call.received = b"\n".join(
                    line if public.fullmatch(line) else b'"private" 1' for line in lines
                )
        return {"address": "//opus.invalid", "experiment": str(experiment), "block": self._block}

    def _connect(self) -> None:
        self._server = self.traffic.open(lambda: _Server(*self._endpoint))
        self._version = self._lines("GET_VERSION_EXTENDED")[0]
        self._instrument_warns()

    def _measure(self) -> Spectra:
        self.references.require("white")
        warns = self._instrument_warns()
        reply = self._run(_commands(self._experiment).sample)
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
        # One of Bruker's manuals shows a 0 after OK, and the other nothing.
        if self._run(_commands(self._experiment).reference)[:1] not in ([], ["0"]):
            raise faults.bad_reply(_NAME, "did not confirm the background")
        return Reference()

    def _run(self, measurement: str) -> list[str]:
        # Another client may have left COMMAND_MODE on, in which OPUS answers before it measures.
        self._lines("REQUEST_MODE")
        return self._ask(measurement, measures=True)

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
        """Return the lines after OK. Anything else in its place is an error message."""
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
        text = self._server.send(command, timeout_s).decode(_ENCODING, "replace")
        # A last line with no end may have been cut in the middle of a number.
        whole = text.split("\n")[: -1 if command == "READ_DATA" and "\n" in text else None]
        if lines := [line.strip() for line in whole if line.strip()]:
            return lines
        raise faults.bad_reply(_NAME, "closed the connection without a reply")


def parse_data(lines: list[str]) -> tuple[Floats, Floats]:
    """Return the axis and values of READ_DATA: count, first x, last x, scale, values, maybe OK."""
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


class _Server(NamedTuple):
    host: str
    port: int

    def send(self, command: str, timeout_s: float) -> bytes:
        """Return the reply, which has no status line or headers, so no HTTP library can read it."""
        deadline = Deadline(_NAME, timeout_s)
        request = f"GET /OpusCommand.htm?{command.replace(' ', '%20')}\r\n\r\n"
        with tcp.connection(self.host, self.port, deadline, _ADVICE) as link:
            link.sendall(request.encode(_ENCODING))
            return tcp.receive(link, _MAX_REPLY_BYTES, deadline)


class _Commands(NamedTuple):
    reference: str
    sample: str


def _commands(experiment: PureWindowsPath) -> _Commands:
    settings = f"EXP='{experiment.name}', XPP='{experiment.parent}'"
    return _Commands(
        f"TAKE_REFERENCE {experiment}", f"COMMAND_LINE MeasureSample (0, {{{settings}}});"
    )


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
