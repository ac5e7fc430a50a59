from contextlib import closing

import pytest

from tests.devices.drivers.fake_network import FakeNeoSpectra, FakeOpus
from tests.devices.drivers.fake_usb import FakeNirScan


@pytest.fixture(scope="session")
def golden(shared):
    """The bytes of a real NIRscan file, by name."""
    return lambda name: (shared / "instruments/golden/nirscan" / name).read_bytes()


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
