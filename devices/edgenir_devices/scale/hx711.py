"""A load cell on an HX711, through the Linux kernel's IIO driver, which keeps the chip's timing."""

import errno
import time
from pathlib import Path

from edgenir_devices.errors import DeviceError
from edgenir_devices.scale.sensor import Sensor, overload

IIO_DEVICES = Path("/sys/bus/iio/devices")

_RAILS = (0, 2**24 - 1)  # the kernel gives offset binary
_FASTEST_S = 1 / 80


class Hx711(Sensor):
    """`address` is the device's folder, and may be left out if there is only one."""

    reads_grams = False

    def __init__(
        self, address: str = "", *, channel: int = 0, noise_g: float = 0.5, timeout: float = 10
    ) -> None:
        super().__init__(noise_g, timeout)
        folder = Path(address).absolute() if address else _only_hx711()
        self._file = folder / f"in_voltage{channel}_raw"
        # Not the folder that was found: the kernel may number it differently at the next boot.
        self.name = f"hx711 {folder if address else ''} channel {channel}".replace("  ", " ")
        self._next_at = 0.0

    def read(self) -> float | None:
        time.sleep(max(0, self._next_at - time.monotonic()))
        self._next_at = time.monotonic() + _FASTEST_S
        try:
            counts = int(self._file.read_bytes())
        except ValueError:
            return None
        except OSError as error:
            if error.errno in (errno.EIO, errno.ETIMEDOUT):  # the chip was not ready
                return None
            raise DeviceError(
                "no-scale", f"Cannot read {self._file}: {error.strerror}. Check the load cell."
            ) from error
        if counts in _RAILS:
            raise overload()
        return counts


def _only_hx711() -> Path:
    names = sorted(IIO_DEVICES.glob("*/name"))
    found = [name.parent for name in names if name.read_bytes().startswith(b"hx711")]
    if len(found) > 1:
        choices = " or ".join(f"hx711:{folder}" for folder in found)
        raise DeviceError("no-scale", f"There are several load cells. Choose {choices}.")
    if not found:
        raise DeviceError(
            "no-scale",
            f"There is no HX711 in {IIO_DEVICES}. Load a device-tree overlay for avia,hx711.",
        )
    return found[0]
