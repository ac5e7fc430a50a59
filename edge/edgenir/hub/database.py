"""The connection to the hub's database, which is SQLite or PostgreSQL."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from threading import Lock
from typing import Any, Self

import sqlalchemy as sql
from sqlalchemy.dialects import postgresql, sqlite

from edgenir.fleet.broker import is_loopback
from edgenir.hub import schema
from edgenir.records.database import make_private
from edgenir.records.record import timestamp
from edgenir_devices.errors import EdgenirError, InputError
from edgenir_devices.storage import home_folder

_TIMEOUT_S = 30
_WRITE_LOCK = 0x454E4952  # "ENIR"


class DatabaseError(EdgenirError):
    """The hub's database cannot be reached, or cannot be written."""


class Database:
    """The database at `url`, or else `hub.sqlite` in the data folder. Threads may share it."""

    def __init__(self, url: str | None = None) -> None:
        self._url = _parse(url) if url else _parse(f"sqlite:///{_default_path()}")
        self._is_sqlite = self._url.get_backend_name() == "sqlite"
        self._writer = Lock()
        if self._is_sqlite:
            self._engine = sql.create_engine(self._url, connect_args={"timeout": _TIMEOUT_S})
            sql.event.listen(self._engine, "connect", self._configure_sqlite)
        else:
            options = {"connect_timeout": 5, "tcp_user_timeout": 1000 * _TIMEOUT_S}
            self._engine = sql.create_engine(self._url, pool_pre_ping=True, connect_args=options)
        with self.write() as connection:
            schema.create(connection)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._engine.dispose()

    def rows(self, query: sql.Executable) -> list[Any]:
        with self._errors(), self._engine.connect() as connection:
            return list(connection.execute(query))

    @contextmanager
    def write(self) -> Iterator[sql.Connection]:
        """Write as one step, which is on the disk when the block ends. Writers take turns."""
        with self._writer, self._errors(), self._engine.begin() as connection:
            if self._is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_WRITE_LOCK)))
            yield connection

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sql.exc.DataError, sql.exc.IntegrityError) as error:
            raise InputError(f"The hub's database refuses a value: {_cause(error)}.") from error
        except (sql.exc.DBAPIError, sql.exc.TimeoutError) as error:
            name = self._url.set(drivername=self._url.get_backend_name(), query={})
            raise DatabaseError(f"Cannot use the database {name}: {_cause(error)}.") from error

    def _configure_sqlite(self, connection: Any, _: object) -> None:
        make_private(Path(self._url.database or ""))
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")


def upsert(connection: sql.Connection, table: sql.Table) -> postgresql.Insert | sqlite.Insert:
    """Return an INSERT that can be told what to do on a conflict."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def storable(text: str) -> str:
    """Return text without the NULs and lone surrogates that a database refuses."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


def now() -> str:
    return timestamp(datetime.now(UTC))


def with_tls(url: sql.URL) -> sql.URL:
    """Require verified TLS of a PostgreSQL on another machine, unless an `sslmode` is given.

    PostgreSQL's own default would send the password and the records in the clear if it had to.
    """
    given = {name.upper(): ",".join(values) for name, values in url.normalized_query.items()}
    given |= {"HOST": url.host} if url.host and "HOST" not in given else {}
    host, address, mode = (
        given.get(name) or os.environ.get(f"PG{name}", "")
        for name in ("HOST", "HOSTADDR", "SSLMODE")
    )
    hosts = [each for each in f"{host},{address}".split(",") if each and not each.startswith("/")]
    is_local = all(map(is_loopback, hosts))
    return url if mode or is_local else url.update_query_dict({"sslmode": "verify-full"})


def _default_path() -> Path:
    home_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    return home_folder() / "hub.sqlite"


def _parse(text: str) -> sql.URL:
    scheme, _, rest = text.partition("://")
    if scheme == "sqlite" and rest[1:] not in ("", ":memory:") and rest.startswith("/"):
        return sql.URL.create("sqlite", database=rest[1:])
    try:
        if scheme in ("postgres", "postgresql", "postgresql+psycopg"):
            return with_tls(sql.make_url(f"postgresql+psycopg://{rest}"))
    except (sql.exc.ArgumentError, ValueError):
        pass
    raise InputError(
        "A database is written postgresql://USER@HOST:PORT/NAME, with its password in PGPASSWORD, "
        "or sqlite:///FILE."
    )


def _cause(error: Exception) -> str:
    return str(getattr(error, "orig", error)).partition("\n")[0].rstrip(".")
