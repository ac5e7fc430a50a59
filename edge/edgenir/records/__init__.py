"""The record of every scan and check: one SQLite file, to which entries are only ever added."""

from edgenir.records.database import RecordsError
from edgenir.records.record import CHECK, LABORATORY, NOISE, SCAN, Kind, Record
from edgenir.records.selection import Selection
from edgenir.records.store import Records

__all__ = [
    "CHECK",
    "LABORATORY",
    "NOISE",
    "SCAN",
    "Kind",
    "Record",
    "Records",
    "RecordsError",
    "Selection",
]
