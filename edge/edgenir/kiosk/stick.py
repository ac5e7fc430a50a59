"""Saves records to a USB stick, and says why if it cannot."""

import errno
import os
from collections.abc import Iterable
from datetime import datetime
from itertools import count
from pathlib import Path

from edgenir.kiosk.errors import RefusedError
from edgenir_devices.errors import InputError
from edgenir_devices.storage import atomic_path


def save_csv(stick: Path | None, chunks: Iterable[str]) -> str:
    """Write a new file, whole or not at all, and return its name."""
    # With no stick, its folder is still there, on the kiosk's own disk.
    if stick is None or not os.path.ismount(stick):
        raise RefusedError(409, "no-stick", "Nothing was saved: there is no USB stick.")
    stem = f"edgenir-records-{datetime.now():%Y-%m-%d-%H%M%S}"
    names = (f"{stem}-{number}.csv" if number > 1 else f"{stem}.csv" for number in count(1))
    try:
        name = next(name for name in names if not (stick / name).exists())
        with (
            atomic_path(stick / name) as draft,
            draft.open("w", encoding="utf-8", newline="") as file,
        ):
            file.writelines(chunks)
    except (InputError, OSError) as error:
        cause = error.__cause__ or error
        if not isinstance(cause, OSError):
            raise
        code = "stick-full" if cause.errno == errno.ENOSPC else "stick-failed"
        raise RefusedError(507, code, f"Nothing was saved: {cause.strerror}.") from error
    return name
