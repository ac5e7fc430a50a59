"""A record of the traffic with an instrument, which the test suite can replay."""

import json
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

from edgenir_devices.errors import DeviceError
from edgenir_devices.spectra import Spectra
from edgenir_devices.storage import write_atomically

FORMAT = 1

_Port = TypeVar("_Port")


class Call:
    """One call of a transport's method: the bytes or text sent, and the bytes or error returned."""

    def __init__(self, method: str, sent: list[bytes | str]) -> None:
        self.method, self.sent = method, sent
        self.received: bytes | None = None
        self.error: str | int | None = None

    def to_dict(self) -> dict[str, Any]:
        sent = [each.hex() if isinstance(each, bytes) else each for each in self.sent]
        received = None if self.received is None else self.received.hex()
        return {"call": self.method, "sent": sent, "received": received, "error": self.error}


class Traffic:
    """Stands between a driver and its transport. This base class lets everything straight through.

    A transport's methods take bytes and text, with any time-outs, and return bytes or None.
    """

    def find(self, search: Callable[[], list[Any]]) -> list[Any]:
        """Return the attached units that `search` finds."""
        return search()

    def open(self, connect: Callable[[], _Port]) -> _Port:
        """Return the transport that `connect` opens."""
        return connect()


class Transcript(Traffic):
    """Records the calls of one connection, and what the driver made of them."""

    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.steps: list[dict[str, Any]] = []

    def open(self, connect: Callable[[], _Port]) -> _Port:
        self.calls = []  # any before were to another unit
        return cast(_Port, _Recorded(connect(), self.calls))

    def add_step(self, step: str, outcome: Spectra | DeviceError | None) -> None:
        """Note that the driver was asked to connect, scan or take a reference, and the outcome."""
        entry: dict[str, Any] = {"step": step}
        if isinstance(outcome, DeviceError):
            entry["error"] = outcome.code
        elif outcome is not None:
            entry |= {"signal": outcome.signal, "faults": [f.code for f in outcome.faults.values()]}
            entry |= {"axis": outcome.axis.tolist(), "values": outcome.values[0].tolist()}
        self.steps.append(entry)

    def save(self, path: Path, driver: str, device: Mapping[str, Any]) -> None:
        """Write JSON lines: a header with `device`, the address and options to replay with."""
        header = {"transcript": FORMAT, "system": sys.platform, "driver": driver, "device": device}
        lines = [header, *self.steps, *(call.to_dict() for call in self.calls)]
        write_atomically(path, "".join(f"{json.dumps(line)}\n" for line in lines).encode())


class _Recorded:
    def __init__(self, transport: object, calls: list[Call]) -> None:
        self._transport, self._calls = transport, calls

    def __getattr__(self, method: str) -> Callable[..., bytes | None]:
        def record(*arguments: object) -> bytes | None:
            call = Call(method, [each for each in arguments if isinstance(each, bytes | str)])
            self._calls.append(call)
            try:
                received: bytes | None = getattr(self._transport, method)(*arguments)
            except OSError as error:  # not its text, which may name a host or a file
                call.error = error.code if isinstance(error, DeviceError) else error.errno or 0
                raise
            call.received = received
            return received

        return record
