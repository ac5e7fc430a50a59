"""Keeps native libraries' chatter off the terminal. Their errors still arrive as exceptions."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

_STDERR = 2
_one_at_a_time = RLock()  # or two threads could each restore the other's redirection


@contextmanager
def native_stderr_silenced() -> Iterator[None]:
    with _one_at_a_time:
        sys.stderr.flush()
        saved, nowhere = os.dup(_STDERR), os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, _STDERR)
        try:
            yield
        finally:
            os.dup2(saved, _STDERR)
            os.close(saved)
            os.close(nowhere)
