"""The supervisor's PIN: kept as a salted hash, never preset, and slow to guess."""

import hashlib
import math
import re
import secrets
import time
from collections.abc import Callable
from threading import Lock
from typing import NamedTuple

from edgenir.kiosk.errors import RefusedError
from edgenir_devices.errors import InputError
from edgenir_devices.storage import load_json, save_json

_FREE_GUESSES = 3
_FIRST_WAIT_S = 5
_MAX_WAIT_S = 900
_SESSION_S = 300
_FILE = "kiosk/pin"


class _Pin(NamedTuple):
    salt: str
    hash: str
    failures: int = 0


def set_pin(pin: str) -> None:
    """Store a new PIN, which ends every session."""
    if not re.fullmatch(r"[0-9]{6,12}", pin):
        raise InputError("A PIN has 6 to 12 digits.")
    salt = secrets.token_hex(16)
    save_json(_FILE, _Pin(salt, _hashed(pin, salt)))


def has_pin() -> bool:
    return load_json(_FILE, _Pin) is not None


class Supervisor:
    """Failures are counted on the disk, and a restart begins their wait anew."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._last_guess = clock()
        self._sessions: dict[str, tuple[str, float]] = {}  # each one's PIN hash, and its end
        self._lock = Lock()

    def sign_in(self, pin: str) -> str:
        """Return a session, which ends after five minutes without use."""
        with self._lock:
            stored = load_json(_FILE, _Pin)
            if not stored:
                text = "No PIN has been set. Set one with `edgenir kiosk --set-pin`."
                raise RefusedError(403, "no-pin", text)
            if (wait := self.wait_seconds()) > 0:
                raise RefusedError(429, "pin-wait", f"Too many wrong PINs. Wait {wait} s.")
            # Counted first, so that pulling the plug does not win a free guess.
            save_json(_FILE, stored._replace(failures=stored.failures + 1))
            self._last_guess = now = self._clock()
            if not secrets.compare_digest(_hashed(pin, stored.salt), stored.hash):
                raise RefusedError(403, "wrong-pin", "That is not the PIN.")
            save_json(_FILE, stored._replace(failures=0))
            session = secrets.token_hex()
            self._sessions = {key: each for key, each in self._sessions.items() if each[1] > now}
            self._sessions[session] = stored.hash, now + _SESSION_S
            return session

    def wait_seconds(self) -> int:
        stored = load_json(_FILE, _Pin)
        beyond = (stored.failures if stored else 0) - _FREE_GUESSES
        wait = 0 if beyond < 0 else min(_FIRST_WAIT_S * 2**beyond, _MAX_WAIT_S)
        return max(math.ceil(self._last_guess + wait - self._clock()), 0)

    def require(self, session: str) -> None:
        """Raise unless the session is open and the PIN is still the one that opened it."""
        with self._lock:
            stored = load_json(_FILE, _Pin)
            pin_hash, ends = self._sessions.get(session, ("", -math.inf))
            if not stored or stored.hash != pin_hash or self._clock() > ends:
                raise RefusedError(403, "signed-out", "This needs the supervisor's PIN.")
            self._sessions[session] = pin_hash, self._clock() + _SESSION_S

    def sign_out(self, session: str) -> None:
        """End that session, or all of them if none is named."""
        with self._lock:
            self._sessions.pop(session, None)
            if not session:
                self._sessions.clear()


def _hashed(pin: str, salt: str) -> str:
    return hashlib.scrypt(pin.encode(), salt=salt.encode(), n=2**14, r=8, p=1).hex()
