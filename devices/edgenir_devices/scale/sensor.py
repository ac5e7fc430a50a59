"""What a scale's driver provides."""

from abc import ABC, abstractmethod
from typing import ClassVar

from edgenir_devices.errors import DeviceError


class Sensor(ABC):
    """A source of raw readings. `noise_g` is their scatter, and `timeout` is in seconds."""

    #: Whether its readings are grams already, so that it works before any calibration.
    reads_grams: ClassVar[bool]
    #: The name under which its tare and calibration are kept.
    name: str

    def __init__(self, noise_g: float, timeout: float) -> None:
        self.noise_g, self.timeout = noise_g, timeout

    @abstractmethod
    def read(self) -> float | None:
        """Return the next reading, or None if no steady one comes within a second."""

    def forget(self) -> None:  # noqa: B027
        """Drop any readings that are waiting: they may be of the fruit before."""

    def close(self) -> None:  # noqa: B027
        pass

    def silence(self) -> DeviceError:
        """Return the error to raise when no reading came at all."""
        return DeviceError("timeout", f"{self.name} gave no reading. Check its wiring.")


def overload() -> DeviceError:
    return DeviceError(
        "overload", "The load is beyond the scale's range. Take it off, or check the wiring."
    )
