import pytest

from tests.edge.kiosk.harness import serving


@pytest.fixture
def kiosk():
    with serving() as served:
        yield served
