"""The tables. Every release must open every earlier version, so a migration is never edited."""

APPLICATION_ID = 0x454E4952  # "ENIR"


def detail(path: str) -> str:
    """Return the SQL for one of a record's details. An edited cell gives NULL, and no error."""
    return f"(CASE WHEN json_valid(details) THEN json_extract(details, '$.{path}') END)"


# A query uses an index on one of these only if it has the same expression.
DEVICE = detail("device")
CLOCK_BEHIND = detail("clock_behind")
#: Whose check history a record belongs to.
INSTRUMENT_KEY = f"coalesce(nullif(instrument, ''), {DEVICE}, '')"

# Entry n takes a file from version n to n + 1. To change the schema, add an entry. It may add
# columns, tables and indexes, but must leave the cells that are in `record.Row` as they are.
MIGRATIONS: list[tuple[str, ...]] = [
    (
        f"PRAGMA application_id = {APPLICATION_ID}",
        # AUTOINCREMENT remembers the highest number, so that a removed last record leaves a gap.
        """CREATE TABLE records (
            number INTEGER PRIMARY KEY AUTOINCREMENT,
            id TEXT NOT NULL,
            time TEXT NOT NULL,
            kind TEXT NOT NULL,
            about INTEGER,
            sample TEXT NOT NULL COLLATE NOCASE,
            operator TEXT NOT NULL COLLATE NOCASE,
            note TEXT NOT NULL,
            instrument TEXT NOT NULL,
            simulated INTEGER NOT NULL,
            model TEXT NOT NULL,
            model_checksum TEXT NOT NULL,
            outcome TEXT NOT NULL,
            results TEXT NOT NULL,
            details TEXT NOT NULL,
            axis TEXT,
            spectra BLOB,
            hash TEXT NOT NULL
        )""",
        "CREATE INDEX by_time ON records (time)",
        "CREATE INDEX by_sample ON records (sample)",
        "CREATE INDEX by_kind ON records (kind)",
        "CREATE INDEX by_subject ON records (about) WHERE about IS NOT NULL",
        """CREATE TABLE axes (
            digest TEXT PRIMARY KEY,
            unit TEXT NOT NULL,
            signal TEXT NOT NULL,
            points BLOB NOT NULL
        )""",
        "CREATE TABLE deliveries (destination TEXT PRIMARY KEY, number INTEGER NOT NULL)",
    ),
    (
        f"CREATE INDEX by_instrument ON records (kind, {INSTRUMENT_KEY}, simulated) "
        "WHERE kind != 'scan'",
        f"CREATE INDEX by_device ON records ({DEVICE}) "
        f"WHERE {DEVICE} IS NOT NULL AND instrument != ''",
        f"CREATE INDEX by_clock ON records ({CLOCK_BEHIND}) WHERE {CLOCK_BEHIND} IS NOT NULL",
        "CREATE INDEX by_model ON records "
        f"(kind, model_checksum, {INSTRUMENT_KEY}, simulated, about)",
    ),
]
