import pytest


@pytest.fixture(scope="session")
def golden(shared):
    """The bytes of a real NIRscan file, by name."""
    return lambda name: (shared / "instruments/golden/nirscan" / name).read_bytes()
