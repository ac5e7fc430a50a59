import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    from benchmarks.kiosk import chromium

    with chromium() as launched:
        yield launched
