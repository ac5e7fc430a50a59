"""The connection to the SQLite file: durability, migration, and errors in a user's words."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import RLock
from typing import Any

from edgenir.records.schema import APPLICATION_ID, MIGRATIONS
from edgenir_devices.errors import EdgenirError

_PATIENCE_S = 30
_ADVICE = {
    sqlite3.SQLITE_FULL: "The disk is full. Free some space, then try again.",
    sqlite3.SQLITE_IOERR: "The disk is full or failing. Free some space, or replace it.",
    sqlite3.SQLITE_BUSY: "Another program is holding them. Close it, then try again.",
    sqlite3.SQLITE_READONLY: "Run edgenir as their owner, or set EDGENIR_HOME to another folder.",
    sqlite3.SQLITE_CANTOPEN: "Check that the disk has space and that you may write in the folder.",
}
_DAMAGED = "The file is damaged. Move it aside and keep it, then restore a backup or start anew."


class RecordsError(EdgenirError):
    """The records cannot be read or written."""


class Database:
    """Opened on first use. Calls from several threads run one at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._connection: sqlite3.Connection | None = None
        self._lock = RLock()

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    def rows(self, query: str, *parameters: object) -> list[Any]:
        with self.connection() as connection:
            return connection.execute(query, parameters).fetchall()

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                self._connection = self._connection or _open(self.path)
                yield self._connection
            except sqlite3.Error as error:
                advice = _ADVICE.get(_primary_code(error), _DAMAGED)
                raise RecordsError(
                    f"Cannot use the records in {self.path} ({error}). {advice}"
                ) from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Other writers wait. When the outermost block ends, its changes are on the disk."""
        with self.connection() as connection:
            if connection.in_transaction:
                yield
                return
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                yield


def _open(path: Path) -> sqlite3.Connection:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RecordsError(f"Cannot keep records in {path.parent}: {error.strerror}.") from error
    connection = sqlite3.connect(
        path, timeout=_PATIENCE_S, isolation_level=None, check_same_thread=False
    )
    try:
        connection.create_function("casefold", 1, _casefold, deterministic=True)
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA fullfsync = ON")
        if _version(connection, path) < len(MIGRATIONS):
            _migrate(connection, path)
        _use_write_ahead_log(connection)
    except BaseException:
        connection.close()
        raise
    return connection


def _casefold(cell: object) -> str:
    return str(cell).casefold()


def _version(connection: sqlite3.Connection, path: Path) -> int:
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and application != APPLICATION_ID:
        raise RecordsError(f"{path} is another program's database, and holds no edgenir records.")
    if version > len(MIGRATIONS):
        raise RecordsError(
            f"The records in {path} have version {version}, and this edgenir reads up to "
            f"{len(MIGRATIONS)}. Update edgenir."
        )
    return int(version)


def _migrate(connection: sqlite3.Connection, path: Path) -> None:
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        # Asked again, because another process may have got here first.
        for migration in MIGRATIONS[_version(connection, path) :]:
            for statement in migration:
                connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """For this one change, SQLite does not wait its turn by itself."""
    ends = time.monotonic() + _PATIENCE_S
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if _primary_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > ends:
                raise
            time.sleep(0.01)


def _primary_code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
