import random

import orjson
import pytest

from edgenir import EdgenirError
from edgenir.fleet import outbox
from edgenir.fleet.protocol import (
    MAX_MESSAGE_BYTES,
    Acknowledgement,
    Batch,
    Orders,
    ProtocolError,
    Status,
    Topics,
    decode,
    encode,
)
from edgenir.identity import Identity
from edgenir.records import Records
from tests.helpers import edgenir_cli


@pytest.fixture
def payload():
    edgenir_cli("scan", "--count", 4)
    with Records() as records:
        return outbox.next_batch(records, Acknowledgement(), "Đà Lạt", 10**6)


def test_a_batch_carries_all_that_the_chain_needs(payload):
    batch, head = decode(Batch, payload), ""
    for entry in batch.entries:
        assert entry.follows(head)
        assert entry.row.axis in batch.axes
        head = entry.hash
    with Records() as records:
        assert head == records.get(4).hash
        smaller = outbox.next_batch(records, Acknowledgement(), "", len(payload) - 100)
    assert len(decode(Batch, smaller).entries) == 2
    assert (batch.place, encode(batch)) == ("Đà Lạt", payload)


def test_a_wrong_field_gives_a_protocol_error_and_no_other(payload):
    chance, refused = random.Random(0), 0
    for _ in range(300):
        part = message = orjson.loads(payload)
        while True:
            key = chance.choice(list(part) if isinstance(part, dict) else range(len(part)))
            if not isinstance(part[key], dict | list) or chance.random() < 0.2:
                break
            part = part[key]
        part[key] = chance.choice([None, True, -1, 1.5, 2**63, "é", [], [[]], {}])
        try:
            decode(Batch, orjson.dumps(message))
        except ProtocolError:
            refused += 1
    assert refused > 240


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (Status, b""),
        (Status, b"[" * 5000),
        (Status, b'{"version": 2}'),
        (Status, encode(Status(place="x" * MAX_MESSAGE_BYTES))),
        (Acknowledgement, encode(Acknowledgement(-1))),
        (Orders, b'{"version":1,"orders":[{"id":"","product":"","checksum":"","sha256":"#"}]}'),
    ],
    ids=range(6),
)
def test_a_malformed_message_is_refused(kind, message):
    with pytest.raises(ProtocolError):
        decode(kind, message)


def test_a_topic_names_its_sender():
    topics = Topics()
    assert topics.sender(topics.records("site7", "a1")) == ("site7", "a1", "records")
    with pytest.raises(ProtocolError):
        topics.sender(topics.status("site7/x", "a1"))


def test_a_name_is_remembered_until_the_login_changes():
    first = Identity.enrol(place="Bay 2")
    assert Identity.enrol() == Identity.load() == first
    assert Identity.enrol(login="site7")[:2] == ("site7", "Bay 2")
    Identity.enrol("north", login="site7")
    assert Identity.enrol(login="site7").station == "north"
    with pytest.raises(EdgenirError, match="1 to 64"):
        Identity.enrol("a/#")
