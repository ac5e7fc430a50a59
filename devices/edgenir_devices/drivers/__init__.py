"""Instrument drivers. `open_device` finds one by its URI, and `Device` is what each offers."""

from edgenir_devices.drivers.device import Attached, Device
from edgenir_devices.drivers.references import DARK, WHITE, ReferenceStep
from edgenir_devices.drivers.registry import driver_names, load_driver, open_device

__all__ = [
    "DARK",
    "WHITE",
    "Attached",
    "Device",
    "ReferenceStep",
    "driver_names",
    "load_driver",
    "open_device",
]
