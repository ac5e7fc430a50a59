import shutil

import pytest

from benchmarks.kiosk import chromium
from tests.edge.kiosk.harness import serving
from tests.edge.kiosk.screen import new_screen


@pytest.fixture
def kiosk():
    with serving() as served:
        yield served


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    with chromium() as launched:
        yield launched


@pytest.fixture
def screen(browser):
    with new_screen(browser) as opened:
        yield opened
