"""The connection to the SQLite file: durability, migration, and errors in a user's words."""

import os
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from threading import RLock
from typing import Any

import orjson

from edgenir.records.record import final_outcome
from edgenir.records.schema import APPLICATION_ID, MIGRATIONS
from edgenir_devices.errors import EdgenirError

_LOCK_TIMEOUT_S = 30
_ADVICE = {
    sqlite3.SQLITE_FULL: "The disk is full. Free some space, then try again.",
    sqlite3.SQLITE_IOERR: "The disk is full or failing. Free some space, or replace it.",
    sqlite3.SQLITE_BUSY: "Another program is holding them. Close it, then try again.",
    sqlite3.SQLITE_READONLY: "Run edgenir as their owner, or set EDGENIR_HOME to another folder.",
    sqlite3.SQLITE_CANTOPEN: "Check that the disk has space and that you may write in the folder.",
}
_PAGE_BYTES = 4096
_MAX_BYTES_CHECKED = 8 * 2**20  # before the first write; more would slow a scan


class RecordsError(EdgenirError):
    """The records cannot be read or written."""


class DamagedRecordsError(RecordsError):
    """The file itself is damaged."""

    def __init__(self, path: Path, finding: object) -> None:
        super().__init__(
            f"The records file {path} is damaged ({finding}), and takes no new record. "
            "`edgenir records restore` keeps its sound records, and `edgenir records restore "
            "BACKUP` goes back to a backup. Either keeps the damaged file beside the new one."
        )


class Database:
    """The connection, opened on first use. Calls from several threads run one at a time.

    An older file is upgraded by the first write, so reading a backup never changes it.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._log_path = path, sidecars(path)[0]
        self._connection: sqlite3.Connection | None = None
        self._lock = RLock()
        self._ready_to_write = self._cut_short = False
        #: Called when the outermost transaction is on the disk.
        self.on_commit: Callable[[], None] = lambda: None

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection, self._ready_to_write = None, False

    def is_damaged(self) -> bool:
        """Read the whole file, and say whether its structure is broken."""
        try:
            return self.rows("PRAGMA quick_check(1)") != [("ok",)] or self._cut_short
        except DamagedRecordsError:
            return True

    def require_whole(self) -> None:
        """Raise if the file has lost its end. SQLite would read zeros there, and write on."""
        with self.connection():
            if self._cut_short:
                raise DamagedRecordsError(self.path, "its end has been cut off")

    def rows(self, query: str, *parameters: object) -> list[Any]:
        with self._lock:
            try:
                return self._connected().execute(query, parameters).fetchall()
            except sqlite3.Error as error:
                raise self._explained(error) from error

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._connected()
            except sqlite3.Error as error:
                raise self._explained(error) from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Write as one step, which is on the disk when the outermost block ends."""
        with self.connection() as connection:
            if connection.in_transaction:
                yield
                return
            if not self._ready_to_write:
                self.require_whole()
                if _size(self.path) <= _MAX_BYTES_CHECKED and self.is_damaged():
                    raise DamagedRecordsError(self.path, "a part of it cannot be read")
                for path in (self.path, *sidecars(self.path)):
                    make_private(path)
            with _sole_writer(self.path, self._log_path):
                if not self._ready_to_write:
                    _migrate(connection, self.path)
                    self._ready_to_write = True
                with connection:
                    connection.execute("BEGIN IMMEDIATE")
                    yield
                self.on_commit()

    def _connected(self) -> sqlite3.Connection:
        if not self._connection:
            self._cut_short = _is_cut_short(self.path)
            self._connection = _open(self.path)
        return self._connection

    def _explained(self, error: sqlite3.Error) -> RecordsError:
        if advice := _ADVICE.get(_primary_code(error)):
            return RecordsError(f"Cannot use the records in {self.path} ({error}). {advice}")
        return DamagedRecordsError(self.path, error)


def sidecars(path: Path) -> tuple[Path, Path]:
    """Return the paths of SQLite's write-ahead log and its index."""
    return Path(f"{path}-wal"), Path(f"{path}-shm")


def make_private(path: Path) -> None:
    """Let only the owner read a file. A memory stick may have no permissions to set."""
    with suppress(OSError):
        path.chmod(0o600)


def in_use(path: Path) -> bool:
    """Say whether any connection has the file open."""
    try:
        uri = f"{path.resolve().as_uri()}?mode=rw"
        with closing(sqlite3.connect(uri, timeout=0, uri=True)) as connection:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
            connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        return _primary_code(error) == sqlite3.SQLITE_BUSY
    return False


@contextmanager
def _sole_writer(path: Path, log_path: Path) -> Iterator[None]:
    """Keep other writers out until the commit's checkpoint is over too.

    SQLite before 3.51.3 can corrupt a file when one connection writes while another checkpoints.
    """
    if sys.platform == "win32":
        yield
        return
    import fcntl

    ends = time.monotonic() + _LOCK_TIMEOUT_S
    with ExitStack() as stack:
        with suppress(FileNotFoundError):  # a new file has no log until its first write
            log = stack.enter_context(log_path.open("rb", buffering=0))
            while True:
                try:
                    fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    if time.monotonic() > ends:
                        advice = _ADVICE[sqlite3.SQLITE_BUSY]
                        raise RecordsError(f"Cannot use the records in {path}. {advice}") from None
                    time.sleep(0.002)
        yield


def _is_cut_short(path: Path) -> bool:
    """Return whether the file ends within a page, with no log that could complete it."""
    return _size(path) % _PAGE_BYTES != 0 and not _size(sidecars(path)[0])


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0


def _open(path: Path) -> sqlite3.Connection:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            path.touch(mode=0o600, exist_ok=False)
    except OSError as error:
        raise RecordsError(f"Cannot keep records in {path.parent}: {error.strerror}.") from error
    # A backup on a read-only disk cannot be given the log that SQLite needs even to read it.
    is_sealed = not os.access(path.parent, os.W_OK) and not sidecars(path)[0].exists()
    name = f"{path.resolve().as_uri()}?immutable=1" if is_sealed else path
    connection = sqlite3.connect(
        name, timeout=_LOCK_TIMEOUT_S, isolation_level=None, check_same_thread=False, uri=is_sealed
    )
    try:
        connection.create_function("casefold", 1, _casefold, deterministic=True)
        connection.create_function("final_outcome", 4, _final_outcome, deterministic=True)
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA fullfsync = ON")
        if not _version(connection, path):
            _migrate(connection, path)
        _use_write_ahead_log(connection)
    except BaseException:
        connection.close()
        raise
    return connection


def _casefold(cell: object) -> str:
    return str(cell).casefold()


def _final_outcome(stored: str, results: str, lane: str | None, has_incident: bool) -> str:
    try:
        return str(final_outcome(stored, orjson.loads(results), lane, has_incident))
    except (AttributeError, LookupError, TypeError, ValueError):  # reading the record reports it
        return stored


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
    if _version(connection, path) == len(MIGRATIONS):
        return
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        # Asked again, because another process may have got here first.
        for migration in MIGRATIONS[_version(connection, path) :]:
            for statement in migration:
                connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """Switch to the write-ahead log. SQLite does not wait for a lock here, so retry."""
    ends = time.monotonic() + _LOCK_TIMEOUT_S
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
