"""The simulator's own check sample and white standard, so that checks can be tried without more."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from edgenir.records import CHECK
from edgenir_devices.drivers import Device
from edgenir_devices.drivers.sim import Simulator

_CHECK_SAMPLE_ROW = 2


@contextmanager
def standard_presented(device: Device, kind: str) -> Iterator[None]:
    """Does for the bundled simulator what an operator's hand does for any other instrument."""
    if not isinstance(device, Simulator) or device.address:
        yield
        return
    table, row = device.table, device.row
    standard = table[_CHECK_SAMPLE_ROW]
    if kind != CHECK:
        standard = standard.replace(values=np.linspace(-0.1, 0.1, len(table.axis)))
    device.table, device.row = standard, 0
    try:
        yield
    finally:
        device.table, device.row = table, row
