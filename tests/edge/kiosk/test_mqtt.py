"""Against a real Mosquitto on loopback, with TLS and a password."""

import getpass
import json
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

from edgenir import EdgenirError
from edgenir.kiosk.mqtt import Broker
from tests.edge.kiosk.harness import serving, wait_until
from tests.helpers import edgenir_cli

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
PASSWORD = "only-for-this-test"


class Mosquitto:
    def __init__(self, folder):
        self.folder, self.certificate, self.process = folder, folder / "broker.pem", None
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._run(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "
            "-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout broker.key -out broker.pem"
        )
        self._run(f"mosquitto_passwd -c -b passwords kiosk {PASSWORD}")
        (folder / "rules").write_text("user kiosk\ntopic readwrite dairy/#\n")
        (folder / "broker.conf").write_text(
            f"user {getpass.getuser()}\nlistener {self.port} 127.0.0.1\n"
            "certfile broker.pem\nkeyfile broker.key\npassword_file passwords\nacl_file rules\n"
            "persistence true\n"
        )

    def _run(self, command):
        subprocess.run(command.split(), cwd=self.folder, check=True, capture_output=True)

    def _listening(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def start(self):
        command = [MOSQUITTO, "-c", "broker.conf"]
        self.process = subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL)
        wait_until(self._listening)

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def broker(self, topic="dairy/1", password=PASSWORD, trusted=True):
        url = f"mqtts://kiosk@127.0.0.1:{self.port}/{topic}"
        return Broker.at(url, password, self.certificate if trusted else None)

    @contextmanager
    def subscriber(self):
        """Its session lasts, so the broker keeps messages for it across a restart."""
        received, subscribed = [], []
        client = Client(CallbackAPIVersion.VERSION2, "office", clean_session=False)
        client.username_pw_set("kiosk", PASSWORD)
        client.tls_set(str(self.certificate))
        client.on_message = lambda *event: received.append(event[2])
        client.on_subscribe = lambda *event: subscribed.append(event)
        client.connect("127.0.0.1", self.port)
        client.subscribe("dairy/#", qos=1)
        client.loop_start()
        try:
            wait_until(lambda: subscribed)
            yield received
        finally:
            client.disconnect()
            client.loop_stop()


@pytest.fixture
def mosquitto(tmp_path):
    if not (MOSQUITTO and shutil.which("openssl")):
        pytest.skip("needs mosquitto and openssl")
    server = Mosquitto(tmp_path)
    server.start()
    yield server
    server.stop()


def test_every_result_arrives_though_the_broker_and_the_kiosk_were_both_down(mosquitto):
    def ids(messages):
        return list(dict.fromkeys(json.loads(message.payload)["id"] for message in messages))

    with mosquitto.subscriber() as received:
        with serving(broker=mosquitto.broker()) as kiosk:
            answers = [kiosk.scan().json()]
            wait_until(lambda: received)
            mosquitto.stop()
            answers += [kiosk.scan().json() for _ in range(25)]
            wait_until(lambda: kiosk.state()["fleet"]["waiting"] >= 25)
            assert kiosk.state()["fleet"]["problem"]
        edgenir_cli("records", "attach", "--record", 1, "--value", "fat=1")
        with serving(broker=mosquitto.broker()) as kiosk:
            answers += [kiosk.scan().json() for _ in range(3)]
            mosquitto.start()
            wait_until(lambda: len(ids(received)) == 29, 60)
            wait_until(lambda: kiosk.state()["fleet"]["waiting"] == 0)
    assert ids(received) == [answer["id"] for answer in answers]
    last = received[-1]
    assert (json.loads(last.payload), last.qos, last.topic) == (answers[-1], 1, "dairy/1")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"password": "wrong"}, "refused"),
        ({"topic": "forbidden"}, "Not authorized"),
        ({"trusted": False}, "CERTIFICATE_VERIFY_FAILED"),
    ],
)
def test_a_result_that_was_not_accepted_keeps_waiting(mosquitto, fault, message):
    broker = mosquitto.broker(**fault)
    with serving(broker=broker) as kiosk:
        kiosk.scan()
        wait_until(lambda: message in (kiosk.state()["fleet"]["problem"] or ""))
        assert kiosk.records.delivered(str(broker)) == 0
        assert PASSWORD not in kiosk.http.get("/api/state").text


@pytest.mark.parametrize(
    ("url", "password"),
    [
        ("http://broker.invalid", ""),
        ("mqtts://", ""),
        ("mqtts://broker.invalid:port", ""),
        ("mqtts://broker.invalid/a/#", ""),
        ("mqtts://user:secret@broker.invalid", ""),
        ("mqtts://broker.invalid", "secret"),
        ("mqtt://user@broker.invalid", "secret"),
    ],
)
def test_a_wrong_or_unsafe_address_is_refused_without_repeating_a_password(url, password):
    with pytest.raises(EdgenirError, match="mqtts://") as caught:
        Broker.at(url, password)
    assert "secret" not in str(caught.value)
