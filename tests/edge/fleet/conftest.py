import shutil

import pytest

from tests.edge.fleet.mosquitto import MOSQUITTO, Mosquitto


@pytest.fixture
def mosquitto(tmp_path):
    if not (MOSQUITTO and shutil.which("openssl")):
        pytest.skip("needs mosquitto and openssl")
    server = Mosquitto(tmp_path)
    server.start()
    yield server
    server.stop()
