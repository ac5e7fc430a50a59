"""PINs, which are kept as salted hashes and never preset, and the supervisors' shared one."""

import hashlib
import re
import secrets
from typing import NamedTuple

from edgenir.records.audit import Action, account_name, audited
from edgenir_devices.errors import InputError
from edgenir_devices.storage import load_json, save_json

SHARED_PIN_FILE = "kiosk/pin"


class Pin(NamedTuple):
    """A PIN as it is stored, with the count of wrong guesses since the last right one."""

    salt: str
    hash: str
    failures: int = 0

    @classmethod
    def of(cls, digits: str) -> "Pin":
        if not re.fullmatch(r"[0-9]{6,12}", digits):
            raise InputError("A PIN has 6 to 12 digits.")
        salt = secrets.token_hex(16)
        return cls(salt, _hashed(digits, salt))

    def matches(self, digits: str) -> bool:
        return secrets.compare_digest(_hashed(digits, self.salt), self.hash)


def set_pin(digits: str) -> None:
    """Store a new shared PIN, which ends the sessions that the old one opened."""
    pin = Pin.of(digits)
    with audited(Action("shared-pin", account_name(), "Set the shared PIN.")):
        save_json(SHARED_PIN_FILE, pin)


def shared_pin() -> Pin | None:
    return load_json(SHARED_PIN_FILE, Pin)


def has_pin() -> bool:
    return shared_pin() is not None


def _hashed(digits: str, salt: str) -> str:
    secret = digits.encode(errors="replace")
    return hashlib.scrypt(secret, salt=salt.encode(), n=2**14, r=8, p=1).hex()
