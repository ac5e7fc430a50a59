"""The hub's tables. Times are text in UTC, as in a station's records."""

import sqlalchemy as sql
from sqlalchemy import JSON, BigInteger, Boolean, Column, Float, Index, Integer, LargeBinary, Table

from edgenir_devices.errors import InputError

VERSION = 1

_tables = sql.MetaData()
# Compared by bytes on both databases, which also keeps the indexes quick.
_TEXT = sql.Text().with_variant(sql.Text(collation="C"), "postgresql")
_JSON = JSON(none_as_null=True)


def _texts(*names: str) -> list[Column[str]]:
    return [Column(name, _TEXT, nullable=False, server_default="") for name in names]


def _counts(*names: str) -> list[Column[int]]:
    return [Column(name, BigInteger, nullable=False, server_default="0") for name in names]


def _key(name: str) -> Column[str]:
    return Column(name, _TEXT, primary_key=True)


def _chain() -> Column[int]:
    return Column("chain", Integer, primary_key=True)


def _id() -> Column[int]:
    return Column("id", Integer, primary_key=True)


version = Table("hub_version", _tables, Column("version", Integer, nullable=False))

#: One chain of records. `station` is the name that its sender uses. `label` is the name shown,
#: which differs for the second and later chains that come under one name.
chains = Table(
    "chains",
    _tables,
    _id(),
    Column("label", _TEXT, nullable=False, unique=True),
    *_texts("station", "name", "place", "first_contact", "last_contact", "last_record", "head"),
    Column("first_hash", _TEXT, index=True),
    *_counts("last_number", "records", "scans"),
    Column("status", _JSON),
    sql.UniqueConstraint("station", "name"),
)

#: `cells` and `spectra` are exactly what the hash covers. The other columns are for searching.
#: A record is not `listed` if it cannot be read, or if the chain `copy_of` had it first.
records = Table(
    "records",
    _tables,
    _chain(),
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    *_texts("time", "kind", "outcome", "model", "model_checksum", "instrument", "sample_key"),
    *_texts("words", "axis", "hash"),
    Column("simulated", Boolean, nullable=False),
    Column("listed", Boolean, nullable=False),
    Column("copy_of", Integer),
    Column("laboratory", _JSON),
    Column("incidents", _JSON),
    Column("cells", LargeBinary, nullable=False),
    Column("spectra", LargeBinary),
    Index("records_by_time", "time", "chain", "number"),
    Index("records_by_sample", "sample_key"),
)
IS_ANALYSED = records.c.laboratory.is_not(None)
# A literal, since a database uses a partial index only if it can see the condition.
IS_CHECK = records.c.kind == sql.literal_column("'check'")
for _name, _where in {"analysed_records": IS_ANALYSED, "check_records": IS_CHECK}.items():
    Index(_name, records.c.chain, records.c.number, sqlite_where=_where, postgresql_where=_where)

axes = Table(
    "axes", _tables, _key("digest"), *_texts("unit", "signal"), Column("points", LargeBinary)
)

#: The names that head a CSV's columns: `kind` is "target" or "analysis".
headers = Table("headers", _tables, _key("kind"), _key("name"))

#: Running totals of scans, so that the overview reads no record.
totals = Table(
    "totals",
    _tables,
    _chain(),
    _key("day"),
    *_counts("scans", "failed", "refused", "inconclusive"),
    Index("totals_by_day", "day"),
)

#: How each model file agrees with the laboratory on each instrument. Renewed by each new value.
agreements = Table(
    "agreements",
    _tables,
    Column("chain", Integer, nullable=False, index=True),
    *_texts("instrument", "model", "model_checksum", "target", "unit"),
    Column("simulated", Boolean, nullable=False),
    *_counts("samples", "missed"),
    Column("bias", Float(53)),
    Column("alarm", Boolean, nullable=False),
    Column("current", Boolean, nullable=False),
)

#: What is wrong with a chain.
findings = Table(
    "findings",
    _tables,
    _id(),
    Column("chain", Integer, nullable=False, index=True),
    *_texts("time", "kind", "text", "reviewed_by"),
    *_counts("number"),
)

set_aside = Table(
    "set_aside",
    _tables,
    _id(),
    *_texts("time", "topic", "reason", "excerpt"),
    *_counts("size", "repeats"),
)

models = Table(
    "models",
    _tables,
    _key("sha256"),
    *_texts("product", "checksum", "signer", "time", "person"),
    *_counts("serial"),
    Column("stations", _JSON),
    Column("file", LargeBinary, nullable=False),
)

#: Every order given. The last for a station and product stands.
orders = Table(
    "orders",
    _tables,
    _id(),
    *_texts("token", "time", "station", "product", "checksum", "sha256", "replaces", "person"),
    Column("roll_back", Boolean, nullable=False),
    Index("orders_by_station", "station", "product"),
)

#: The hub's own chain.
actions = Table(
    "actions",
    _tables,
    Column("number", Integer, primary_key=True, autoincrement=False),
    *_texts("time", "person", "action", "text", "details", "hash"),
)


def create(connection: sql.Connection) -> None:
    """Make the tables of a new database. Raises InputError if a later release made them."""
    version.create(connection, checkfirst=True)
    found = connection.scalar(sql.select(version))
    if found is None:
        _tables.create_all(connection)
        connection.execute(version.insert().values(version=VERSION))
    elif found > VERSION:
        raise InputError("A later release of edgenir made this database. Upgrade edgenir.")
