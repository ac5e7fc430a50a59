"""One record, and its form as a row of the table."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
import orjson

from edgenir.inference.decision import Outcome, outcome_of, worst_outcome
from edgenir_devices.spectra import Reason, Spectra


class Kind(StrEnum):
    """What a record is of."""

    SCAN = "scan"
    CHECK = "check"
    NOISE = "noise"
    RESTORE = "restore"  # the file was replaced by an older copy
    LABORATORY = "laboratory"  # reference values for an earlier record
    INCIDENT = "incident"  # what went wrong after an earlier record was stored
    AUDIT = "audit"  # what a person did, such as a sign-in or an import


SCAN, CHECK, NOISE, LABORATORY = Kind.SCAN, Kind.CHECK, Kind.NOISE, Kind.LABORATORY
#: Entries of these kinds appear within the record that they are `about`.
ATTACHED_KINDS = (Kind.LABORATORY, Kind.INCIDENT)
#: Lists and exports leave these out, unless the kind is asked for.
UNLISTED_KINDS = (*ATTACHED_KINDS, Kind.AUDIT)

_FLOATS = "<f8"


class Shown(NamedTuple):
    """A value as it was displayed, and the limit that was in force."""

    text: str
    decimals: int = 0
    limit: Mapping[str, Any] | None = None


class Record(NamedTuple):
    """A scan, a check or another entry of the chain.

    `results` holds each `Result.to_dict()` whole. There may be none, or no spectrum. `details` is
    the stored JSON of everything else: read it through the properties here, or through the typed
    view of its kind, such as `CheckDetails` or `FruitDetails`.
    """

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
    #: The number of the record that an attached entry belongs to.
    about: int | None = None
    # The store fills in the rest.
    number: int = 0
    id: str = ""
    time: str = ""
    hash: str = ""
    laboratory: Mapping[str, str] = {}
    incidents: tuple[Reason, ...] = ()

    @property
    def local_time(self) -> datetime:
        return datetime.fromisoformat(self.time).astimezone()

    @property
    def device(self) -> str:
        """The folder or program that the scan came from, if its driver names no instrument."""
        return str(self.details.get("device", ""))

    @property
    def predictions(self) -> dict[str, dict[str, Any]]:
        """Each target's prediction, from all the results."""
        found: dict[str, dict[str, Any]] = {}
        for result in reversed(self.results):
            found = found | result.get("predictions", {})
        return found

    @property
    def shown(self) -> dict[str, Shown]:
        """Each target's value as it was displayed."""
        return {name: Shown(**each) for name, each in self.details.get("shown", {}).items()}

    @property
    def reasons(self) -> list[Reason]:
        """Everything that explains the outcome."""
        parts = [self.details["check"]] if "check" in self.details else self.results
        found = [Reason(**each) for part in parts or [self.details] for each in _reasons(part)]
        return [*found, *self.incidents]

    @property
    def clock_behind(self) -> str | None:
        """The later time that an earlier record has, if the clock had gone back."""
        return self.details.get("clock_behind")

    @property
    def warnings(self) -> list[Reason]:
        """Doubts about the record itself, which do not change its outcome."""
        if not self.clock_behind:
            return []
        earlier = datetime.fromisoformat(self.clock_behind).astimezone()
        text = (
            f"The clock has gone back: it says {self.local_time:%Y-%m-%d %H:%M}, and an earlier "
            f"record has {earlier:%Y-%m-%d %H:%M}. Check the computer's date and time."
        )
        return [Reason("clock-behind", text)]

    def with_details(self, **details: object) -> "Record":
        return self._replace(details={**self.details, **details})

    def typical_scan(self) -> Spectra | None:
        """Return the average of the scans that their instrument found no fault with."""
        if not self.scans:
            return None
        sound = [row for row in range(len(self.scans)) if row not in self.scans.faults] or [0]
        with np.errstate(all="ignore"):
            return self.scans[sound[0]].replace(values=self.scans.values[sound].mean(axis=0))

    def to_dict(self, spectra: bool = True) -> dict[str, Any]:
        """Return the first result's fields, with the record's own beside them."""
        entries = {"record": self.number, **(self.results[0] if self.results else {})}
        for name in ("id", "time", "kind", "sample", "operator", "note", "instrument"):
            entries[name] = getattr(self, name)
        entries |= {"simulated": self.simulated, "outcome": self.outcome, **self.details}
        entries["product"] = self.model
        entries["all_reasons"] = [reason._asdict() for reason in self.reasons]
        entries["warnings"] = [reason._asdict() for reason in self.warnings]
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


def final_outcome(
    stored: str, results: Sequence[Mapping[str, Any]], lane: str | None, has_incident: bool
) -> str:
    """Return a scan's outcome, given all that is now known of it.

    An incident is stored after its record. The first release also stored `ok` in spite of
    reasons, and `pass` for a fruit that it sent to the reject lane.
    """
    if stored not in (Outcome.OK, Outcome.PASS):
        return stored
    outcomes = [stored]
    outcomes += [
        outcome_of(each["status"], each["verdict"], True) for each in results if _reasons(each)
    ]
    if has_incident or lane == "reject":
        outcomes.append(Outcome.INCONCLUSIVE)
    return worst_outcome(outcomes)


def _reasons(part: Mapping[str, Any]) -> Any:
    return part.get("reasons", ())


class Axis(NamedTuple):
    """A spectral axis, stored once for all the records that share it."""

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
    """Return the SHA-256 of the cells, with each one's type and length to keep them apart."""
    hasher = hashlib.sha256()
    for cell in cells:
        content = cell if isinstance(cell, bytes) else str(cell).encode()
        hasher.update(f"{type(cell).__name__} {len(content)} ".encode() + content)
    return hasher.hexdigest()


def timestamp(moment: datetime) -> str:
    """Format a time in UTC, so that it sorts as text."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def to_json(value: object) -> bytes:
    """Serialise a value. A number that is not finite becomes null."""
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
    cells["kind"], cells["outcome"] = str(record.kind), str(record.outcome)  # hashed with the type
    cells["results"], cells["details"] = to_json(record.results).decode(), to_json(details).decode()
    return Row(**cells)


def from_row(row: Row, axis: Axis | None, incidents: tuple[Reason, ...] = ()) -> Record:
    cells = {name: getattr(row, name) for name in _PLAIN}
    datetime.fromisoformat(row.time)  # raises now, and not while the record is being shown
    cells["simulated"] = bool(row.simulated)
    cells["results"] = tuple(orjson.loads(row.results))
    cells["details"] = details = orjson.loads(row.details)
    if row.kind == SCAN:
        lane = details.get("lane")
        cells["outcome"] = final_outcome(row.outcome, cells["results"], lane, bool(incidents))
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
    return Record(**cells, incidents=incidents)


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, tuple) else str(value)
