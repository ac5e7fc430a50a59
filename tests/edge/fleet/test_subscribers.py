"""Results as plain JSON, with no hub."""

import json
import select
import socket
from threading import Event, Thread

import pytest

from edgenir import EdgenirError
from edgenir.fleet.broker import Broker
from edgenir.fleet.subscribers import ResultPublisher
from edgenir.records import Records
from tests.edge.fleet.mosquitto import PASSWORD
from tests.edge.kiosk.harness import serving
from tests.helpers import edgenir_cli
from tests.servers import wait_until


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
            wait_until(mosquitto.answers)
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


def test_a_result_that_nobody_received_waits_for_a_subscriber(mosquitto):
    with serving(broker=mosquitto.broker()) as kiosk:
        for _ in range(3):
            kiosk.scan()
        wait_until(lambda: "Nothing subscribes" in (kiosk.state()["fleet"]["problem"] or ""))
        assert kiosk.state()["fleet"]["waiting"] == 3
        with mosquitto.subscriber() as received:
            wait_until(lambda: len(received) == 3 and kiosk.state()["fleet"]["waiting"] == 0)
    results = [json.loads(message.payload) for message in received]
    assert [(each["record"], each["station"]) for each in results] == [
        (number, "kiosk") for number in (1, 2, 3)
    ]


def strict_broker(listener, limit, bursts):
    """A mock that states a Receive Maximum, and answers only when its client pauses."""
    with listener.accept()[0] as line:

        def read(count):
            return line.recv(count, socket.MSG_WAITALL)

        owed = []
        while True:
            if owed and not select.select([line], [], [], 0.05)[0]:
                bursts.append(len(owed))
                line.sendall(b"".join(b"\x40\x02" + number for number in owed))
                owed = []
            if (kind := read(1)) in (b"", b"\xe0"):
                return
            length, shift = 0, 0
            while (byte := read(1)[0]) > 127:
                length, shift = length + ((byte - 128) << shift), shift + 7
            body = read(length + (byte << shift))
            if kind == b"\x10":
                line.sendall(b"\x20\x06\x00\x00\x03\x21" + limit.to_bytes(2))
            else:
                start = 2 + int.from_bytes(body[:2])
                owed.append(body[start : start + 2])


def test_no_more_is_in_flight_than_the_brokers_receive_maximum():
    edgenir_cli("scan", "--count", 25)
    bursts, stop = [], Event()
    with socket.create_server(("127.0.0.1", 0)) as listener, Records() as records:
        broker = Broker.at(f"mqtt://127.0.0.1:{listener.getsockname()[1]}/dairy")
        publisher = ResultPublisher(broker, records)
        Thread(target=strict_broker, args=[listener, 10, bursts], daemon=True).start()
        thread = Thread(target=publisher.run, args=[stop])
        thread.start()
        try:
            wait_until(lambda: publisher.delivered == 25)
        finally:
            stop.set()
            thread.join()
    assert sum(bursts) == 25
    assert max(bursts) <= 10
