"""Whether a model still suits an instrument, at a cost that does not grow with the records."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from edgenir.quality import performance
from edgenir.quality.history import CheckHistory, InstrumentId
from edgenir.quality.hub_alarms import HubAlarm, hub_alarms
from edgenir.quality.performance import Agreement, Drift
from edgenir.records import SCAN, Record, Records, RecordsError
from edgenir.records.record import LABORATORY
from edgenir.records.schema import INSTRUMENT_KEY
from edgenir_devices.spectra import Reason

LABORATORY_DISAGREES, SCANS_MOVED = "laboratory-disagrees", "scans-moved"
ALARM_WITHDRAWN = "alarm-withdrawn"
MAX_ANALYSED = 200  # the latest scans with a laboratory value that are read
MAX_RECENT = 4 * performance.DRIFT_SAMPLES  # leaves room for bad scans and repeats
MAX_IN_USE = 2000  # a model is in use if it gave one of the latest so many scans

_OF_MODEL = f"kind = ? AND model_checksum = ? AND {INSTRUMENT_KEY} = ? AND simulated = ?"
_SCANS = f"SELECT number FROM records WHERE {_OF_MODEL} AND about IS NULL"
_LATEST_SCANS = (
    f"SELECT number, id FROM records WHERE {_OF_MODEL} AND about IS NULL "
    "ORDER BY number DESC LIMIT ?"
)
_ANALYSED = f"SELECT DISTINCT about FROM records WHERE {_OF_MODEL} ORDER BY about DESC LIMIT ?"
# The first release's laboratory entries do not name the model or the instrument of their scan.
_ANALYSED_UNNAMED = (
    f"SELECT DISTINCT about FROM records AS entry WHERE {_OF_MODEL} "
    f"AND about >= ({_SCANS} ORDER BY number LIMIT 1) "
    f"AND EXISTS ({_SCANS} AND number = entry.about) ORDER BY about DESC LIMIT ?"
)


class ModelStatus(NamedTuple):
    """How one model file is doing on one instrument."""

    model: str
    checksum: str
    instrument: InstrumentId
    agreements: tuple[Agreement, ...]
    drift: Drift
    #: Why verdicts are withheld.
    cautions: tuple[Reason, ...]

    @property
    def title(self) -> str:
        name, source, simulated = self.instrument
        instrument = "the simulated instrument" if simulated else name or source
        return f"{self.model} ({self.checksum[:8]})" + (f" on {instrument}" if instrument else "")

    @property
    def notes(self) -> tuple[Reason, ...]:
        """What should be seen to, and withholds nothing."""
        if not self.drift.moved:
            return ()
        text = (
            f"The scans have moved: {self.drift.unusual} of the last {self.drift.samples} samples "
            "were unlike the calibration's. Take a new reference and run `edgenir check`. If that "
            "passes, send a few samples to the laboratory (`edgenir select` picks them), attach "
            "the values, and run `edgenir update`."
        )
        return (Reason(SCANS_MOVED, text),)

    def facts(self) -> Iterator[tuple[str, str]]:
        """Yield the figures in words, each with its name."""
        for target, samples, missed, bias, _ in self.agreements:
            text = f"the interval held for {samples - missed} of {samples} laboratory values"
            yield target, text if bias is None else f"{text}, with a bias of {bias:+.2g}"
        if not self.agreements:
            yield "laboratory", "no value attached here to compare with"
        yield "unusual", f"{self.drift.unusual} of the last {self.drift.samples} samples"

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "model_checksum": self.checksum,
            "instrument": self.instrument.name or self.instrument.source,
            "simulated": self.instrument.simulated,
            "laboratory": [each._asdict() for each in self.agreements],
            "drift": {**self.drift._asdict(), "moved": self.drift.moved},
            "cautions": [reason._asdict() for reason in self.cautions],
            "notes": [reason._asdict() for reason in self.notes],
        }


def model_status(
    records: Records, instrument: InstrumentId, name: str, checksum: str
) -> ModelStatus:
    """Judge a model file by its own records from one instrument."""
    latest: list[tuple[int, str]] = []
    for key in CheckHistory(records, instrument).keys:
        scans = SCAN, checksum, key, instrument.simulated
        if latest := records.database.rows(_LATEST_SCANS, *scans, MAX_RECENT):
            break
    drift = performance.drift(filter(None, (_drift_point(records, *each) for each in latest)))
    found = laboratory_agreements(records, instrument, checksum)
    cautions = laboratory_cautions(records, instrument, checksum)
    return ModelStatus(name, checksum, instrument, found, drift, cautions)


def models_in_use(records: Records) -> list[ModelStatus]:
    """Judge the model that last answered for each product, on each instrument."""
    query = (
        "SELECT max(number) FROM (SELECT number, model, simulated, "
        f"{INSTRUMENT_KEY} AS key FROM records WHERE kind = ? AND axis IS NOT NULL "
        "ORDER BY number DESC LIMIT ?) GROUP BY model, key, simulated"
    )
    numbers = (number for (number,) in records.database.rows(query, SCAN, MAX_IN_USE))
    return [
        model_status(records, InstrumentId.of_record(last), last.model, last.model_checksum)
        for last in _readable(records, numbers)
    ]


def laboratory_agreements(
    records: Records, instrument: InstrumentId, checksum: str
) -> tuple[Agreement, ...]:
    """Compare a model's answers with the laboratory. It is worked out once for each new value."""
    (last_entry,) = records.last_ids(LABORATORY)
    if not last_entry:
        return ()
    keys = tuple(CheckHistory(records, instrument).keys)
    return _agreements(records, checksum, keys, instrument.simulated, last_entry)


def laboratory_cautions(
    records: Records, instrument: InstrumentId, checksum: str
) -> tuple[Reason, ...]:
    """Return a reason to withhold verdicts for each target whose intervals no longer hold."""
    found = {
        target: Reason(
            LABORATORY_DISAGREES,
            f"The laboratory's {target} was outside the model's interval for {alarm[0]} of the "
            f"last {alarm[1]} samples, so there is no verdict. If the values are typed correctly, "
            "run `edgenir update` on `edgenir records export`, and use the new model.",
        )
        for target, *_, alarm in laboratory_agreements(records, instrument, checksum)
        if alarm
    }
    for each, withdrawn in hub_alarms().items():
        is_of_model = (each.model_checksum, each.simulated) == (checksum, instrument.simulated)
        if is_of_model and each.instrument in CheckHistory(records, instrument).keys:
            found.setdefault(each.target, _hub_caution(each.target, withdrawn))
    return tuple(found.values())


def is_raised_here(records: Records, alarm: HubAlarm) -> bool:
    """Say whether the values attached at this station are enough to raise a hub's alarm."""
    instrument = InstrumentId(alarm.instrument, simulated=alarm.simulated)
    found = laboratory_agreements(records, instrument, alarm.model_checksum)
    return any(each.alarm for each in found if each.target == alarm.target)


def _hub_caution(target: str, withdrawn: bool) -> Reason:
    if withdrawn:
        text = (
            f"The hub has withdrawn its alarm about the laboratory's {target}. There is no verdict "
            "until a supervisor lifts it, in the kiosk's Settings or with `edgenir records lift`."
        )
        return Reason(ALARM_WITHDRAWN, text)
    text = (
        f"At the hub, the laboratory's {target} was too often outside the model's interval, so "
        "there is no verdict. Correct any mistyped value there, or update the model."
    )
    return Reason(LABORATORY_DISAGREES, text)


@lru_cache(maxsize=64)
def _agreements(
    records: Records, checksum: str, keys: tuple[str, ...], simulated: bool, last_entry: object
) -> tuple[Agreement, ...]:
    """Compare with the laboratory. `last_entry` is only a cache key."""
    rows = records.database.rows
    for key in keys:
        scans, unnamed = (SCAN, checksum, key, simulated), (LABORATORY, "", "", simulated)
        found = rows(_ANALYSED, LABORATORY, checksum, key, simulated, MAX_ANALYSED)
        found += rows(_ANALYSED_UNNAMED, *unnamed, *scans, *scans, MAX_ANALYSED)
        if numbers := sorted({number for (number,) in found}, reverse=True)[:MAX_ANALYSED]:
            return tuple(performance.agreements(_readable(records, numbers)))
    return ()


@lru_cache(maxsize=4 * MAX_RECENT)
def _drift_point(records: Records, number: int, record_id: str) -> performance.DriftPoint | None:
    """Read a scan once for all of the kiosk's requests. `record_id` is only a cache key."""
    return next(map(performance.drift_point, _readable(records, [number])), None)


def _readable(records: Records, numbers: Iterable[int]) -> Iterator[Record]:
    """Yield the records. A damaged one must not stop scanning; `records verify` names it."""
    for number in numbers:
        with suppress(RecordsError):
            if record := records.find(number):
                yield record
