"""One record, and its form as a row of the table."""

import hashlib
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import orjson

from edgenir_devices.spectra import Reason, Spectra

KINDS = SCAN, CHECK, NOISE, LABORATORY = ("scan", "check", "noise", "laboratory")

_FLOATS = "<f8"


class Record(NamedTuple):
    """`results` holds each `Result.to_dict()` whole. There may be none, or no spectrum."""

    kind: str = SCAN
    sample: str = ""
    operator: str = ""
    note: str = ""
    instrument: str = ""
    simulated: bool = False
    model: str = ""
    model_checksum: str = ""
    outcome: str = ""
    results: tuple[dict[str, Any], ...] = ()
    details: Mapping[str, Any] = {}
    #: Each repeat as the instrument gave it, with its faults and cautions.
    scans: Spectra | None = None
    #: The number of the record that a laboratory entry belongs to.
    about: int | None = None
    # The store fills in the rest.
    number: int = 0
    id: str = ""
    time: str = ""
    hash: str = ""
    laboratory: Mapping[str, str] = {}

    @property
    def local_time(self) -> datetime:
        return datetime.fromisoformat(self.time).astimezone()

    def typical_scan(self) -> Spectra | None:
        """For a picture: the average of the scans that their instrument found no fault with."""
        if not self.scans:
            return None
        sound = [row for row in range(len(self.scans)) if row not in self.scans.faults] or [0]
        with np.errstate(all="ignore"):
            return self.scans[sound[0]].replace(values=self.scans.values[sound].mean(axis=0))

    def to_dict(self, spectra: bool = True) -> dict[str, Any]:
        """The first result's fields, with the record's own beside them."""
        entries = {"record": self.number, **(self.results[0] if self.results else {})}
        for name in ("id", "time", "kind", "sample", "operator", "note", "instrument"):
            entries[name] = getattr(self, name)
        entries |= {"simulated": self.simulated, "outcome": self.outcome, **self.details}
        if self.about:
            entries["about"] = self.about
        if self.results[1:]:
            entries["other_results"] = self.results[1:]
        if self.laboratory:
            entries["laboratory"] = self.laboratory
        if spectra and (scans := self.scans):
            entries["spectrum"] = {
                "axis_unit": scans.axis_unit,
                "signal": scans.signal,
                "axis": scans.axis,
                "values": scans.values,
            }
        return {**entries, "hash": self.hash}


class Axis(NamedTuple):
    """Kept once, for all the records that share it."""

    unit: str
    signal: str
    points: bytes

    @classmethod
    def of(cls, scans: Spectra) -> "Axis":
        return cls(scans.axis_unit, scans.signal, scans.axis.astype(_FLOATS).tobytes())


class Row(NamedTuple):
    """The cells that a record's hash covers, in their order. Fixed for all time."""

    number: int
    id: str
    time: str
    kind: str
    about: int | None
    sample: str
    operator: str
    note: str
    instrument: str
    simulated: int
    model: str
    model_checksum: str
    outcome: str
    results: str
    details: str
    axis: str | None
    spectra: bytes | None


COLUMNS = ", ".join(Row._fields)
_PLAIN = [name for name in Row._fields if name in Record._fields]


def digest(cells: Iterable[object]) -> str:
    """SHA-256 over each cell's type, length and content, so that no two rows share their bytes."""
    hasher = hashlib.sha256()
    for cell in cells:
        content = cell if isinstance(cell, bytes) else str(cell).encode()
        hasher.update(f"{type(cell).__name__} {len(content)} ".encode() + content)
    return hasher.hexdigest()


def timestamp(moment: datetime) -> str:
    """In UTC, and sorts as text."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def to_json(value: object) -> bytes:
    """A number that is not finite becomes null."""
    options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
    return orjson.dumps(value, _plain, options)


def to_row(record: Record) -> Row:
    cells = {name: getattr(record, name) for name in _PLAIN}
    cells["axis"] = cells["spectra"] = None
    details = dict(record.details)
    if scans := record.scans:
        cells["axis"] = digest(Axis.of(scans))
        cells["spectra"] = scans.values.astype(_FLOATS).tobytes()
        details["faults"] = [[row, *reason] for row, reason in scans.faults.items()]
        details["cautions"] = scans.cautions
    cells["simulated"] = int(record.simulated)
    cells["results"], cells["details"] = to_json(record.results).decode(), to_json(details).decode()
    return Row(**cells)


def from_row(row: Row, axis: Axis | None) -> Record:
    cells = {name: getattr(row, name) for name in _PLAIN}
    datetime.fromisoformat(row.time)  # raises now, and not while the record is being shown
    cells["simulated"] = bool(row.simulated)
    cells["results"] = tuple(orjson.loads(row.results))
    cells["details"] = details = orjson.loads(row.details)
    if axis and row.spectra:
        points = np.frombuffer(axis.points, _FLOATS)
        values = np.frombuffer(row.spectra, _FLOATS).reshape(-1, len(points))
        cells["scans"] = Spectra(
            points,
            values,
            axis.unit,
            axis.signal,
            samples=[row.sample] * len(values),
            instruments=[row.instrument] * len(values),
            faults={at: Reason(code, text) for at, code, text in details.pop("faults")},
            cautions=tuple(Reason(*reason) for reason in details.pop("cautions")),
        )
    return Record(**cells)


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, tuple) else str(value)
