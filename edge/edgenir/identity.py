"""A station's name and place in its fleet, kept in the data folder."""

import os
import re
from typing import NamedTuple

from edgenir_devices.errors import InputError
from edgenir_devices.storage import load_json, save_json

#: The form of a station's name and of a chain's.
NAME = re.compile(r"\w[\w.@-]{0,63}")
MAX_PLACE_LENGTH = 200

_FILE = "station"


class Identity(NamedTuple):
    """`chain` names this sequence of records at the hub, and `login` is the broker's user."""

    station: str
    place: str
    chain: str
    forked_from: str = ""
    login: str = ""

    @classmethod
    def load(cls) -> "Identity | None":
        """Return the data folder's identity, or None outside a fleet."""
        return load_json(_FILE, cls)

    @classmethod
    def enrol(
        cls, station: str | None = None, place: str | None = None, login: str = ""
    ) -> "Identity":
        """Return the data folder's identity, after storing whatever is new.

        With no `station`, a new `login` becomes the name, since the broker's rules go by it.
        """
        stored = cls.load()
        old = stored or cls(_default_name(), "", _new_chain())
        if station is None:
            station = login if login != old.login and NAME.fullmatch(login) else old.station
        if not NAME.fullmatch(station):
            raise InputError(
                f"A station's name has 1 to 64 letters, digits and signs of _.@-, not {station!r}."
            )
        place = old.place if place is None else place.strip()
        if len(place) > MAX_PLACE_LENGTH or not " ".join(place.split()).isprintable():
            raise InputError(f"A place is plain text of up to {MAX_PLACE_LENGTH} characters.")
        new = old._replace(station=station, place=place, login=login)
        if new != stored:
            save_json(_FILE, new)
        return new

    def forked(self) -> "Identity":
        """Start a new chain, unless another process has just done so."""
        new = self.load() or self
        if new.chain == self.chain:
            new = new._replace(chain=_new_chain(), forked_from=self.chain)
            save_json(_FILE, new)
        return new


def _new_chain() -> str:
    return os.urandom(6).hex()


def _default_name() -> str:
    """Every new Raspberry Pi has the same host name, so that alone would not do."""
    import socket

    host = re.sub(r"\W+", "-", socket.gethostname())[:40].strip("-")
    return f"{host or 'station'}-{os.urandom(3).hex()}"
