"""The NIRscan over Bluetooth LE."""

import struct
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Any

from edgenir_devices.drivers import faults
from edgenir_devices.drivers.deadline import Deadline
from edgenir_devices.drivers.gatt import Gatt, Peripheral, split_notification
from edgenir_devices.drivers.nirscan.base import NAME, NirScanBase
from edgenir_devices.drivers.references import REFERENCE_DRIFT_C, REFERENCE_MINUTES, ReferenceBook
from edgenir_devices.drivers.transcript import Call
from edgenir_devices.errors import DeviceError
from edgenir_devices.nirscan_scan.blob import HEADER_BYTES, anonymised, is_known_image, scan_counter
from edgenir_devices.nirscan_scan.scan import instrument_name, text_field

_vendor_uuid = "434841{:02x}-444c-5020-4e49-52204e616e6f".format
_standard_uuid = "0000{:04x}-0000-1000-8000-00805f9b34fb".format
_SCAN_SERVICE = "53455206-444c-5020-4e49-52204e616e6f"

# The only characteristics ever used. Others take raw commands, or delete scans.
_BATTERY, _SERIAL_NUMBER, _FIRMWARE = map(_standard_uuid, (0x2A19, 0x2A25, 0x2A26))
_STATUS, _ERRORS, _CONFIGURATION_COUNT = map(_vendor_uuid, (0x03, 0x04, 0x13))
_ACTIVE_CONFIGURATION, _START_SCAN = map(_vendor_uuid, (0x18, 0x1D))
_FACTORY_REFERENCE, _CONFIGURATION_IDS, _CONFIGURATION, _SCAN = map(
    _vendor_uuid, (0x0F, 0x14, 0x16, 0x27)
)
# A long answer comes on the characteristic after that of its request.
_ANSWERS = {_vendor_uuid(code): _vendor_uuid(code + 1) for code in (0x0F, 0x14, 0x16, 0x27)}

_STARTED, _FINISHED = 0x01, 0xFF
_ATTEMPTS = 6
_MAX_PACKETS = 1024  # in one attempt; a scan has 203 of 20 bytes, so the counter never wraps
_SETTLE_S = 0.05


class NirScanBle(NirScanBase):
    """A NIRscan over Bluetooth LE. The address is its Bluetooth name or address.

    `backend` is a pair of bleak's backend classes: a scanner and a client.
    """

    has_transcript = True

    def __init__(
        self,
        address: str = "",
        *,
        reference: str = "fresh",
        configuration: int | None = None,
        search_s: float = 5,
        timeout_s: float = 20,
        reference_minutes: float = REFERENCE_MINUTES,
        reference_drift_c: float = REFERENCE_DRIFT_C,
        backend: Any = (None, None),
    ) -> None:
        references = ReferenceBook(reference_minutes, reference_drift_c)
        super().__init__(address, reference, configuration, timeout_s, references)
        self._open_gatt = partial(Gatt, NAME, self._choose_unit, search_s, timeout_s, backend)
        self._quiet_s = min(timeout_s, 2)
        self._wanted = address.casefold()
        self._is_open = False

    def anonymise(self, calls: list[Call]) -> dict[str, Any]:
        for call in calls:
            if call.sent == [_SERIAL_NUMBER] and call.received:
                call.received = b""
        for _, between_requests in groupby(calls, lambda call: call.method == "write"):
            heard = [each for each in between_requests if each.method == "listen" and each.received]
            for uuid in (_ANSWERS[each] for each in (_FACTORY_REFERENCE, _CONFIGURATION, _SCAN)):
                _anonymise_answer([c for c in heard if split_notification(c.received)[0] == uuid])
        return self._replay_options

    def _choose_unit(self, found: list[Peripheral]) -> Peripheral:
        units = [
            unit
            for unit in found
            if _SCAN_SERVICE in unit.services or unit.name.casefold().startswith("nirscan")
        ]
        listed = ", ".join(f"{unit.name} at {unit.address}" for unit in units)
        if self._wanted:
            units = [u for u in found if self._wanted in (u.name.casefold(), u.address.casefold())]
        if len(units) > 1:
            raise DeviceError(
                "several-instruments",
                f"Several {NAME}s are in range: {listed}. Name yours: nirscan-ble:ADDRESS.",
            )
        if not units:
            others = f" (found: {listed})" if listed else ""
            raise DeviceError(
                "unplugged",
                f"The {NAME} was not found over Bluetooth{others}. "
                "Switch it on, hold its scan button for 3 s, and disconnect any phone from it.",
            )
        # Never reconnect to a neighbour's unit, which would scan another sample.
        self._wanted = units[0].address.casefold()
        return units[0]

    def _connect(self) -> None:
        self._gatt = self.traffic.open(self._open_gatt)
        self._is_open = True
        #: The index of the newest scan that has finished, and of the newest that was dealt with.
        self._finished = self._collected = -1
        self._expected_s = 0.0
        for uuid in (_START_SCAN, *_ANSWERS.values()):
            self._gatt.subscribe(uuid)
        self.instrument = instrument_name(text_field(self._gatt.read(_SERIAL_NUMBER)[:8]))
        self._firmware = text_field(self._gatt.read(_FIRMWARE))
        self._prepare()
        self._collected = self._finished

    def _disconnect(self) -> None:
        if self._is_open:
            self._is_open = False
            self._gatt.close()

    def _status(self) -> int:
        return self._read_number(_STATUS)

    def _errors(self) -> int:
        return self._read_number(_ERRORS)

    def _clear_errors(self) -> None:
        if not self._errors():
            return
        try:
            self._gatt.write(_ERRORS, b"\0")
        except DeviceError as error:
            # TI's guide lists it as read-only. An error then stands until the unit is restarted.
            if error.code != "refused":
                raise

    def _battery(self) -> dict[str, Any]:
        return {"battery_percent": self._read_number(_BATTERY)}

    def _configurations(self) -> tuple[Sequence[int], int]:
        count = self._read_number(_CONFIGURATION_COUNT)
        listed = self._fetch(_CONFIGURATION_IDS, struct.pack("<H", count % 2**16)) if count else b""
        ids = struct.unpack_from(f"<{len(listed) // 2}H", listed)
        active = self._read_number(_ACTIVE_CONFIGURATION)
        # The firmware loses the high byte of the active id.
        self._active = next((key for key in ids if key % 256 == active % 256), -1)
        return ids, self._active

    def _read_configuration(self, key: int) -> bytes:
        return self._fetch(_CONFIGURATION, struct.pack("<H", key))

    def _select_configuration(self, key: int) -> None:
        if key != self._active:
            self._gatt.write(_ACTIVE_CONFIGURATION, struct.pack("<H", key))
            deadline = Deadline(NAME, self._timeout_s)
            while self._read_number(_ACTIVE_CONFIGURATION) % 256 != key % 256:
                deadline.pause(_SETTLE_S)

    def _run_scan(self) -> None:
        self._wait_until_idle(Deadline(NAME, self._timeout_s))
        self._drain(_SETTLE_S)
        self._collected = self._finished  # a press of the button that no one asked after
        self._clear_errors()
        self._gatt.write(_START_SCAN, b"\0")
        self._listen(self._quiet_s)  # it says how long the scan will take
        deadline = Deadline(NAME, round(3 * self._expected_s, 1) + self._timeout_s)
        wait_s = self._expected_s + self._quiet_s
        # A scan that fails sends nothing, so silence is the time to ask.
        while self._finished == self._collected and (
            self._listen(wait_s)[0] or self._is_scanning()
        ):
            wait_s = min(deadline.remaining_s(), self._quiet_s)
        self._wait_until_idle(deadline)  # or the end of this scan would pass for a button's

    def _button_scan_ended(self) -> bool:
        ended = super()._button_scan_ended()
        self._drain(0)
        return ended or (self._finished > self._collected and not self._button_scanning)

    def _read_new_scan(self) -> bytes | None:
        self._drain(_SETTLE_S if self._finished > self._collected else self._quiet_s)
        if self._finished == self._collected:
            return None
        self._collected = self._finished
        index = struct.pack("<I", self._finished)
        blob = self._fetch(_SCAN, index)
        if scan_counter(blob) != index:
            raise faults.bad_reply(NAME, "sent another scan than the one asked for")
        return blob

    def _read_factory_reference(self) -> bytes:
        return self._fetch(_FACTORY_REFERENCE, b"\0")

    def _read_number(self, uuid: str) -> int:
        if not (value := self._gatt.read(uuid)):
            raise faults.bad_reply(NAME, "sent an empty reply")
        return int.from_bytes(value[:4], "little")

    def _fetch(self, request: str, parameters: bytes) -> bytes:
        """Return a long answer: packet 0 holds its length, and the others a counter and data.

        Lost packets are made good by asking again.
        """
        packets: dict[int, bytes] = {}
        for _ in range(_ATTEMPTS):
            self._drain(_SETTLE_S)
            self._gatt.write(request, parameters)
            for _ in range(_MAX_PACKETS):
                uuid, packet = self._listen(self._quiet_s)
                if not uuid:
                    break
                if uuid != _ANSWERS[request] or not packet:
                    continue
                if packets.setdefault(packet[0], packet[1:]) != packet[1:]:
                    raise faults.bad_reply(NAME, "mixed two answers")
                if 0 in packets and max(packets) == len(packets) - 1:
                    answer = b"".join(packets[counter] for counter in range(1, len(packets)))
                    if len(answer) == int.from_bytes(packets[0], "little"):
                        return answer
        if not packets:
            raise faults.timed_out(NAME)
        raise DeviceError("bad-reply", f"The {NAME}'s answer was cut. Move closer, and scan again.")

    def _listen(self, timeout_s: float) -> tuple[str, bytes]:
        """Return the next notification, if any, and take note of one about a scan's progress."""
        uuid, packet = split_notification(self._gatt.listen(timeout_s))
        if uuid == _START_SCAN and len(packet) >= 5:
            kind, number = struct.unpack_from("<BI", packet)
            if kind == _STARTED:
                self._expected_s = min(number / 1000, 600)
            elif kind == _FINISHED:
                self._finished = max(self._finished, number)
        return uuid, packet

    def _drain(self, quiet_s: float) -> None:
        """Take in what is still on its way, so that it is not mistaken for the next answer."""
        deadline = Deadline(NAME, self._timeout_s + self._quiet_s)
        while self._listen(quiet_s)[0]:
            deadline.remaining_s()


def _anonymise_answer(calls: list[Call]) -> None:
    """Blank the private fields of one long answer, which lie across its packets."""
    packets = [(call, split_notification(call.received)[1]) for call in calls]
    packets = [(call, packet) for call, packet in packets if packet[1:] and packet[0]]
    size = max((len(packet) - 1 for _, packet in packets), default=0)
    whole = bytearray(255 * size)
    for _, packet in packets:
        start = (packet[0] - 1) * size
        whole[start : start + len(packet) - 1] = packet[1:]
    # Where packets were lost, the fields cannot be found, and all of the header goes.
    counters = {packet[0] for _, packet in packets}
    intact = is_known_image(bytes(whole)) and len(counters) == max(counters, default=0)
    blanked = anonymised(bytes(whole)) if intact else bytes(HEADER_BYTES) + whole[HEADER_BYTES:]
    for call, packet in packets:
        assert call.received is not None
        start, length = (packet[0] - 1) * size, len(packet) - 1
        call.received = call.received[:-length] + blanked[start : start + length]
