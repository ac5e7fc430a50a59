"""Si-Ware's NeoSpectra Micro development kit. Experimental."""

import struct
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from edgenir_devices.drivers import faults, tcp
from edgenir_devices.drivers.deadline import Deadline
from edgenir_devices.drivers.device import Device
from edgenir_devices.drivers.references import REFERENCE_MINUTES, WHITE, Reference, ReferenceBook
from edgenir_devices.drivers.transcript import Call
from edgenir_devices.errors import DeviceError, InputError
from edgenir_devices.light import NO_LIGHT
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra

_NAME = "NeoSpectra"
_ADVICE = "Check the kit's cable, power and address."
_POINTS = 4096
_SPECTRUM_BYTES = 8 + 2 * 8 * _POINTS
_ZERO_PADDING_32K, _GRID_4096 = 3, 7
_FAINTEST = 0.001
_WHITE_TOLERANCE = 0.1


class Operation(IntEnum):
    """The only operations ever sent. Those from 6 to 13 change the calibration."""

    MODULE_ID = 1
    BACKGROUND = 4
    SAMPLE = 5


class NeoSpectra(Device):
    """A NeoSpectra kit. Requests go to the address's port, and replies come from the next."""

    has_transcript = True
    reference_steps = (WHITE,)

    def __init__(
        self,
        address: str = "",
        *,
        scan_ms: int = 2000,
        reply_port: int | None = None,
        timeout_s: float = 20,
        reference_minutes: float = REFERENCE_MINUTES,
    ) -> None:
        super().__init__(address)
        host, port = tcp.host_and_port(address, 5000, "neospectra")
        self._endpoint = host, port, reply_port or port + 1
        if scan_ms < 1:
            raise InputError(f"scan_ms is at least 1, not {scan_ms}.")
        self._scan_ms = scan_ms
        self._timeout_s = timeout_s
        self.references = ReferenceBook(reference_minutes)

    def anonymise(self, calls: list[Call]) -> dict[str, Any]:
        if calls and calls[0].received:
            calls[0].received = b"0\0"  # the module's id
        return {"address": "//neospectra.invalid", "scan_ms": self._scan_ms}

    def _connect(self) -> None:
        self._kit = self.traffic.open(lambda: _Kit(*self._endpoint))
        module = self._ask(Operation.MODULE_ID).partition(b"\0")[0].decode("ascii", "replace")
        self.instrument = f"{_NAME} {module.strip()}"
        self.references.open(self.instrument, self._scan_ms)

    def _measure(self) -> Spectra:
        self.references.require(WHITE.kind)
        axis, ratio = parse_spectrum(self._ask(Operation.SAMPLE))
        return Spectra(
            axis,
            ratio,
            "cm-1",
            "reflectance",
            meta={"scan_ms": self._scan_ms},
            faults={0: NO_LIGHT} if np.median(ratio) < _FAINTEST else {},
        )

    def _measure_reference(self, kind: str) -> Reference:
        self.references.forget(kind)  # the module holds it, and a failed attempt may replace it
        _check_status(self._ask(Operation.BACKGROUND)[0])
        # Sources differ on what a sample scan returns. The white standard must read as 1.
        level = float(np.median(parse_spectrum(self._ask(Operation.SAMPLE))[1]))
        if abs(level - 1) > _WHITE_TOLERANCE:
            raise DeviceError(
                "bad-reference",
                f"The white standard read {level:.3g} against itself, and should read about 1. "
                "Hold it in place through both scans. If it was, this kit does not send "
                "reflectance: export files from its own program, and use watch:FOLDER.",
            )
        return Reference()

    def _ask(self, operation: Operation) -> bytes:
        words = (Operation(operation), 0, 0, _ZERO_PADDING_32K, self._scan_ms, _GRID_4096)
        deadline = Deadline(_NAME, self._timeout_s + self._scan_ms / 1000)
        try:
            return self._kit.exchange(struct.pack("<6I168x", *words), deadline)
        except DeviceError as error:
            if error.code == "unplugged":
                self.references.forget(WHITE.kind)  # lost with the module's power
            raise


class _Kit(NamedTuple):
    host: str
    port: int
    reply_port: int

    def exchange(self, request: bytes, deadline: Deadline) -> bytes:
        with (
            tcp.connection(self.host, self.port, deadline, _ADVICE) as requests,
            tcp.connection(self.host, self.reply_port, deadline, _ADVICE) as replies,
        ):
            requests.sendall(request)
            requests.close()  # no reply comes while it is open
            length = int.from_bytes(tcp.receive(replies, 4, deadline), "little")
            body = tcp.receive(replies, min(length, _SPECTRUM_BYTES), deadline)
        if not body or len(body) != length:
            raise faults.bad_reply(_NAME, f"sent {len(body)} of the {length} bytes it announced")
        return body


def parse_spectrum(body: bytes) -> tuple[Floats, Floats]:
    """Return wavenumbers and values, from two arrays of fixed-point numbers."""
    _check_status(int.from_bytes(body[:4], "little"))
    count = int.from_bytes(body[4:8], "little")
    if len(body) != _SPECTRUM_BYTES or not 2 <= count <= _POINTS:
        raise faults.bad_reply(_NAME, f"sent {count} points in {len(body)} bytes")
    values, axis = np.frombuffer(body, "<i8", offset=8).reshape(2, _POINTS)[:, :count]
    wavenumbers = axis / 2**30
    if wavenumbers[0] <= 0 or (np.diff(wavenumbers) <= 0).any():
        raise faults.bad_reply(_NAME, "sent wavenumbers that do not rise")
    return wavenumbers, values / 2**33


def _check_status(status: int) -> None:
    if status:
        raise DeviceError(
            "scan-failed",
            f"The {_NAME} reports status {status}. Take the white reference again; if the "
            "status stays, ask Si-Ware what it means.",
        )
