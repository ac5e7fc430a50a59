"""From scans to a recorded answer. The command line and the kiosk both go through here."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from edgenir.formatting import wording
from edgenir.inference.result import Result
from edgenir.inference.results import Results
from edgenir.model import Model
from edgenir.quality import check_sample, noise, qc_status
from edgenir.records import CHECK, NOISE, SCAN, Record, Records, Selection
from edgenir_devices.errors import DeviceError, InputError
from edgenir_devices.spectra import Spectra, stack

MAX_REPEATS = 50

_LONGEST = {"sample": 200, "operator": 200, "note": 2000}


class Label(NamedTuple):
    """What the operator says about a scan."""

    sample: str = ""
    operator: str = ""
    note: str = ""

    def checked(self) -> "Label":
        for (name, longest), text in zip(_LONGEST.items(), self, strict=True):
            if len(text) > longest:
                raise InputError(f"The {name} has {len(text)} characters; {longest} are allowed.")
        return Label(*(_storable(text.strip()) for text in self))


class Answer(NamedTuple):
    results: Results
    record: Record


class Station:
    """Nothing is returned until it is on the disk, so no one can show an unrecorded verdict."""

    def __init__(self, records: Records) -> None:
        self.records = records

    def answer(
        self,
        model: Model,
        scans: Sequence[Spectra],
        label: Label,
        amend: Callable[[Record, Results], Record] = lambda record, _: record,
    ) -> Answer:
        """One result for the repeat scans of a sample. Unnamed, it takes its record's number.

        `amend` adds whatever else is known of the sample, before the record is stored.
        """
        record = _record_of(SCAN, scans, label)
        with self.records.database.transaction():
            name = record.sample or _own_name(scans[0]) or str(self.records.last_number() + 1)
            failed = qc_status.cautions(
                self.records, record.instrument, record.simulated, model.name
            )
            spectra = _scans_of(record)
            spectra = spectra.replace(
                samples=[name] * len(spectra), cautions=spectra.cautions + failed
            )
            results = predict_repeats(model, spectra)
            record = _with_result(record._replace(sample=name, scans=spectra), model, results[0])
            record = self.records.add(amend(record, results))
        return Answer(results, record)

    def check(self, model: Model, scan: Spectra, label: Label, restart: bool = False) -> Record:
        """Judge a scan of the check sample. `restart` begins a new chart."""
        _require_reference(scan)
        label = label._replace(sample=label.sample or qc_status.CHECK_SAMPLE)
        record = _record_of(CHECK, [scan], label)
        result = model.predict(scan.replace(samples=[record.sample]))[0]
        record = _with_result(record, model, result)
        with self.records.database.transaction():
            earlier = [] if restart else self.series(record)
            judgement = check_sample.judge(model, result, earlier, self._began_failed(earlier))
            return self._conclude(record, judgement)

    def test_noise(
        self,
        scans: Sequence[Spectra],
        label: Label,
        restart: bool = False,
        limit_uau: float | None = None,
    ) -> Record:
        """Judge repeated scans of the white standard."""
        record = _record_of(NOISE, scans, label._replace(sample="white standard"))
        _require_reference(_scans_of(record))
        with self.records.database.transaction():
            earlier = [] if restart else self.series(record)
            return self._conclude(record, noise.judge(_scans_of(record), earlier, limit_uau))

    def series(self, like: Record) -> list[Record]:
        """The checks on one chart: of one sample, on one instrument, through one model file."""
        selection = Selection(
            kind=like.kind,
            sample=like.sample,
            model_checksum=like.model_checksum,
            instrument=like.instrument,
            simulated=like.simulated,
        )
        return qc_status.series(self.records, selection)

    def _began_failed(self, series: list[Record]) -> bool:
        if not series:
            return False
        first = series[0]
        then = Selection(
            instrument=first.instrument, simulated=first.simulated, before=first.number
        )
        return qc_status.failed_check(self.records, then, first.model) is not None

    def _conclude(self, record: Record, judgement: qc_status.Judgement) -> Record:
        details = {**record.details, "check": judgement.to_dict()}
        return self.records.add(record._replace(outcome=judgement.outcome, details=details))


def predict_repeats(model: Model, spectra: Spectra, always_pooled: bool = False) -> Results:
    """One result for all the rows, which are named scans of one sample."""
    pooled = always_pooled or len(spectra) > 1
    return model.predict(spectra, groups=spectra.samples if pooled else None)


def _record_of(kind: str, scans: Sequence[Spectra], label: Label) -> Record:
    spectra = stack(scans)
    instruments = set(spectra.instruments or ()) - {""}
    if len(instruments) > 1:
        raise InputError("The instrument changed between repeat scans. Scan the sample again.")
    readings = [{name: _storable(value) for name, value in scan.meta.items()} for scan in scans]
    return Record(
        kind,
        *label.checked(),
        instrument=_storable("".join(instruments)),
        simulated=any(scan.meta.get("simulated") for scan in scans),
        details={"readings": readings, "reference_age_s": scans[-1].meta.get("reference_age_s")},
        scans=spectra,
    )


def _with_result(record: Record, model: Model, result: Result) -> Record:
    """Keeps the limits in force and the words shown, so that it can be read without its model."""
    shown = {
        target.name: {
            "text": wording.value_text(result.predictions[target.name], target),
            "decimals": len(wording.number(0, target).partition(".")[2]),
            "limit": target.limit._asdict() if target.limit else None,
        }
        for target in model.targets
    }
    return record._replace(
        model=model.name,
        model_checksum=model.checksum,
        outcome=result.outcome,
        results=(result.to_dict(),),
        details={**record.details, "shown": shown},
    )


def _scans_of(record: Record) -> Spectra:
    assert record.scans is not None
    return record.scans


def _own_name(scan: Spectra) -> str:
    return str(_storable(scan.samples[0])) if scan.samples else ""


def _require_reference(scan: Spectra) -> None:
    """A check on a stale reference would judge the reference, and not the instrument."""
    for reason in scan.cautions:
        raise DeviceError(reason.code, f"The check was not counted. {reason.text}")


def _storable(value: Any) -> Any:
    """A file name or an argument may hold bytes that are not text."""
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value
