"""Runs a library's parser in a process of its own, under limits of memory and time.

A damaged MATLAB file can crash SciPy or HDF5, and a few bytes of R data can unpack to terabytes.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from edgenir_devices.errors import EdgenirError, InputError
from edgenir_devices.readers.source import COPY_AGAIN, parsing

MAX_MEMORY_BYTES = 3 * 2**30
MAX_SECONDS = 60

_Parsed = TypeVar("_Parsed")


def parse_isolated(kind: str, parser: Callable[[bytes], _Parsed], content: bytes) -> _Parsed:
    """Return `parser(content)`, or raise InputError. `kind` names the file in messages."""
    paths = os.pathsep.join(filter(None, sys.path))
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-W", "ignore", "-m", __name__],
            input=pickle.dumps((kind, parser, content)),
            capture_output=True,
            timeout=MAX_SECONDS,
            env={**os.environ, "PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"},
        )
    except subprocess.TimeoutExpired as error:
        raise _too_large(kind, f"{MAX_SECONDS} seconds") from error
    if child.returncode:
        raise InputError(f"This {kind} is cut or damaged (its parser crashed). {COPY_AGAIN}")
    # The pickle was written by _serve; nothing from the file is ever unpickled.
    parsed: _Parsed | EdgenirError = pickle.loads(child.stdout)
    if isinstance(parsed, EdgenirError):
        raise parsed
    return parsed


def _too_large(kind: str, limit: str) -> InputError:
    return InputError(
        f"This {kind} is damaged, or takes over {limit} to read. Save the spectra, their axis and "
        "their reference values in a file of their own."
    )


def _serve() -> None:
    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OverflowError):  # macOS refuses the limit
            resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    kind, parser, content = pickle.load(sys.stdin.buffer)
    try:
        with parsing(kind):
            try:
                answer = pickle.dumps(parser(content))
            except MemoryError as error:
                raise _too_large(kind, f"{MAX_MEMORY_BYTES >> 30} GB") from error
    except EdgenirError as error:
        answer = pickle.dumps(error)
    sys.stdout.buffer.write(answer)


if __name__ == "__main__":
    _serve()
