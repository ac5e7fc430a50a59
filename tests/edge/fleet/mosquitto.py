"""A real Mosquitto on loopback, with TLS and passwords."""

import getpass
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress

from paho.mqtt.client import CallbackAPIVersion, Client

from edgenir.fleet.broker import Broker
from tests.edge.kiosk.harness import wait_until

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
PASSWORD = "only-for-this-test"
RULES = """
user hub
topic readwrite dairy-fleet/#
user kiosk
topic readwrite dairy/#
pattern write dairy-fleet/stations/%u/#
pattern read dairy-fleet/hub/%u/#
pattern read dairy-fleet/models/#
"""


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
        self._run(f"mosquitto_passwd -b passwords hub {PASSWORD}")
        (folder / "rules").write_text(RULES)
        (folder / "broker.conf").write_text(
            f"user {getpass.getuser()}\nlistener {self.port} 127.0.0.1\n"
            "certfile broker.pem\nkeyfile broker.key\npassword_file passwords\nacl_file rules\n"
            "persistence true\nset_tcp_nodelay true\n"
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

    def broker(self, topic="dairy/1", password=PASSWORD, trusted=True, user="kiosk"):
        url = f"mqtts://{user}@127.0.0.1:{self.port}/{topic}"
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
