import pytest

from edgenir.hub.database import Database
from tests.servers import POSTGRES, Postgres


@pytest.fixture(scope="session")
def postgres():
    if not POSTGRES:
        pytest.skip("needs postgresql")
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    url = f"sqlite:///{tmp_path / 'hub.sqlite'}"
    if request.param == "postgresql":
        url = request.getfixturevalue("postgres").new_database()
    with Database(url) as opened:
        yield opened
