import pytest

from tests.edge.kiosk.harness import serving
from tests.edge.kiosk.screen import new_screen


@pytest.fixture
def kiosk():
    with serving() as served:
        yield served


@pytest.fixture
def screen(browser):
    with new_screen(browser) as opened:
        yield opened
