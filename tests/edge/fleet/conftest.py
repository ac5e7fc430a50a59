import shutil

import pytest

from tests.edge.fleet.mosquitto import SecureMosquitto
from tests.servers import MOSQUITTO


@pytest.fixture
def mosquitto():
    if not (MOSQUITTO and shutil.which("openssl")):
        pytest.skip("needs mosquitto and openssl")
    with SecureMosquitto() as server:
        yield server
