"""The supervisor's settings, and where the kiosk keeps its files."""

from pathlib import Path
from typing import Any, NamedTuple

from edgenir_devices.errors import InputError
from edgenir_devices.storage import home_folder, load_json, save_json

PAGE = Path(__file__).with_name("page")
LANGUAGES = sorted(path.stem for path in (PAGE / "texts").glob("*.json"))
RANGES = {"repeats": (1, 10), "hold_seconds": (10, 600)}

_MAX_TEXT_LENGTH = 60


class Settings(NamedTuple):
    """What a supervisor can change at the kiosk."""

    place: str = ""
    operator: str = ""
    repeats: int = 1
    hold_seconds: int = 60  # how long a verdict stays on the screen and the lamps
    language: str = "en"

    @classmethod
    def load(cls) -> "Settings":
        stored = load_json("kiosk/settings", cls) or cls()
        if stored.language not in LANGUAGES:  # an upgrade has removed the translation
            stored = stored._replace(language="en")
        return cls().changed(stored._asdict())

    def save(self) -> None:
        save_json("kiosk/settings", self)

    def changed(self, changes: dict[str, Any]) -> "Settings":
        """Return a copy with the changes, after checking each."""
        for name, value in changes.items():
            if name in RANGES:
                low, high = RANGES[name]
                fits = type(value) is int and low <= value <= high
                allowed = f"a whole number from {low} to {high}"
            elif name == "language":
                fits, allowed = value in LANGUAGES, f"one of {', '.join(LANGUAGES)}"
            elif name in self._fields:
                fits = isinstance(value, str) and len(value) <= _MAX_TEXT_LENGTH
                allowed = f"a text of up to {_MAX_TEXT_LENGTH} characters"
            else:
                raise InputError(f"The settings are {', '.join(self._fields)}; not {name!r}.")
            if not fits:
                raise InputError(f"The setting {name} is {allowed}, not {value!r}.")
        return self._replace(**changes)


def kiosk_folder() -> Path:
    return home_folder() / "kiosk"
