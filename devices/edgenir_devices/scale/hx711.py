"""A load cell on an HX711: on a Raspberry Pi's pins, or through a kernel driver if there is one."""

import errno
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from edgenir_devices.errors import DeviceError, InputError, needs_extra
from edgenir_devices.scale.sensor import Sensor, overload

IIO_DEVICES = Path("/sys/bus/iio/devices")
DEVICE_FILES = Path("/dev")

_DOUT, _SCK = 5, 6  # BCM numbers
_RAILS = (0, 2**24 - 1)  # in offset binary
_FASTEST_S = 1 / 80
_MAX_PULSE_S = 50e-6  # the data sheet's limit; at 60 µs the chip powers down
_MAX_READOUT_S = 0.01  # later, the next conversion may replace this one half-way
_POLL_S = 0.001
# Linux's GPIO_V2_LINE_SET_VALUES_IOCTL, and its argument: 64 bits of values, 64 bits of mask.
_SET_VALUES = 0xC010B40F
_HIGH, _LOW = (b"".join(n.to_bytes(8, sys.byteorder) for n in (bit, 1)) for bit in (1, 0))


class Hx711(Sensor):
    """The address is the folder of a kernel driver's device, and is needed only among several.

    Without a kernel driver, or when `dout` or `sck` is given, the chip is clocked on those pins.
    """

    reads_grams = False

    def __init__(
        self,
        address: str = "",
        *,
        dout: int | None = None,
        sck: int | None = None,
        channel: int = 0,
        noise_g: float = 0.5,
        timeout: float = 10,
    ) -> None:
        super().__init__(noise_g, timeout)
        if channel > 1:
            raise InputError(f"channel is 0 for input A or 1 for input B, not {channel}.")
        pins = _DOUT if dout is None else dout, _SCK if sck is None else sck
        self._reader: _KernelReader | _PinReader
        if dout is None and sck is None and (folder := _kernel_device(address)):
            self._reader = _KernelReader(folder / f"in_voltage{channel}_raw")
            # Not the folder that was found: the kernel may number it differently at the next boot.
            self.name = f"hx711 {folder if address else ''} channel {channel}".replace("  ", " ")
        elif address or pins[0] == pins[1]:
            raise InputError(
                "Name the load cell's two pins, as in hx711?dout=5&sck=6, or a folder."
            )
        else:
            self._reader = _PinReader(*pins, channel)
            self.name = f"hx711 on GPIO {pins[0]} (DT) and {pins[1]} (SCK), channel {channel}"

    def read(self) -> float | None:
        counts = self._reader.read()
        if counts in _RAILS:
            raise overload()
        return counts

    def close(self) -> None:
        if isinstance(self._reader, _PinReader):
            self._reader.close()


class _KernelReader:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._next_at = 0.0

    def read(self) -> int | None:
        time.sleep(max(0, self._next_at - time.monotonic()))
        self._next_at = time.monotonic() + _FASTEST_S
        try:
            return int(self._file.read_bytes())
        except ValueError:
            return None
        except OSError as error:
            if error.errno in (errno.EIO, errno.ETIMEDOUT):  # the chip was not ready
                return None
            raise DeviceError(
                "no-scale", f"Cannot read {self._file}: {error.strerror}. Check the load cell."
            ) from error


class _PinReader:
    """Clocks the chip from user space. Linux may pause us at any time, so every pulse is timed."""

    def __init__(self, dout: int, sck: int, channel: int) -> None:
        if not (chips := sorted(DEVICE_FILES.glob("gpiochip*"))):
            raise _no_pins()
        with needs_extra("camera", "A load cell"):
            import gpiod

        self._pulses = 25 + channel  # those after the 24 bits choose the next conversion's input
        self._primed = False
        line = gpiod.line
        with _pin_errors(), ExitStack() as stack:
            for chip in map(str, chips):
                with gpiod.Chip(chip) as opened:
                    if opened.get_info().label.startswith(("pinctrl-rp1", "pinctrl-bcm")):
                        break
            else:
                raise _no_pins()
            # Pulled up, so that a loose wire reads as "not ready".
            reading = gpiod.LineSettings(direction=line.Direction.INPUT, bias=line.Bias.PULL_UP)
            driving = gpiod.LineSettings(direction=line.Direction.OUTPUT)
            data, clock = (
                stack.enter_context(gpiod.request_lines(chip, {pin: settings}, consumer="edgenir"))
                for pin, settings in ((dout, reading), (sck, driving))
            )
            self.close = stack.pop_all().close
        self._data_is_high: Callable[[], bool] = lambda: data.get_value(dout) == line.Value.ACTIVE
        self._set_clock = _line_setter(clock.fd)

    def read(self) -> int | None:
        """Return the next undisturbed conversion, or None if there is none within a second."""
        ends = time.perf_counter() + 1
        busy_at = None  # when the conversion was last seen to be unfinished
        with _pin_errors():
            while (now := time.perf_counter()) < ends:
                if self._data_is_high():
                    busy_at = now
                    time.sleep(_POLL_S)
                    continue
                counts = self._shift_out()
                prompt = busy_at is not None and time.perf_counter() - busy_at < _MAX_READOUT_S
                # After a reset, the first conversion is of input A whichever was asked for.
                primed, self._primed = self._primed, counts is not None
                if counts is None:
                    self._reset()
                elif primed and prompt:
                    return counts
                busy_at = None
        return None

    def _shift_out(self) -> int | None:
        set_clock, clock, bits = self._set_clock, time.perf_counter, 0
        for _ in range(self._pulses):
            began = clock()
            set_clock(_HIGH)
            set_clock(_LOW)
            if clock() - began > _MAX_PULSE_S:
                return None
            bits = bits << 1 | self._data_is_high()
        counts, tail = divmod(bits, 1 << self._pulses - 24)
        # The data line rises at the 25th pulse, unless the chip has counted differently.
        return counts ^ 0x800000 if tail.bit_count() == self._pulses - 24 else None

    def _reset(self) -> None:
        self._set_clock(_HIGH)
        time.sleep(_POLL_S)
        self._set_clock(_LOW)


def _line_setter(descriptor: int) -> Callable[[bytes], object]:
    """Go straight to the kernel: gpiod's set_value would use up much of the 50 µs on a Pi."""
    if sys.platform == "linux":
        from fcntl import ioctl

        return partial(ioctl, descriptor, _SET_VALUES)
    raise _no_pins()


def _kernel_device(address: str) -> Path | None:
    if address:
        return Path(address).absolute()
    names = sorted(IIO_DEVICES.glob("*/name"))
    found = [name.parent for name in names if name.read_bytes().startswith(b"hx711")]
    if len(found) > 1:
        choices = " or ".join(f"hx711:{folder}" for folder in found)
        raise DeviceError("no-scale", f"There are several load cells. Choose {choices}.")
    return found[0] if found else None


def _no_pins() -> DeviceError:
    return DeviceError(
        "no-scale",
        "An HX711 needs the pins of a Raspberry Pi, and this computer has none. "
        "For a scale with a serial port, give --scale serial:PORT.",
    )


@contextmanager
def _pin_errors() -> Iterator[None]:
    try:
        yield
    except DeviceError:
        raise
    except (OSError, ValueError) as error:
        raise DeviceError(
            "no-scale",
            f"Cannot use the load cell's pins ({error}). Check their numbers, that you are in the "
            "gpio group, and that no other program, such as the kiosk, is using them.",
        ) from error
