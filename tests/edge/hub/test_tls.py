"""Nothing leaves the hub's machine in the clear."""

import shutil
import ssl
from threading import Thread

import httpx
import pytest
from sqlalchemy import make_url

from edgenir.hub.database import Database, with_tls
from edgenir.hub.web import server
from edgenir.kiosk.listening import tls_context
from edgenir.kiosk.people import set_person
from edgenir_devices.errors import InputError
from tests.servers import self_signed, wait_until


def test_the_page_needs_tls_beyond_loopback(monkeypatch):
    monkeypatch.setattr(server, "is_loopback", lambda host: False)
    with Database() as database, pytest.raises(InputError, match="--tls-cert"):
        server.open_page(database).__enter__()


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_the_page_over_tls(tmp_path):
    certificate, key = self_signed(tmp_path, "hub")
    for files in ((certificate, None), (key, certificate), (None, key)):
        with pytest.raises(InputError, match="--tls-key"):
            tls_context(*files)
    set_person("Mai", "supervisor", "135791", "")
    trust = ssl.create_default_context(cafile=certificate)
    with (
        Database() as database,
        server.open_page(database, tls=tls_context(certificate, key)) as page,
    ):
        thread = Thread(target=page.serve_forever)
        thread.start()
        try:
            wait_until(lambda: page.started)
            with httpx.Client(base_url=f"{page.url}api", verify=trust, trust_env=False) as http:
                answer = http.post("session", json={"name": "Mai", "pin": "135791"})
                assert "Secure" in answer.headers["set-cookie"]
                assert http.get("stations").json()["stations"] == []
                with pytest.raises(httpx.TransportError):
                    http.get(page.url.replace("https", "http"))
        finally:
            page.should_exit = True
            thread.join()


@pytest.mark.parametrize(
    ("address", "variables", "mode"),
    [
        ("db.example/hub", {}, "verify-full"),
        ("/hub?host=localhost,db.example", {}, "verify-full"),
        ("/hub", {"PGHOST": "db.example"}, "verify-full"),
        ("db.example/hub?sslmode=require", {}, "require"),
        ("db.example/hub", {"PGSSLMODE": "require"}, None),
        ("localhost/hub", {"PGHOST": "db.example"}, None),
        ("/hub?host=/run/postgresql", {}, None),
    ],
)
def test_a_database_elsewhere_must_prove_its_name(address, variables, mode, monkeypatch):
    for name in ("PGHOST", "PGHOSTADDR", "PGSSLMODE"):
        monkeypatch.setenv(name, variables.get(name, ""))
    assert with_tls(make_url(f"postgresql://{address}")).query.get("sslmode") == mode
