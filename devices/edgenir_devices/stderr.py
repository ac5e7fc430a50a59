"""What native libraries print to standard error, past Python."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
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
