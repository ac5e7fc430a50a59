"""The topics and messages between stations and their hub.

    ROOT/stations/STATION/CHAIN/records   Batch             from the station
    ROOT/stations/STATION/CHAIN/status    Status            from the station, retained
    ROOT/hub/STATION/CHAIN/stored         Acknowledgement   from the hub, retained
    ROOT/hub/STATION/orders               Orders            from the hub, retained
    ROOT/models/SHA256                    a model file      from the hub, retained

A chain is one sequence of records. The hub stores a batch only if it starts at the chain's head,
and sends that head after every batch, every status and every change in the station's alarms. The
station sends from there, so a rebuilt hub fills again. A station that does not have the head is a
clone or a restored copy: it starts a new chain, from its first record.
"""

import base64
import hashlib
import re
from collections.abc import Callable
from functools import cache
from types import UnionType
from typing import Any, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

import orjson

from edgenir.identity import NAME
from edgenir.quality.hub_alarms import HubAlarm
from edgenir.records.record import Axis, Row, digest
from edgenir_devices.errors import InputError

VERSION = 1
DEFAULT_ROOT = "edgenir-fleet"
MAX_BATCH_RECORDS = 500
MAX_BATCH_BYTES = 32 * 2**20
MAX_MESSAGE_BYTES = 256 * 2**10  # any message but a batch or a model file
MAX_MODEL_BYTES = 32 * 2**20
#: A connected station repeats its status at least this often.
STATUS_INTERVAL_S = 60
#: The states of an order at its station.
WAITING, RUNNING, REFUSED, REPLACED = "waiting", "running", "refused", "replaced"


class ProtocolError(InputError):
    """A message is malformed or too large, or is on a topic that has no meaning."""


class Topics(NamedTuple):
    """The topics of one fleet. Give "+" for a name to get a filter."""

    root: str = DEFAULT_ROOT

    def records(self, station: str, chain: str) -> str:
        return f"{self.root}/stations/{station}/{chain}/records"

    def status(self, station: str, chain: str) -> str:
        return f"{self.root}/stations/{station}/{chain}/status"

    def acknowledgement(self, station: str, chain: str) -> str:
        return f"{self.root}/hub/{station}/{chain}/stored"

    def orders(self, station: str) -> str:
        return f"{self.root}/hub/{station}/orders"

    def model(self, sha256: str) -> str:
        return f"{self.root}/models/{sha256}"

    def sender(self, topic: str) -> tuple[str, str, str]:
        """Return the station, the chain, and "records" or "status", from a station's topic.

        The broker's ACL vouches for the topic, so no message repeats the station's name.
        """
        form = (
            rf"{re.escape(self.root)}/stations/({NAME.pattern})/({NAME.pattern})/(records|status)"
        )
        if not (match := re.fullmatch(form, topic)):
            raise ProtocolError(f"{topic[:200]!r} is not a station's topic.")
        return match[1], match[2], match[3]


class Entry(NamedTuple):
    """A record's cells exactly as the station stores them, and its hash."""

    row: Row
    hash: str

    def follows(self, previous_hash: str) -> bool:
        """Say whether the record is unchanged, and comes next after that hash."""
        return digest([previous_hash, *self.row]) == self.hash


class Batch(NamedTuple):
    """Records of every kind, in order, that follow record `after`, whose hash is `after_hash`.

    A chain starts after 0 and "". `axes` holds each axis that the rows name, by its digest.
    """

    place: str
    after: int
    after_hash: str
    entries: tuple[Entry, ...]
    axes: dict[str, Axis]


class Acknowledgement(NamedTuple):
    """The head of a chain as the hub has stored it: 0 and "" if it has nothing.

    `alarms` are those that the laboratory's values now raise for the station.
    """

    number: int = 0
    hash: str = ""
    alarms: tuple[HubAlarm, ...] = ()


class Order(NamedTuple):
    """Asks a station to run a model.

    `id` is new for each order. `sha256` is the `file_digest` of the signed file, and names its
    topic. `checksum` is the model's own, which records cite. With `roll_back`, the station is to
    return to a model that it has run.
    """

    id: str
    product: str
    checksum: str
    sha256: str
    roll_back: bool = False


class Orders(NamedTuple):
    """The orders that stand for a station: one for each product."""

    orders: tuple[Order, ...] = ()


class OrderReport(NamedTuple):
    """What became of an order. `state` is "waiting", "running", "refused" or "replaced"."""

    id: str
    product: str
    checksum: str
    state: str
    reason: str = ""


class ProductStatus(NamedTuple):
    """A product's model, and its `QcState` on the instrument last used."""

    product: str
    checksum: str
    check_state: str


class Alarm(NamedTuple):
    code: str
    text: str


class Status(NamedTuple):
    """A station's state, at `time` by its own clock.

    `forked_from` is the chain that this one left, on finding that the hub's copy was not its own.
    The two begin with the same records.
    """

    place: str = ""
    time: str = ""
    software: str = ""
    instrument: str = ""
    last_number: int = 0
    products: tuple[ProductStatus, ...] = ()
    alarms: tuple[Alarm, ...] = ()
    reports: tuple[OrderReport, ...] = ()
    forked_from: str = ""


Message = TypeVar("Message", Batch, Status, Acknowledgement, Orders)


def file_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def encode(message: Batch | Status | Acknowledgement | Orders) -> bytes:
    """Return a message as JSON, with bytes in base64."""
    return orjson.dumps({"version": VERSION, **message._asdict()}, _to_json)


def decode(kind: type[Message], payload: bytes) -> Message:
    """Read a message, checking its size and the type of every field. Unknown fields are ignored.

    Raises `ProtocolError`, and nothing else. Hashes are left to `Entry.follows`.
    """
    name, limit = kind.__name__.lower(), MAX_BATCH_BYTES if kind is Batch else MAX_MESSAGE_BYTES
    if len(payload) > limit:
        raise ProtocolError(f"The {name} has {len(payload)} bytes; {limit} are allowed.")
    try:
        fields = orjson.loads(payload)
        if _exactly(dict)(fields).get("version") != VERSION:
            raise ValueError(f"it is not of version {VERSION}")
        annotation: Any = kind
        message: Message = _reader(annotation)(fields)
        if isinstance(message, Batch):
            _check_batch(message)
        elif isinstance(message, Acknowledgement) and not 0 <= message.number < 2**63:
            raise ValueError("its number is out of range")
        elif isinstance(message, Orders):
            _check_orders(message.orders)
    except (TypeError, ValueError) as error:
        raise ProtocolError(f"The {name} is malformed: {error}.") from error
    return message


def _check_batch(batch: Batch) -> None:
    numbers = [batch.after, *(entry.row.number for entry in batch.entries)]
    if not 1 <= len(batch.entries) <= MAX_BATCH_RECORDS:
        raise ValueError(f"it must have 1 to {MAX_BATCH_RECORDS} records")
    if batch.after < 0 or numbers != sorted(set(numbers)) or numbers[-1] >= 2**63:
        raise ValueError("its records are out of order")


def _check_orders(orders: tuple[Order, ...]) -> None:
    if not all(re.fullmatch("[0-9a-f]{64}", order.sha256) for order in orders):
        raise ValueError("an order names no file")


def _to_json(value: Any) -> object:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value._asdict()


@cache
def _reader(kind: Any) -> Callable[[Any], Any]:
    """Return a function that checks parsed JSON against an annotation, and converts it."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:
        present = _reader(arguments[0])
        return lambda value: None if value is None else present(value)
    as_list, as_dict = _exactly(list), _exactly(dict)
    if origin is tuple:
        item = _reader(arguments[0])
        return lambda value: tuple(map(item, as_list(value)))
    if origin is dict:
        item = _reader(arguments[1])
        return lambda value: {key: item(each) for key, each in as_dict(value).items()}
    if kind is bytes:
        return lambda value: base64.b64decode(value, validate=True)
    if issubclass(kind, tuple):
        fields = {name: _reader(hint) for name, hint in get_type_hints(kind).items()}
        return lambda value: kind(
            **{name: fields[name](each) for name, each in as_dict(value).items() if name in fields}
        )
    return _exactly(kind)


def _exactly(kind: type) -> Callable[[Any], Any]:
    def check(value: Any) -> Any:
        if type(value) is not kind:
            raise TypeError(f"{type(value).__name__} stands where {kind.__name__} belongs")
        return value

    return check
