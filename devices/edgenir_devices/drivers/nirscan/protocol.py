"""The USB requests and replies, over any transport."""

import struct
from enum import Enum
from itertools import groupby

from edgenir_devices.drivers import faults
from edgenir_devices.drivers.deadline import Deadline
from edgenir_devices.drivers.nirscan.base import NAME
from edgenir_devices.drivers.nirscan.transports import REPORT_BYTES, Transport
from edgenir_devices.drivers.transcript import Call
from edgenir_devices.drivers.usb_access import usb_errors
from edgenir_devices.errors import DeviceError
from edgenir_devices.nirscan_scan.blob import HEADER_BYTES, anonymised

LATEST_SCAN, FACTORY_REFERENCE = 0, 2  # the instrument's files

_READ, _WRITE = 0xC0, 0x40
_RESULT_BITS, _BUSY = 0x30, 0x20
_HEADER = struct.Struct("<BBH")
_MAX_PAYLOAD = 512
_MAX_FILE_BYTES = 8192
_QUIET_S = 0.02


class Command(Enum):
    """The only commands ever sent. Neighbouring codes erase the factory calibration."""

    OPEN_FILE = (_READ, 0x002D)
    READ_FILE = (_READ, 0x002E)
    VERSIONS = (_READ, 0x0216)
    START_SCAN = (_WRITE, 0x0218)
    CONFIGURATION = (_READ, 0x0220)
    CONFIGURATION_COUNT = (_READ, 0x0222)
    ACTIVE_CONFIGURATION = (_READ, 0x0223)
    SELECT_CONFIGURATION = (_WRITE, 0x0224)
    SET_REPEATS = (_WRITE, 0x022E)
    SERIAL_NUMBER = (_READ, 0x0233)
    SCAN_TIME = (_READ, 0x0237)
    BATTERY = (_READ, 0x030A)
    STATUS = (_READ, 0x0403)
    ERRORS = (_READ, 0x0404)
    CLEAR_ERRORS = (_WRITE, 0x0405)


class Link:
    """One request at a time, each answered within `timeout_s`."""

    def __init__(self, transport: Transport, timeout_s: float) -> None:
        self.transport = transport
        self._timeout_s = timeout_s
        self._sequence = 0

    def drain(self) -> None:
        """Throw away replies that an earlier connection did not collect."""
        deadline = Deadline(NAME, self._timeout_s)
        with usb_errors(NAME):
            while self.transport.read(_QUIET_S):
                deadline.remaining_s()

    def ask(self, command: Command, parameters: bytes = b"") -> bytes:
        flags, code = Command(command).value
        self._sequence = (self._sequence + 1) % 256
        body = struct.pack("<H", code) + parameters
        request = _HEADER.pack(flags, self._sequence, len(body)) + body
        deadline = Deadline(NAME, self._timeout_s)
        with usb_errors(NAME):
            self.transport.write(request.ljust(REPORT_BYTES, b"\0"))
            sequence = None
            while sequence != self._sequence:
                reply_flags, sequence, payload = self._receive(deadline)
        if reply_flags & _RESULT_BITS == _BUSY:
            raise DeviceError(
                "busy", f"The {NAME} is held over Bluetooth. Disconnect the phone, then scan again."
            )
        if reply_flags != flags:
            request_name = command.name.lower().replace("_", " ")
            raise DeviceError(
                "refused", f"The {NAME} refused the request '{request_name}'. Restart it."
            )
        return payload

    def ask_number(self, command: Command, layout: str = "<I", parameters: bytes = b"") -> int:
        """Return the number that a reply begins with. Some firmware sends more after it."""
        payload = self.ask(command, parameters)
        if len(payload) < struct.calcsize(layout):
            raise faults.bad_reply(NAME, "sent a reply that was too short")
        return int(struct.unpack_from(layout, payload)[0])

    def read_file(self, number: int, max_bytes: int = _MAX_FILE_BYTES) -> bytes:
        size = min(self.ask_number(Command.OPEN_FILE, parameters=bytes([number])), max_bytes)
        content = b""
        while len(content) < size:
            piece = self.ask(Command.READ_FILE)
            if not piece:
                raise faults.bad_reply(NAME, f"stopped after {len(content)} of {size} bytes")
            content += piece
        return content

    def _receive(self, deadline: Deadline) -> tuple[int, int, bytes]:
        """Return a reply's flags, sequence number and payload, which may span several reports."""
        message = self._report(deadline)
        flags, sequence, length = _HEADER.unpack_from(message)
        if length > _MAX_PAYLOAD:
            raise faults.bad_reply(NAME, f"announced a reply of {length} bytes")
        while len(message) < _HEADER.size + length:
            message += self._report(deadline)
        return flags, sequence, message[_HEADER.size :][:length]

    def _report(self, deadline: Deadline) -> bytes:
        report = self.transport.read(deadline.remaining_s())
        if not report:
            raise deadline.error
        if len(report) != REPORT_BYTES:
            raise faults.bad_reply(NAME, f"sent a report of {len(report)} bytes")
        return report


def anonymise(calls: list[Call]) -> None:
    """Blank names, dates and serial numbers, and what is left of scans from before the test."""
    request, has_scanned = None, False
    for method, group in groupby(calls, lambda call: call.method):
        reports = list(group)
        if method == "write":
            sent = reports[-1].sent[0]
            assert isinstance(sent, bytes)
            request = Command(struct.unpack_from("<B3xH", sent))
            has_scanned |= request is Command.START_SCAN
            continue
        reply = anonymised(b"".join(call.received or b"" for call in reports))
        kept = len(reply)
        if request is None:  # left over from another program
            kept = 0
        elif request is Command.SERIAL_NUMBER:
            kept = _HEADER.size
        elif request is Command.READ_FILE and not has_scanned:
            kept = _HEADER.size + HEADER_BYTES
        elif len(reply) >= _HEADER.size and reply[1] == sent[1]:
            kept = _HEADER.size + _HEADER.unpack_from(reply)[2]  # the padding is old replies
        reply = reply[:kept].ljust(len(reply), b"\0")
        for call in reports:
            if call.received:
                call.received, reply = reply[: len(call.received)], reply[len(call.received) :]
