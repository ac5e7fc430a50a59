"""Keeps native libraries' chatter off the terminal. Their errors still arrive as exceptions."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edgenir_devices.stderr import native_stderr_to


@contextmanager
def native_stderr_silenced() -> Iterator[None]:
    with Path(os.devnull).open("wb") as nowhere, native_stderr_to(nowhere):
        yield
