"""USB instruments behind the real pyusb. Written from protocol descriptions, not recorded."""

import errno
import struct
from array import array
from collections import deque
from types import SimpleNamespace

import numpy as np
import usb.backend
import usb.core


class Descriptor(SimpleNamespace):
    def __getattr__(self, name):
        return 0


class Unit:
    plugged = True
    forbidden = False
    held_elsewhere = False
    kernel_driver = False
    claimed = False
    silent = False


class FakeBus(usb.backend.IBackend):
    def __init__(self, *units):
        self.units = units

    def enumerate_devices(self):
        return [unit for unit in self.units if unit.plugged]

    def get_device_descriptor(self, unit):
        return Descriptor(idVendor=unit.vendor, idProduct=unit.product, bNumConfigurations=1)

    def get_configuration_descriptor(self, unit, config):
        return Descriptor(bNumInterfaces=1, bConfigurationValue=1)

    def get_interface_descriptor(self, unit, interface, alternate, config):
        if interface or alternate:
            raise IndexError
        return Descriptor(bNumEndpoints=len(unit.endpoints))

    def get_endpoint_descriptor(self, unit, index, interface, alternate, config):
        address = unit.endpoints[index]
        return Descriptor(bEndpointAddress=address, bmAttributes=unit.transfer, wMaxPacketSize=64)

    def open_device(self, unit):
        refuse_if(unit.forbidden, errno.EACCES)
        return unit

    def close_device(self, unit):
        unit.claimed = False

    reset_device = close_device

    def set_configuration(self, unit, value):
        refuse_if(unit.held_elsewhere, errno.EBUSY)

    def get_configuration(self, unit):
        return 1

    def is_kernel_driver_active(self, unit, interface):
        return unit.kernel_driver

    def detach_kernel_driver(self, unit, interface):
        unit.kernel_driver = False

    def attach_kernel_driver(self, unit, interface):
        unit.kernel_driver = True

    def claim_interface(self, unit, interface):
        refuse_if(unit.kernel_driver or unit.held_elsewhere or unit.claimed, errno.EBUSY)
        unit.claimed = True

    def release_interface(self, unit, interface):
        unit.claimed = False
        refuse_if(not unit.plugged, errno.ENODEV)

    def intr_write(self, unit, endpoint, interface, data, timeout):
        assert timeout > 0 and endpoint == 0x01
        refuse_if(not unit.plugged, errno.ENODEV)
        if not unit.silent:
            unit.receive(bytes(data))
        return len(data)

    def intr_read(self, unit, endpoint, interface, buffer, timeout):
        assert timeout > 0
        refuse_if(not unit.plugged, errno.ENODEV)
        if not unit.replies[endpoint]:
            raise usb.core.USBTimeoutError("Operation timed out", errno=errno.ETIMEDOUT)
        reply = unit.replies[endpoint].popleft()
        buffer[: len(reply)] = array("B", reply)
        return len(reply)

    bulk_write, bulk_read = intr_write, intr_read


def refuse_if(condition, number):
    if condition:
        raise usb.core.USBError(errno.errorcode[number], errno=number)


def stored_configuration(kind):
    head = bytes.fromhex("74706C005B0000005328637663236323767663767629000800000028000000")
    return head + bytes([kind]) + bytes(50) + bytes.fromhex("8403A40606E4000600")


class FakeNirScan(Unit):
    """Serves real scans. An unknown command fails the test, as it might harm a real unit."""

    vendor, product, endpoints, transfer = 0x0451, 0x4200, (0x01, 0x81), 3
    kernel_driver = True

    def __init__(self, content, serial=b"5510004"):
        self.sample, self.serial = content[:3822], serial
        self.files = {0: b"", 2: content[3822:]}
        self.configurations, self.active = [stored_configuration(0), stored_configuration(1)], 0
        self.replies = {0x81: deque()}
        self.requests = []
        self.errors = self.polls_left = self.scans = 0
        self.bluetooth = self.button_locked = self.files_end_early = False
        self.next_failure = None  # the error flags of a scan that leaves the old one in place
        self.on_start = lambda: None

    def press_button(self):
        if not self.button_locked:
            self.button_locked = True
            self.start_scan()

    def start_scan(self):
        self.polls_left = 2
        self.on_start()
        if self.next_failure is not None:
            self.errors, self.next_failure = self.next_failure, None
            return
        self.scans, self.button_locked = self.scans + 1, False
        blob = bytearray(self.sample)
        struct.pack_into("<I", blob, header_at(blob) + 39, self.scans)
        self.files[0] = bytes(blob)

    def receive(self, report):
        assert len(report) == 64
        flags, sequence, length, code = struct.unpack_from("<BBHH", report)
        self.requests.append(bytes([flags]) + report[2 : 4 + length])
        payload = b"" if self.bluetooth else self.answer(flags, code, report[6 : 4 + length])
        self.send(flags | 0x20 * self.bluetooth, sequence, payload)

    def send(self, flags, sequence, payload):
        message = struct.pack("<BBH", flags, sequence, len(payload)) + payload
        for at in range(0, len(message), 64):
            self.replies[0x81].append(message[at : at + 64].ljust(64, b"\0"))

    def answer(self, flags, code, parameters):
        match flags, code, *parameters:
            case 0xC0, 0x0216:
                return struct.pack("<7I", 0x020100, 0, 0, 0, 0, 0, 0)
            case 0xC0, 0x0233:
                return self.serial.ljust(9, b"\0")
            case 0xC0, 0x0222:
                return bytes([len(self.configurations)])
            case 0xC0, 0x0223:
                return bytes([self.active])
            case 0xC0, 0x0220, index:
                stored = self.configurations[index]
                return struct.pack("<I", len(stored)) + stored
            case 0x40, 0x0224, index:
                self.active = index
                return struct.pack("<i", 228)
            case 0xC0, 0x0237:
                return struct.pack("<I", 10)
            case 0xC0, 0x030A:
                return struct.pack("<I", 395)
            case 0xC0, 0x0403:
                scanning, self.polls_left = self.polls_left > 1, self.polls_left - 1
                return struct.pack("<I", 3 if scanning else 1)
            case 0xC0, 0x0404:
                return struct.pack("<I16x", self.errors)
            case 0xC0, 0x002D, number:
                self.unread = self.files[number][: 1024 if self.files_end_early else None]
                return struct.pack("<I", len(self.files[number]))
            case 0xC0, 0x002E:
                piece, self.unread = self.unread[:512], self.unread[512:]
                return piece
            case 0x40, 0x0405:
                self.errors = 0
            case 0x40, 0x0218, 0:
                self.start_scan()
            case 0x40, 0x022E, _, _:
                pass
            case _:
                raise AssertionError(f"Unexpected command {code:#06x} with {parameters}")
        return b""


class FakeHid:
    """The module `hid`, of the package hidapi. macOS opens a device for one program only."""

    def __init__(self, unit, exclusive):
        self.unit, self.exclusive = unit, exclusive

    def enumerate(self, vendor, product):
        found = self.unit.plugged and (vendor, product) == (self.unit.vendor, self.unit.product)
        return [{"path": b"DevSrvsID:4294969316"}] if found else []

    def device(self):
        return self

    def open_path(self, path):
        if self.exclusive and self.unit.claimed:
            raise OSError("open failed")
        self.unit.claimed = True

    def write(self, report):
        assert report[0] == 0  # the report's number
        if not self.unit.plugged:
            return -1
        self.unit.receive(report[1:])
        return len(report)

    def read(self, max_length, timeout_ms):
        assert timeout_ms > 0
        if not self.unit.plugged:
            raise OSError("read error")
        waiting = self.unit.replies[0x81]
        return list(waiting.popleft()[:max_length]) if waiting else []

    def close(self):
        self.unit.claimed = False


def header_at(blob):
    return 81 if blob[4:6] == struct.pack("<H", 3701) else 56


def relit(blob, factor, gain=None):
    """A real scan with more or less light above its dark level."""
    at = 245 if header_at(blob) == 81 else 330
    samples = np.frombuffer(blob, "<i4", 237, at)
    dark = samples[24::25].mean()
    changed = np.minimum(dark + (samples - dark) * factor, 2**23 - 1).astype("<i4")
    changed[24::25] = samples[24::25]
    result = bytearray(blob[:at] + changed.tobytes() + blob[at + changed.nbytes :])
    if gain:
        result[header_at(blob) + 103] = gain
    return bytes(result)


class FakeNirQuest(Unit):
    """A NIRQuest512 that sees `light`, as a share of what the white standard gives."""

    vendor, product, endpoints, transfer = 0x2457, 0x1026, (0x01, 0x81, 0x82, 0x86), 2
    wavelengths = 900 + 1.6 * np.arange(512) - 1e-4 * np.arange(512) ** 2

    def __init__(self, serial=b"NQ51A0042"):
        self.slots = {0: serial, 1: b"900", 2: b"1.6", 3: b"-0.0001", 4: b"0", 17: b""}
        self.replies = {0x81: deque(), 0x82: deque()}
        self.light = self.exposed = 0.0
        self.integration_ms = None

    def receive(self, command):
        match list(command):
            case [0x01]:
                pass
            case [0x02, *_]:
                self.integration_ms = int.from_bytes(command[1:], "little")
            case [0x05, slot]:
                self.replies[0x81].append(command + self.slots[slot].ljust(15, b"\0"))
            case [0x09]:
                # It runs freely, so what it sends was exposed before it was asked.
                lamp = self.integration_ms * np.linspace(300, 500, 512)
                counts = np.minimum(np.rint(1500 + lamp * self.exposed), 65535).astype("<u2")
                self.replies[0x82].append((counts ^ 0x8000).tobytes() + b"\x69")
                self.exposed = self.light
            case _:
                raise AssertionError(f"Unexpected command {command.hex()}")
