"""What people did at the hub, in a hash chain of its own."""

from typing import Any, NamedTuple

import orjson
import sqlalchemy as sql

from edgenir.hub.database import Database, now, storable
from edgenir.hub.schema import actions
from edgenir.records.record import digest, to_json


class Action(NamedTuple):
    """`action` is a code such as "sign-in" or "roll-out", and `text` says it in words."""

    number: int
    time: str
    person: str
    action: str
    text: str
    details: dict[str, Any]
    hash: str


def record_action(database: Database, person: str, action: str, text: str, **details: Any) -> None:
    with database.write() as connection:
        append_action(connection, person, action, text, **details)


def append_action(
    connection: sql.Connection, person: str, action: str, text: str, **details: Any
) -> None:
    """Record an action within the transaction that carries it out."""
    query = sql.select(actions.c.number, actions.c.hash).order_by(actions.c.number.desc()).limit(1)
    last, head = connection.execute(query).first() or (0, "")
    cells = (last + 1, now(), storable(person), action, storable(text), to_json(details).decode())
    connection.execute(actions.insert().values((*cells, digest([head, *cells]))))


def latest_actions(database: Database, count: int = 100, offset: int = 0) -> list[Action]:
    query = actions.select().order_by(actions.c.number.desc()).limit(count).offset(offset)
    return [
        Action(*row)._replace(details=orjson.loads(row.details)) for row in database.rows(query)
    ]


def first_broken_action(database: Database) -> int | None:
    """Return the number of the first action that was changed, or that follows a removed one."""
    last, head = 0, ""
    in_order = actions.select().order_by(actions.c.number).limit(1000)
    while batch := database.rows(in_order.where(actions.c.number > last)):
        for *cells, action_hash in batch:
            if digest([head, *cells]) != action_hash:
                return int(cells[0])
            last, head = cells[0], action_hash
    return None
