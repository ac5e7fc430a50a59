"""A scale that prints its weight as lines of text, such as `ST,GS,+  0.352 kg`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from edgenir_devices.drivers.faults import for_this_system
from edgenir_devices.drivers.settings import check_choice
from edgenir_devices.errors import DeviceError, InputError, needs_extra
from edgenir_devices.scale.sensor import Sensor, overload
from edgenir_devices.units import UNITS

GRAMS = {unit: size for unit, (kind, size) in UNITS.items() if kind == "mass"}

_MAX_LINE_BYTES = 200
_WEIGHT = re.compile(r"([^\d]*?)(\d*[.,]?\d+)[\s,;+-]*([a-z]*)([^\d]*)")
_SIGN = re.compile(r"(?<![a-z])[+-]|[+-](?![a-z])")  # on either side, but no hyphen in a word
_DASH = re.compile(r"\d\s*[a-z]+\s+-\s*[a-z]")  # as in "352 g - net", which may be no sign
_OVERLOAD = re.compile(r"\bol\b|over|^s [+-]$")
_MARK = re.compile(r"[a-z]+|[^\s,;:=+\-\x00\x02\x03]")
# The marks that a steady weight may carry: stable, gross or net, and the echo of a request.
_GROSS_OR_NET = {"g", "gs", "gw", "gross", "n", "nt", "nw", "net"}
_MARKS_BEFORE = _GROSS_OR_NET | {"s", "st", "si", "su", "sui", "wt", "weight"}
_MARKS_AFTER = _GROSS_OR_NET | {"s", "st"}
# Sartorius and Kern leave the unit's columns blank until the weight is steady.
_BLANK_UNIT = re.compile(r"[+-] +[\d.,]+\s*$|\d {3,}$")


class SerialScale(Sensor):
    """A scale on a serial port, which prints continuously or answers each `request`, such as SI."""

    reads_grams = True

    def __init__(
        self,
        address: str,
        *,
        baud: int = 9600,
        framing: str = "8N1",
        request: str = "",
        unit: str = "",
        noise_g: float = 0.5,
        timeout: float = 10,
    ) -> None:
        super().__init__(noise_g, timeout)
        if not address:
            port = for_this_system(linux="/dev/ttyUSB0", macos="/dev/cu.usbserial", windows="COM3")
            raise InputError(f"Name the scale's port, as in serial:{port}.")
        check_choice("framing", framing.upper(), ("8N1", "8N2", "8E1", "7E1", "7O1", "7N2"))
        check_choice("unit", unit or "g", GRAMS)
        with needs_extra("camera", "A serial scale"):
            import serial
        self.name, self._request, self._unit = f"serial {address}", request, unit
        self._buffer, self._last_line, self._mid_line = b"", "", False
        self._prints_unit = False
        bits, parity, stops = list(framing.upper())
        with self._port_errors():
            self._port = serial.Serial(
                address, baud, int(bits), parity, int(stops), timeout=1, write_timeout=1
            )

    def forget(self) -> None:
        with self._port_errors():
            if not self._port.is_open:  # it may have been plugged in again
                self._port.open()
            self._port.read(self._port.in_waiting)
            self._port.reset_input_buffer()
        self._buffer, self._last_line, self._mid_line = b"", "", True

    def read(self) -> float | None:
        with self._port_errors():
            if self._request:
                self._port.write(self._request.encode() + b"\r\n")
            line = self._line()
        if self._mid_line:  # the tail of 352 g would read as 52 g
            self._mid_line = not line
            return None
        self._last_line = line or self._last_line
        # Once a scale has printed a unit, a line without one means that the load is moving.
        grams = parse_weight(line)
        self._prints_unit |= grams is not None
        return None if self._prints_unit and grams is None else parse_weight(line, self._unit)

    def close(self) -> None:
        self._port.close()

    def silence(self) -> DeviceError:
        if self._last_line:
            return DeviceError(
                "unsettled",
                f"The scale sends {self._last_line[:40]!r}, which is not a steady weight with "
                "its unit. Keep the load still and within range, and check baud and framing. Only "
                "for a scale that never prints a unit, add unit=g.",
            )
        return DeviceError(
            "timeout",
            f"{self.name} sends nothing. Set the scale to print continuously, or add "
            "?request=COMMAND from its manual.",
        )

    def _line(self) -> str:
        """Read up to a CR or LF. Returns an empty line if none is complete."""
        while not (ended := re.match(rb"[\r\n]*([^\r\n]+)[\r\n]", self._buffer)):
            more = self._port.read(1)
            if not more or len(self._buffer) > _MAX_LINE_BYTES:
                self._last_line = self._buffer.decode("latin-1").strip() or self._last_line
                self._buffer, self._mid_line = b"", self._mid_line or bool(self._buffer.strip())
                return ""
            self._buffer += more
        self._buffer = self._buffer[ended.end() :]
        return ended[1].decode("latin-1")

    @contextmanager
    def _port_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            if hasattr(self, "_port"):
                self._port.close()
            check = for_this_system(
                linux="that you are in the dialout group",
                macos="its name: `ls /dev/cu.*` lists the ports",
                windows="its name, such as COM3, in Device Manager",
            )
            raise DeviceError(
                "no-scale", f"Cannot use {self.name} ({error}). Check its cable, and {check}."
            ) from error


def parse_weight(line: str, unit: str = "") -> float | None:
    """Return grams, or None unless the line is one weight with no mark but those of a steady one.

    `unit` is for a scale that prints bare numbers.
    """
    text = line.strip().lower()
    if _OVERLOAD.search(text):
        raise overload()
    parts = _WEIGHT.fullmatch(text)
    sign = "".join(_SIGN.findall(text))
    if not parts or len(sign) > 1 or _DASH.search(text):
        return None
    before, digits, stated, after = parts.groups()
    if set(_MARK.findall(before)) - _MARKS_BEFORE or set(_MARK.findall(after)) - _MARKS_AFTER:
        return None
    if (stated or unit) not in GRAMS or (not stated and _BLANK_UNIT.search(line)):
        return None
    if stated == "g" and unit not in ("", "g"):  # G may stand for gross
        return None
    if digits[0] == "," and re.search(r"[a-z]$|,[+-]$", before):  # the comma of "GS,352"
        digits = digits[1:]
    return float(sign + digits.replace(",", ".")) * GRAMS[stated or unit]
