"""Small calibrations that are kept in the data folder, as JSON."""

import json
import os
from typing import Any, TypeVar

from edgenir_devices.errors import InputError
from edgenir_devices.home import home_folder

_Record = TypeVar("_Record")


def save_json(name: str, record: Any) -> None:
    """`record` is a named tuple. A power cut leaves the old one or the new one."""
    path = home_folder() / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".part")
    with draft.open("w") as file:
        json.dump(record._asdict(), file, indent=1)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def load_json(name: str, kind: type[_Record]) -> _Record | None:
    path = home_folder() / f"{name}.json"
    try:
        return kind(**json.loads(path.read_bytes()))
    except FileNotFoundError:
        return None
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged. Remove it, and calibrate again.") from error
