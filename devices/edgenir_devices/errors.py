"""A broken setup is one of these exceptions; a bad sample is a result, never an exception."""

from collections.abc import Iterator
from contextlib import contextmanager


class EdgenirError(Exception):
    """Its message is written for the user: what was wrong, and what to do next."""


class InputError(EdgenirError, ValueError):
    """A file, table or setting that cannot be used as given."""


class ModelError(EdgenirError, ValueError):
    """A model that cannot be built or trusted."""


class DeviceError(EdgenirError, OSError):
    """An instrument that cannot be reached or did not deliver. `code` is a stable name."""

    def __init__(self, code: str, text: str) -> None:
        super().__init__(text)
        self.code = code


class MissingExtraError(EdgenirError, ImportError):
    """An optional part of edgenir that is not installed."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import into one line with the command that cures it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'{purpose} needs {error.name}. In edgenir\'s folder, run: pip install ".[{extra}]"'
        ) from error
