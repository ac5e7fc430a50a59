"""The supervisor's PIN: kept as a salted hash, never preset, and slow to guess."""

import hashlib
import math
import re
import secrets
import time
from collections.abc import Callable
from threading import Lock

from edgenir.kiosk.errors import RefusedError
from edgenir.kiosk.settings import recall, remember
from edgenir_devices.errors import InputError

_FREE_GUESSES = 3
_FIRST_WAIT_S = 5
_LONGEST_WAIT_S = 900
_SESSION_S = 300


def set_pin(pin: str) -> None:
    if not re.fullmatch(r"[0-9]{6,12}", pin):
        raise InputError("A PIN has 6 to 12 digits.")
    salt = secrets.token_hex(16)
    remember("pin", {"salt": salt, "hash": _hashed(pin, salt), "failures": 0})


def has_pin() -> bool:
    return bool(recall("pin"))


class Supervisor:
    """Failures are counted on the disk, and a restart begins their wait anew."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._last_guess = clock()
        self._session, self._session_ends = "", -math.inf
        self._lock = Lock()

    def sign_in(self, pin: str) -> str:
        """A session, which ends after five minutes without use."""
        with self._lock:
            stored = recall("pin")
            if not stored:
                text = "No PIN has been set. Set one with `edgenir kiosk --set-pin`."
                raise RefusedError(403, "no-pin", text)
            if (wait := self.wait_seconds()) > 0:
                raise RefusedError(429, "pin-wait", f"Too many wrong PINs. Wait {wait} s.")
            # Counted first, so that pulling the plug does not win a free guess.
            remember("pin", {**stored, "failures": stored["failures"] + 1})
            self._last_guess = self._clock()
            if not secrets.compare_digest(_hashed(pin, stored["salt"]), stored["hash"]):
                raise RefusedError(403, "wrong-pin", "That is not the PIN.")
            remember("pin", {**stored, "failures": 0})
            self._session, self._session_ends = secrets.token_hex(), self._clock() + _SESSION_S
            return self._session

    def wait_seconds(self) -> int:
        beyond = recall("pin").get("failures", 0) - _FREE_GUESSES
        wait = 0 if beyond < 0 else min(_FIRST_WAIT_S * 2**beyond, _LONGEST_WAIT_S)
        return max(math.ceil(self._last_guess + wait - self._clock()), 0)

    def require(self, session: str) -> None:
        known = secrets.compare_digest(session.encode(), self._session.encode())
        if not known or self._clock() > self._session_ends:
            raise RefusedError(403, "signed-out", "This needs the supervisor's PIN.")
        self._session_ends = self._clock() + _SESSION_S

    def sign_out(self) -> None:
        self._session_ends = -math.inf


def _hashed(pin: str, salt: str) -> str:
    return hashlib.scrypt(pin.encode(), salt=salt.encode(), n=2**14, r=8, p=1).hex()
