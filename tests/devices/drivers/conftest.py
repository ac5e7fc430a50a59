from contextlib import closing

import numpy as np
import pytest

from tests.devices.drivers.fake_network import FakeNeoSpectra, FakeOpus
from tests.devices.drivers.fake_usb import FakeNirScan


@pytest.fixture(scope="session")
def golden(shared):
    """The bytes of a real NIRscan file, by name."""
    return lambda name: (shared / "instruments/golden/nirscan" / name).read_bytes()


@pytest.fixture(scope="session")
def exported(golden):
    """The absorbance that TI's program exported for the scan that `nano` serves."""
    return np.loadtxt(golden("01_ti_gui_column.csv").splitlines()[22:], delimiter=",")[:, 1]


@pytest.fixture
def handheld(golden):
    from tests.devices.drivers.fake_bluetooth import FakeNano  # needs bleak

    return FakeNano(golden("01_ti_gui_column.dat"))


@pytest.fixture
def nano(golden):
    return FakeNirScan(golden("01_ti_gui_column.dat"))


@pytest.fixture
def opus():
    with closing(FakeOpus()) as server:
        yield server


@pytest.fixture
def kit():
    with closing(FakeNeoSpectra()) as server:
        yield server
