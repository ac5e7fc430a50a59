"""A real Mosquitto on loopback, with TLS and passwords."""

import subprocess
from contextlib import contextmanager

from paho.mqtt.client import CallbackAPIVersion, Client

from edgenir.fleet.broker import Broker
from tests.servers import Mosquitto, wait_until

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
SETTINGS = """
certfile broker.pem
keyfile broker.key
password_file passwords
acl_file rules
persistence true
set_tcp_nodelay true
"""
PREPARATION = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "
    "-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout broker.key -out broker.pem",
    f"mosquitto_passwd -c -b passwords kiosk {PASSWORD}",
    f"mosquitto_passwd -b passwords hub {PASSWORD}",
)


class SecureMosquitto(Mosquitto):
    def __init__(self):
        super().__init__(SETTINGS)
        self.options["cwd"], self.certificate = self.folder, self.folder / "broker.pem"
        for command in PREPARATION:
            subprocess.run(command.split(), cwd=self.folder, check=True, capture_output=True)
        (self.folder / "rules").write_text(RULES)

    def stop(self):
        """Gently, so that it saves its sessions."""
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
