"""Who did what: records of the changes that people make."""

import getpass
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from edgenir.formatting.text import storable
from edgenir.records.record import Kind, Record
from edgenir.records.store import Records

#: The person in the record of what a hub has brought about.
BY_HUB = "Hub"


class Action(NamedTuple):
    """Something that a person did."""

    name: str  # stable, such as `sign-in` or `import`
    person: str
    text: str  # one sentence that says what was done
    facts: dict[str, Any] = {}

    @classmethod
    def of(cls, record: Record) -> "Action":
        details = record.details
        return cls(details["action"], record.operator, record.note, details["facts"])

    @classmethod
    def of_settings(cls, name: str, person: str, old: NamedTuple, new: NamedTuple) -> "Action":
        """Describe a change of settings, with each one's value before and after."""
        pairs = zip(old._fields, old, new, strict=True)
        changed = {field: {"before": was, "after": now} for field, was, now in pairs if was != now}
        said = [
            f"{field.replace('_', ' ')} from {_text(each['before'])} to {_text(each['after'])}"
            for field, each in changed.items()
        ]
        return cls(name, person, f"Changed {', '.join(said) or 'no setting'}.", changed)

    def to_record(self) -> Record:
        record = Record(Kind.AUDIT, operator=storable(self.person), note=storable(self.text))
        return record.with_details(action=self.name, facts=self.facts)


@contextmanager
def audited(action: Action) -> Iterator[None]:
    """Record the change that the block makes. If the records refuse it, the block is not run."""
    with Records() as records, records.database.transaction():
        records.add(action.to_record())
        yield


def audit(action: Action) -> None:
    """Record an action in the data folder's chain."""
    with audited(action):
        pass


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:g}" if isinstance(value, float) else repr(value)


def account_name() -> str:
    """Name the person behind a command, by their account on this computer."""
    try:
        return f"{getpass.getuser()} (command line)"
    except (KeyError, OSError):  # a container's user may have no name
        return "(command line)"
