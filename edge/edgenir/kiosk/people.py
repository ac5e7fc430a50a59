"""Supervisors and operators with PINs of their own, and their sessions."""

import math
import secrets
import time
import unicodedata
from collections.abc import Callable
from enum import StrEnum
from threading import Lock, RLock
from typing import Any, NamedTuple

from edgenir.kiosk.errors import RefusedError
from edgenir.kiosk.supervisor import SHARED_PIN_FILE, Pin, has_pin, shared_pin
from edgenir.records.audit import Action, audit, audited
from edgenir_devices.errors import InputError
from edgenir_devices.storage import home_folder, load_json, save_json

MAX_PEOPLE = 200

_MAX_NAME_LENGTH = 60
_FREE_GUESSES = 3
_FIRST_WAIT_S = 5
_MAX_WAIT_S = 900
_FILE = "people"
_file_lock = RLock()


class Role(StrEnum):
    """An operator puts their name to scans. A supervisor may also change things."""

    SUPERVISOR = "supervisor"
    OPERATOR = "operator"


class Person(NamedTuple):
    name: str
    role: Role


#: Whoever knows the shared PIN. No one else's name can have brackets.
SHARED = Person("Supervisor (shared PIN)", Role.SUPERVISOR)


def people() -> list[Person]:
    """Return those who have a PIN of their own, by name."""
    stored = _stored()
    return [Person(name, Role(stored[name]["role"])) for name in sorted(stored, key=_folded)]


def known_names() -> list[str]:
    """Return their names, or none if the file is damaged. The next sign-in reports that."""
    try:
        return list(_stored())
    except InputError:
        return []


def set_person(name: str, role: str, digits: str, by: str) -> Person:
    """Add a person, or give one a new role and PIN, which ends their sessions."""
    name = " ".join(name.split())
    if not (0 < len(name) <= _MAX_NAME_LENGTH and name.isprintable()) or {*"()"} & {*name}:
        raise InputError(f"A name has 1 to {_MAX_NAME_LENGTH} characters, and no brackets.")
    if role not in tuple(Role):
        raise InputError(f"A role is {' or '.join(Role)}, not {role!r}.")
    pin, known = Pin.of(digits), _find(name)
    if not known and len(_stored()) >= MAX_PEOPLE:
        raise InputError(f"Up to {MAX_PEOPLE} people can have a PIN. Remove someone first.")
    person = Person(known.name if known else name, Role(role))
    text = f"Gave {person.name} a new PIN, as {role}." if known else f"Added {name} as {role}."
    with audited(Action("person-set", by, text, person._asdict())):
        _save(person, pin)
    return person


def remove_person(name: str, by: str) -> None:
    """Take a person's PIN away, which ends their sessions. Their records keep their name."""
    if not (person := _find(name)):
        raise InputError(f"No one is named {name!r}.")
    action = Action("person-removed", by, f"Removed {person.name}.", person._asdict())
    with audited(action), _file_lock:
        save_json(_FILE, {each: kept for each, kept in _stored().items() if each != person.name})


def remove_shared_pin(by: str) -> None:
    """Leave only the PINs that have a name."""
    if not has_pin():
        raise InputError("There is no shared PIN.")
    with audited(Action("shared-pin", by, "Removed the shared PIN.")), _file_lock:
        save_json(_FILE, _stored())  # even if empty: it keeps a restore from bringing the PIN back
        (home_folder() / f"{SHARED_PIN_FILE}.json").unlink()


class _Session(NamedTuple):
    person: Person
    pin_hash: str
    ends: float


class Sessions:
    """Signs people in, and records it. A session ends after `idle_s` without use.

    Each person's wrong guesses are counted on the disk, and a restart begins their wait anew.
    """

    def __init__(
        self,
        clock: Callable[[], float] = time.monotonic,
        idle_s: float = 300,
        record: Callable[[Action], object] = audit,
    ) -> None:
        self._clock, self._idle_s, self._record = clock, idle_s, record
        self._started = clock()
        self._last_guesses: dict[str, float] = {}
        self._sessions: dict[str, _Session] = {}
        self._lock = Lock()

    def sign_in(self, pin: str, name: str = "") -> str:
        """Return a session for the named person. With no name, the PIN is the shared one."""
        with self._lock:
            person = _find(name) if name else SHARED
            stored = _pin_of(person) if person else None
            if not name and not stored:
                text = "No shared PIN has been set. Give a name, or see `edgenir people`."
                raise RefusedError(403, "no-pin", text)
            if not (person and stored):
                raise _wrong_pin()
            if (wait := self.wait_seconds(name)) > 0:
                raise RefusedError(429, "pin-wait", f"Too many wrong PINs. Wait {wait} s.")
            # Counted first, so that pulling the plug does not win a free guess.
            _count_failures(person, stored.failures + 1)
            self._last_guesses[person.name] = now = self._clock()
            if not stored.matches(pin):
                self._record(Action("wrong-pin", person.name, "A wrong PIN was given."))
                raise _wrong_pin()
            _count_failures(person, 0)
            self._record(Action("sign-in", person.name, f"Signed in as {person.role}."))
            session = secrets.token_hex()
            self._sessions = {key: each for key, each in self._sessions.items() if each.ends > now}
            self._sessions[session] = _Session(person, stored.hash, now + self._idle_s)
            return session

    def wait_seconds(self, name: str = "") -> int:
        """Return how long that person must wait before another guess."""
        person = _find(name) if name else SHARED
        if not person or not (stored := _pin_of(person)) or stored.failures < _FREE_GUESSES:
            return 0
        wait = min(_FIRST_WAIT_S * 2 ** (stored.failures - _FREE_GUESSES), _MAX_WAIT_S)
        last_guess = self._last_guesses.get(person.name, self._started)
        return max(math.ceil(last_guess + wait - self._clock()), 0)

    def require(self, session: str, role: Role = Role.SUPERVISOR) -> Person:
        """Return the session's person, if it is open, their PIN is unchanged and they may act."""
        with self._lock:
            found = self._sessions.get(session)
            stored = _pin_of(found.person) if found else None
            if not (found and stored and stored.hash == found.pin_hash) or (
                self._clock() > found.ends
            ):
                raise RefusedError(403, "signed-out", f"This needs the {role}'s PIN.")
            if role == Role.SUPERVISOR and found.person.role != role:
                raise RefusedError(403, "not-supervisor", "Only a supervisor may do this.")
            self._sessions[session] = found._replace(ends=self._clock() + self._idle_s)
            return found.person

    def sign_out(self, session: str) -> None:
        """End that session, or all of them if none is named."""
        with self._lock:
            self._sessions.pop(session, None)
            if not session:
                self._sessions.clear()


def _stored() -> dict[str, dict[str, Any]]:
    return load_json(_FILE, dict) or {}


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()


def _find(name: str) -> Person | None:
    wanted = _folded(name)
    return next((person for person in people() if _folded(person.name) == wanted), None)


def _pin_of(person: Person) -> Pin | None:
    if person == SHARED:
        return shared_pin()
    entry = _stored().get(person.name)
    return Pin(**entry["pin"]) if entry else None


def _save(person: Person, pin: Pin) -> None:
    with _file_lock:
        if person == SHARED:
            save_json(SHARED_PIN_FILE, pin)
        else:
            entry = {"role": person.role, "pin": pin._asdict()}
            save_json(_FILE, {**_stored(), person.name: entry})


def _count_failures(person: Person, failures: int) -> None:
    with _file_lock:
        if pin := _pin_of(person):  # read again, so that a removal or a new PIN is not undone
            _save(person, pin._replace(failures=failures))


def _wrong_pin() -> RefusedError:
    return RefusedError(403, "wrong-pin", "That is not the PIN.")
