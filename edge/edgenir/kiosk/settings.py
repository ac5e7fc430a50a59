"""What the kiosk remembers in its folder."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from edgenir_devices.errors import InputError
from edgenir_devices.storage import home_folder, write_atomically

PAGE = Path(__file__).with_name("page")
LANGUAGES = sorted(path.stem for path in (PAGE / "texts").glob("*.json"))
RANGES = {"repeats": (1, 10), "hold_seconds": (10, 600)}

_LONGEST_TEXT = 60


class Settings(NamedTuple):
    place: str = ""
    operator: str = ""
    repeats: int = 1
    hold_seconds: int = 60  # how long a verdict stays on the screen and the lamps
    language: str = "en"

    @classmethod
    def load(cls) -> "Settings":
        return cls().changed(recall("settings"))

    def changed(self, changes: dict[str, Any]) -> "Settings":
        for name, value in changes.items():
            if name in RANGES:
                low, high = RANGES[name]
                fits = type(value) is int and low <= value <= high
                allowed = f"a whole number from {low} to {high}"
            elif name == "language":
                fits, allowed = value in LANGUAGES, f"one of {', '.join(LANGUAGES)}"
            elif name in self._fields:
                fits = isinstance(value, str) and len(value) <= _LONGEST_TEXT
                allowed = f"a text of up to {_LONGEST_TEXT} characters"
            else:
                raise InputError(f"The settings are {', '.join(self._fields)}; not {name!r}.")
            if not fits:
                raise InputError(f"The setting {name} is {allowed}, not {value!r}.")
        return self._replace(**changes)


def kiosk_folder() -> Path:
    return home_folder() / "kiosk"


def recall(name: str) -> dict[str, Any]:
    path = kiosk_folder() / f"{name}.json"
    try:
        return dict(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return {}
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}). Delete it to start afresh.") from error


def remember(name: str, content: dict[str, Any]) -> None:
    store_file(f"{name}.json", json.dumps(content, indent=1).encode())


def store_file(name: str, content: bytes) -> None:
    kiosk_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(kiosk_folder() / name, content)
