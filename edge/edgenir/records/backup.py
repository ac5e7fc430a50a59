"""A backup is one SQLite file: the records, the models that they cite, and the settings."""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from edgenir.records.database import RecordsError
from edgenir.records.store import Records, default_path
from edgenir.signing.trust import SERIALS_FILE, note_serials
from edgenir_devices.errors import InputError
from edgenir_devices.storage import atomic_path, home_folder, save_private

_CHECKSUM = "[0-9a-f]{64}"
#: The data folder's files that are kept. Never a private key, nor references, which go stale.
_SETTINGS = re.compile(
    "(station|people|trusted-keys|signing/serials-taken|check-policy|orders|hub-alarms"
    "|kiosk/(pin|settings|products|selection)|pixel-scale|volume-fit|scale-[0-9a-f]{16})[.]json"
    f"|kiosk/{_CHECKSUM}[.]enir"
)
_PEOPLE, _SHARED_PIN = _PINS = "people.json", "kiosk/pin.json"


class Unpacked(NamedTuple):
    """A backup's settings: those `put_back`, and those `passed_over` for the data folder's own."""

    put_back: list[str]
    passed_over: list[str]


def back_up(records: Records, path: Path, with_pins: bool = False) -> None:
    """Write a whole, consistent and private copy to a new file, even while others write.

    PINs are left out by default: a backup travels on sticks, and a PIN can be found from its hash.
    """
    records.database.require_whole()
    if not records.last_number():  # most likely another user's data folder, or a lost file
        raise InputError(f"There are no records in {records.database.path} to back up.")
    if path.exists():
        raise InputError(f"{path} exists already. Give each backup a new name.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write the backup {path}: there is no folder {path.parent}.")
    with atomic_path(path) as draft, records.database.connection() as source:
        try:
            draft.touch(0o600)
            with closing(sqlite3.connect(draft)) as copy, copy:
                source.backup(copy)
                copy.execute("PRAGMA secure_delete = ON")
                copy.execute(
                    "CREATE TABLE IF NOT EXISTS kept_models (checksum PRIMARY KEY, content)"
                )
                copy.execute("CREATE TABLE IF NOT EXISTS kept_files (name PRIMARY KEY, content)")
                copy.executemany("INSERT OR IGNORE INTO kept_models VALUES (?,?)", _models(records))
                if _is_in_data_folder(records):
                    copy.execute("DELETE FROM kept_files")  # of a backup put in place by hand
                    copy.executemany("INSERT INTO kept_files VALUES (?,?)", _settings(with_pins))
                elif not with_pins:
                    copy.execute("DELETE FROM kept_files WHERE name IN (?,?)", _PINS)
        except (OSError, sqlite3.Error) as error:
            raise RecordsError(f"Cannot write the backup {path}: {error}.") from error


def unpack(backup: Path, records: Records) -> Unpacked:
    """Move the models and settings out of a backup's file, to where `records` will use them.

    A setting that the data folder has is later than the backup's, and stays. So a key or a PIN
    that was removed does not return.
    """
    with Records(backup) as copy, copy.database.connection() as connection:
        for checksum, content in connection.execute("SELECT * FROM kept_models"):
            if re.fullmatch(_CHECKSUM, str(checksum)) and isinstance(content, bytes):
                records.keep_model(checksum, content)
        found = Unpacked([], [])
        if _is_in_data_folder(records):
            present = dict(_settings(with_pins=True))
            if _PEOPLE in present:  # then the shared PIN was removed, or is not wanted
                present.setdefault(_SHARED_PIN, b"")
            for name, content in connection.execute("SELECT * FROM kept_files ORDER BY name"):
                if not (_SETTINGS.fullmatch(str(name)) and isinstance(content, bytes)):
                    continue
                if name not in present:
                    save_private(name, content)
                    found.put_back.append(name)
                elif name == f"{SERIALS_FILE}.json":
                    _merge_serials(content)
                elif content != present[name]:
                    found.passed_over.append(name)
        # Overwritten, or the PINs would stay in the file's free pages, and reach later backups.
        connection.executescript(
            "PRAGMA secure_delete = ON; DROP TABLE kept_files; DROP TABLE kept_models"
        )
    return found


def _is_in_data_folder(records: Records) -> bool:
    return records.database.path.resolve() == default_path().resolve()


def _models(records: Records) -> Iterator[tuple[str, bytes]]:
    for path in records.models_folder.glob("*.enir"):
        if re.fullmatch(_CHECKSUM, path.stem):
            yield path.stem, path.read_bytes()


def _settings(with_pins: bool) -> Iterator[tuple[str, bytes]]:
    home = home_folder()
    for pattern in ("*.json", "kiosk/*", "signing/*"):
        for path in home.glob(pattern):
            name = path.relative_to(home).as_posix()
            if _SETTINGS.fullmatch(name) and (with_pins or name not in _PINS):
                yield name, path.read_bytes()


def _merge_serials(content: bytes) -> None:
    """Keep the higher of each, since a new card has taken only the model that it started with."""
    try:
        note_serials(json.loads(content))
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"The backup's {SERIALS_FILE}.json is damaged.") from error
