"""What the hub has found wrong: faults in a chain, and messages that it set aside."""

from enum import StrEnum
from typing import NamedTuple

import sqlalchemy as sql

from edgenir.hub.audit import append_action
from edgenir.hub.database import Database, now, storable
from edgenir.hub.schema import chains, findings, set_aside
from edgenir_devices.errors import InputError

MAX_OPEN_FINDINGS = 50  # of one kind in one chain
MAX_SET_ASIDE = 1000
_EXCERPT_BYTES = 500


class FindingKind(StrEnum):
    """What is wrong with a chain."""

    REWRITE = "rewrite"
    GAP = "gap"
    UNREADABLE = "unreadable"
    FORK = "fork"
    RESTORE = "restore"


class Finding(NamedTuple):
    """A fault in a chain. It counts against its station until someone has reviewed it."""

    id: int
    station: str
    time: str
    kind: str
    number: int
    text: str
    reviewed_by: str


class SetAside(NamedTuple):
    """A message that could not be used. `repeats` counts those of its topic with its fault."""

    id: int
    time: str
    topic: str
    reason: str
    excerpt: str
    size: int
    repeats: int


def add_finding(
    connection: sql.Connection, chain: int, kind: FindingKind, number: int, text: str
) -> None:
    same = findings.c.chain == chain, findings.c.kind == str(kind), findings.c.reviewed_by == ""
    if (connection.scalar(sql.select(sql.func.count()).where(*same)) or 0) < MAX_OPEN_FINDINGS:
        cells = {"chain": chain, "time": now(), "kind": str(kind), "number": number, "text": text}
        connection.execute(findings.insert(), cells)


def latest_findings(
    database: Database, station: str | None = None, count: int = 200
) -> list[Finding]:
    """Return findings: those not yet reviewed first, and the newest first."""
    query = sql.select(findings.c.id, chains.c.label, *findings.c[Finding._fields[2:]])
    query = query.join_from(findings, chains, chains.c.id == findings.c.chain)
    if station is not None:
        query = query.where(chains.c.label == storable(station))
    query = query.order_by(findings.c.reviewed_by != "", findings.c.id.desc()).limit(count)
    return [Finding(*row) for row in database.rows(query)]


def review_finding(database: Database, finding: int, person: str) -> None:
    """Note that a person has looked into a finding. It stays on the list."""
    query = sql.select(chains.c.label, findings.c.text).where(chains.c.id == findings.c.chain)
    with database.write() as connection:
        this = findings.c.id == finding
        if not 0 < finding < 2**31 or not (row := connection.execute(query.where(this)).first()):
            raise InputError(f"There is no finding {finding}.")
        connection.execute(findings.update().where(this), {"reviewed_by": storable(person) or "?"})
        append_action(connection, person, "review", f"Reviewed, at {row.label}: {row.text}")


def put_aside(connection: sql.Connection, topic: str, payload: bytes, reason: str) -> None:
    """Keep the start of a message that cannot be used. Only the latest are kept."""
    topic, reason = storable(topic[:300]), storable(reason[:500])
    same = set_aside.delete().where(set_aside.c.topic == topic, set_aside.c.reason == reason)
    repeats = 1 + (connection.scalar(same.returning(set_aside.c.repeats)) or 0)
    excerpt = storable(payload[:_EXCERPT_BYTES].decode(errors="replace"))
    cells = {"time": now(), "topic": topic, "reason": reason, "excerpt": excerpt}
    connection.execute(set_aside.insert(), {**cells, "size": len(payload), "repeats": repeats})
    kept = sql.select(set_aside.c.id).order_by(set_aside.c.id.desc()).limit(MAX_SET_ASIDE)
    connection.execute(set_aside.delete().where(set_aside.c.id.not_in(kept)))


def latest_set_aside(database: Database, count: int = 100) -> list[SetAside]:
    query = set_aside.select().order_by(set_aside.c.id.desc()).limit(count)
    return [SetAside(*row) for row in database.rows(query)]
