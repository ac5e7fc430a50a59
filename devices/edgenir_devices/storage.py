"""The data folder, and writes that a power cut cannot leave half done."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from edgenir_devices.errors import InputError

_Record = TypeVar("_Record")
# Each scan reads several settings, and making a path takes longer than reading one.
_path = lru_cache(maxsize=64)(Path)


def home_folder() -> Path:
    """Return `EDGENIR_HOME`, or the platform's data folder. It may not exist yet."""
    if chosen := os.environ.get("EDGENIR_HOME"):
        return _path(chosen).expanduser()
    home = os.environ.get("HOME", "")
    if sys.platform == "linux" and home.startswith("/") and "XDG_DATA_HOME" not in os.environ:
        return _path(home, ".local/share/edgenir")  # the import would slow every command's start
    from platformdirs import user_data_path

    return user_data_path("edgenir", appauthor=False)


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` once it is written and on the disk."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that a power cut leaves the old one or the new one, never a part."""
    with atomic_path(path) as draft:
        draft.write_bytes(content)


def save_json(name: str, record: Any) -> None:
    """Store a named tuple or a dict in the data folder."""
    fields = record if isinstance(record, dict) else record._asdict()
    save_private(f"{name}.json", json.dumps(fields, indent=1).encode())


def save_private(name: str, content: bytes) -> None:
    """Write a file in the data folder that only its owner can read."""
    path = home_folder() / name
    for folder in (home_folder(), path.parent):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    with atomic_path(path) as draft:
        draft.touch(0o600)
        draft.write_bytes(content)


def load_json(name: str, kind: type[_Record]) -> _Record | None:
    """Read what `save_json` stored, or return None if it stored nothing."""
    path = _path(home_folder(), f"{name}.json")
    try:
        with path.open("rb", buffering=0) as file:
            return kind(**json.loads(file.read()))
    except FileNotFoundError:
        return None
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged. Delete it to start afresh.") from error
