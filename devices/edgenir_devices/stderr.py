"""Redirects or silences what native libraries print to standard error."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import RLock
from typing import IO

_STDERR = 2
_one_at_a_time = RLock()  # or two threads could each restore the other's redirection


@contextmanager
def native_stderr_to(file: IO[bytes]) -> Iterator[None]:
    with _one_at_a_time:
        sys.stderr.flush()
        saved = os.dup(_STDERR)
        os.dup2(file.fileno(), _STDERR)
        try:
            yield
        finally:
            os.dup2(saved, _STDERR)
            os.close(saved)


@contextmanager
def native_stderr_silenced() -> Iterator[None]:
    """Keep native libraries off the terminal. Their errors still arrive as exceptions."""
    with Path(os.devnull).open("wb") as nowhere, native_stderr_to(nowhere):
        yield
