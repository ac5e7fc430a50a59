"""A NIRscan's GATT server behind the real bleak. Written from TI's firmware, not recorded."""

import asyncio
import random
import struct

from bleak.backends.characteristic import BleakGATTCharacteristic
from bleak.backends.client import BaseBleakClient
from bleak.backends.scanner import AdvertisementData, BaseBleakScanner
from bleak.backends.service import BleakGATTService, BleakGATTServiceCollection
from bleak.exc import BleakError

from tests.devices.drivers.fake_usb import header_at, stored_configuration

TAIL = "-444c-5020-4e49-52204e616e6f"
# Start scan (1D) and clear scan (1E) each appear twice under one UUID.
PROPERTIES = {
    "read": (0x2A19, 0x2A25, 0x2A26, 0x03, 0x04, 0x13, 0x18),
    "write": (0x0B, 0x0F, 0x14, 0x16, 0x18, 0x1D, 0x1E, 0x27),
    "notify": (0x10, 0x15, 0x17, 0x1D, 0x1E, 0x28),
}


class FakeNano:
    """Serves real scans. An unknown request fails the test, as it might harm a real unit."""

    plugged, silent, errors_writable = True, False, True

    def __init__(self, content, address="C0:FF:EE:00:00:01", serial=b"5510004"):
        self.sample, self.factory = content[:3822], content[3822:]
        self.name, self.address, self.serial = "NIRScanNano", address, serial
        self.configurations = {7: stored_configuration(0), 9: stored_configuration(1)}
        self.active, self.index, self.latest = 7, 0x30000, b""
        self.errors = self.polls_left = 0
        self.next_failure, self.button_locked = None, False
        self.client, self.subscribers, self.writes = None, {}, []
        self.drops = self.repeats = self.swaps = 0.0
        self.packets_until_loss = None
        self.random = random.Random(0)
        self.on_start = lambda: None

    def press_button(self):
        if not self.button_locked:
            self.button_locked = True
            self.scan()

    def scan(self):
        self.on_start()
        self.polls_left = 1
        if self.next_failure is not None:  # it sends nothing, and leaves the button locked
            self.errors, self.next_failure = self.errors | self.next_failure, None
            return
        self.index, self.button_locked = self.index + 1, False
        blob = bytearray(self.sample)
        struct.pack_into("<I", blob, header_at(blob) + 39, self.index)
        self.latest = bytes(blob)
        self.notify(0x1D, [struct.pack("<BI", 0xFF, self.index)])

    def read(self, number):
        match number:
            case 0x2A19:
                return bytes([80])
            case 0x2A25:
                return self.serial
            case 0x2A26:
                return b"2.1.0"
            case 0x03:
                scanning, self.polls_left = self.polls_left > 0, self.polls_left - 1
                return struct.pack("<I", 0x33 if scanning else 0x31)
            case 0x04:
                return struct.pack("<I16x", self.errors)
            case 0x13:
                return struct.pack("<H", len(self.configurations))
            case 0x18:
                return struct.pack("<H", self.active & 0xFF)

    def write(self, number, value):
        self.writes.append(number)
        asked = int.from_bytes(value, "little")
        match number, len(value):
            case 0x04, 1:
                self.errors = 0
            case 0x0F, 1:
                self.answer(0x10, self.factory)
            case 0x14, 2:
                self.answer(0x15, struct.pack(f"<{asked}H", *self.configurations))
            case 0x16, 2:
                self.answer(0x17, self.configurations[asked])
            case 0x18, 2:
                self.active = asked
            case 0x1D, 1 if not asked:
                self.notify(0x1D, [struct.pack("<BI", 1, 10)])
                self.scan()
            case 0x27, 4 if asked == self.index:
                self.answer(0x28, self.latest)
            case _:
                raise AssertionError(f"Unexpected write of {value.hex()} to {number:#x}")

    def answer(self, number, content):
        pieces = [struct.pack("<I", len(content))]
        pieces += [content[at : at + 19] for at in range(0, len(content), 19)]
        self.notify(number, [bytes([count % 256]) + piece for count, piece in enumerate(pieces)])

    def notify(self, number, packets):
        chance = self.random.random
        packets = [
            packet
            for packet in packets
            for _ in range(0 if chance() < self.drops else 1 + (chance() < self.repeats))
        ]
        for at in range(len(packets)):
            if chance() < self.swaps:
                packets.insert(self.random.randrange(len(packets)), packets.pop(at))
        for packet in packets:
            if self.packets_until_loss is not None:
                self.packets_until_loss -= 1
                if self.packets_until_loss < 0:
                    self.packets_until_loss = None
                    self.lose_link()
            if number in self.subscribers:
                self.subscribers[number](bytearray(packet))

    def lose_link(self):
        client, self.client, self.subscribers = self.client, None, {}
        if client:
            client._disconnected_callback()


class Air:
    """The units in range. `backend` stands in for the computer's Bluetooth adapter."""

    powered, searches = True, 0

    def __init__(self, *units):
        air = self

        class Scanner(BaseBleakScanner):
            def __init__(self, callback, services, *_, **__):
                super().__init__(callback, services)

            async def start(self):
                air.searches += 1
                if not air.powered:
                    raise BleakError("No powered Bluetooth adapters found.")
                self.hear("Headphones", "00:00:00:00:00:99", [], None)
                for unit in units:
                    if unit.plugged and not unit.client:
                        self.hear(unit.name, unit.address, ["53455206" + TAIL], unit)

            def hear(self, name, address, services, unit):
                heard = AdvertisementData(name, {}, {}, services, None, -60, ())
                self.create_or_update_device(address, address, name, unit, heard)

            async def stop(self):
                pass

        self.backend = Scanner, Client


class Client(BaseBleakClient):
    mtu_size = 23
    pair = unpair = stop_notify = read_gatt_descriptor = write_gatt_descriptor = None

    def __init__(self, device, **options):
        super().__init__(device, **options)
        self.unit = device.details

    @property
    def is_connected(self):
        return self.unit.client is self

    async def connect(self, pair, **_):
        self.unit.client, self.services = self, BleakGATTServiceCollection()
        self.services.add_service(service := BleakGATTService(None, 1, "53455206" + TAIL))
        table = [(number, kind) for kind, numbers in PROPERTIES.items() for number in numbers]
        table += [(0x04, "write")] * self.unit.errors_writable
        for handle, (number, kind) in enumerate(table, 2):
            standard = f"0000{number:04x}-0000-1000-8000-00805f9b34fb"
            uuid = standard if number > 0xFF else f"434841{number:02x}{TAIL}"
            self.services.add_characteristic(
                BleakGATTCharacteristic(number, handle, uuid, [kind], lambda: 20, service)
            )

    async def disconnect(self):
        if self.is_connected:
            self.unit.lose_link()

    async def reach(self, characteristic, kind):
        assert kind in characteristic.properties
        if not self.unit.plugged:
            self.unit.lose_link()
        if not self.is_connected:
            raise BleakError("Not connected")
        if self.unit.silent:
            await asyncio.Event().wait()
        return characteristic.obj

    async def read_gatt_char(self, characteristic, **_):
        return bytearray(self.unit.read(await self.reach(characteristic, "read")))

    async def write_gatt_char(self, characteristic, data, response):
        self.unit.write(await self.reach(characteristic, "write"), bytes(data))

    async def start_notify(self, characteristic, callback, **_):
        self.unit.subscribers[await self.reach(characteristic, "notify")] = callback
