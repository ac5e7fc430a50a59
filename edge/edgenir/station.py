"""From scans to a recorded answer. The command line and the kiosk both go through here."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from edgenir.formatting import wording
from edgenir.formatting.text import storable
from edgenir.inference.result import Result
from edgenir.inference.results import Results
from edgenir.model import Model
from edgenir.quality import check_sample, noise
from edgenir.quality.chart import MAX_POINTS, Chart, load_series
from edgenir.quality.details import CHECK_SAMPLE
from edgenir.quality.history import CheckHistory, InstrumentId
from edgenir.quality.model_status import (
    ALARM_WITHDRAWN,
    LABORATORY_DISAGREES,
    ModelStatus,
    laboratory_cautions,
    model_status,
)
from edgenir.quality.status import CheckPolicy, QcStatus, qc_status
from edgenir.records import CHECK, NOISE, SCAN, Kind, Record, Records, Selection
from edgenir.records.audit import Action, account_name
from edgenir.records.record import Shown
from edgenir.records.store import EVERYTHING
from edgenir.signing.trust import require_usable
from edgenir_devices.errors import DeviceError, InputError
from edgenir_devices.spectra import Spectra, stack

if TYPE_CHECKING:
    from edgenir_devices.drivers import Device

MAX_REPEATS = 50

#: Takes one scan of a standard, given how many are done and how many are wanted. It may guide the
#: operator, and may raise to cancel: nothing is then recorded.
NextScan: TypeAlias = Callable[[int, int], Spectra]

_MAX_LENGTHS = {"sample": 200, "operator": 200, "note": 2000}
_OF_ONE_MODEL = (LABORATORY_DISAGREES, ALARM_WITHDRAWN)


class Label(NamedTuple):
    """What the operator says about a scan."""

    sample: str = ""
    operator: str = ""
    note: str = ""

    def checked(self) -> "Label":
        """Return it trimmed, or raise if a part is too long."""
        for (name, longest), text in zip(_MAX_LENGTHS.items(), self, strict=True):
            if len(text) > longest:
                raise InputError(f"The {name} has {len(text)} characters; {longest} are allowed.")
        return Label(*(storable(text.strip()) for text in self))


class Answer(NamedTuple):
    """A sample's result, and its record."""

    results: Results
    record: Record


class Station:
    """Answers samples, and checks the instrument. Each result is stored before it is returned."""

    def __init__(self, records: Records) -> None:
        self.records = records

    def answer(self, model: Model, scans: Sequence[Spectra], label: Label) -> Answer:
        """Give and store one result for the repeat scans of a sample.

        A sample that neither the label nor the instrument names takes its record's number.
        """
        with self.records.database.transaction():
            results, record = self.evaluate(model, scans, label)
            return Answer(results, self.records.add(record))

    def evaluate(self, model: Model, scans: Sequence[Spectra], label: Label) -> Answer:
        """Give the answer without storing it, for a caller that adds to the record first.

        Call this and `Records.add` within one transaction.
        """
        record = _record_of(SCAN, scans, label)
        self.admit(model)
        name = record.sample or _own_name(scans[0]) or str(self.records.next_number())
        instrument = InstrumentId.of_record(record)
        cautions = self.qc_status(instrument, model.name).cautions
        cautions += laboratory_cautions(self.records, instrument, model.checksum)
        spectra = _scans_of(record)
        spectra = spectra.replace(
            samples=[name] * len(spectra), cautions=spectra.cautions + cautions
        )
        results = predict_repeats(model, spectra)
        record = _with_result(record._replace(sample=name, scans=spectra), model, results[0])
        if model.checks.monitor:
            record = record.with_details(widening=round(float(results.widening[0]), 3))
        return Answer(results, record)

    def admit(self, model: Model) -> None:
        """Raise unless the trusted keys allow a model, and keep it for the records that cite it."""
        require_usable(model)
        self.records.keep_model(model.checksum, model.content)

    def rerun(
        self, model: Model, selection: Selection = EVERYTHING, always_pooled: bool = False
    ) -> Iterator[Answer]:
        """Answer stored spectra with another model, and yield each with its unchanged record.

        With `always_pooled`, a single scan is also reported as a set of repeats.
        """
        for record in self.records.select(selection._replace(kind=selection.kind or SCAN)):
            if scans := record.scans:
                if scans.cautions and record.model_checksum != model.checksum:
                    kept = (each for each in scans.cautions if each.code not in _OF_ONE_MODEL)
                    scans = scans.replace(cautions=tuple(kept))
                yield Answer(predict_repeats(model, scans, always_pooled), record)

    def run_check(
        self,
        device: "Device",
        model: Model,
        label: Label,
        restart: bool = False,
        next_scan: NextScan | None = None,
    ) -> Record:
        """Scan the check sample, then judge and store the check."""
        (scan,) = _scan_standard(device, CHECK, 1, next_scan)
        return self.check(model, scan, label, restart)

    def run_noise_test(
        self,
        device: "Device",
        label: Label,
        restart: bool = False,
        limit_uau: float | None = None,
        next_scan: NextScan | None = None,
    ) -> Record:
        """Scan the white standard ten times, then judge and store the test."""
        scans = _scan_standard(device, NOISE, noise.SCANS, next_scan)
        return self.test_noise(scans, label, restart, limit_uau)

    def check(self, model: Model, scan: Spectra, label: Label, restart: bool = False) -> Record:
        """Judge and store a scan of the check sample. `restart` begins a new chart."""
        _require_reference(scan)
        record = _record_of(CHECK, [scan], label)
        record = record._replace(sample=record.sample or CHECK_SAMPLE)
        result = _without_verdicts(model.predict(scan.replace(samples=[record.sample]))[0])
        with self.records.database.transaction():
            self.admit(model)
            record = _with_result(record, model, result)._replace(number=self.records.next_number())
            history = CheckHistory(self.records, InstrumentId.of_record(record))
            judgement = check_sample.judge(history, model, record, result, restart)
            return self._add_check(judgement.applied_to(record), restart)

    def test_noise(
        self,
        scans: Sequence[Spectra],
        label: Label,
        restart: bool = False,
        limit_uau: float | None = None,
    ) -> Record:
        """Judge and store repeated scans of the white standard. `restart` forgets the limits."""
        record = _record_of(NOISE, scans, label._replace(sample="white standard"))
        _require_reference(_scans_of(record))
        with self.records.database.transaction():
            history = CheckHistory(self.records, InstrumentId.of_record(record))
            previous = None if restart else history.latest(NOISE)
            judgement = noise.judge(_scans_of(record), previous, limit_uau)
            return self._add_check(judgement.applied_to(record), restart)

    def qc_status(self, instrument: InstrumentId, product: str) -> QcStatus:
        """Say whether an instrument's checks allow verdicts for a product, and if not, why."""
        return qc_status(CheckHistory(self.records, instrument), product, CheckPolicy.load())

    def model_status(self, instrument: InstrumentId, model: Model) -> ModelStatus:
        """Say whether a model agrees with the laboratory, and whether its scans have moved."""
        return model_status(self.records, instrument, model.name, model.checksum)

    def check_samples(self, instrument: InstrumentId, product: str) -> list[str]:
        """Return the names of a product's check samples, the latest used first."""
        return CheckHistory(self.records, instrument).sample_names(product)

    def charts(
        self, instrument: InstrumentId, model: Model, sample: str | None = None
    ) -> list[Chart]:
        """Return a chart for each value of a check sample: by default, the one last used."""
        history = CheckHistory(self.records, instrument)
        if not sample:
            last = history.latest(CHECK, "model = ?", model.name)
            sample = last.sample if last else CHECK_SAMPLE
        return load_series(history, model, sample, MAX_POINTS).charts(model)

    def _add_check(self, record: Record, restart: bool) -> Record:
        record = self.records.add(record)
        if restart:
            text = f"Asked for a new chart of {record.sample}, from record {record.number}."
            facts = {"record": record.number, "product": record.model, "sample": record.sample}
            action = Action("chart-restart", record.operator or account_name(), text, facts)
            self.records.add(action.to_record())
        return record


def predict_repeats(model: Model, spectra: Spectra, always_pooled: bool = False) -> Results:
    """Give one result for all the rows, which are named scans of one sample."""
    pooled = always_pooled or len(spectra) > 1
    return model.predict(spectra, groups=spectra.samples if pooled else None)


def _scan_standard(
    device: "Device", kind: Kind, count: int, next_scan: NextScan | None
) -> list[Spectra]:
    with device.present_standard(kind):
        return [next_scan(done, count) if next_scan else device.scan() for done in range(count)]


def _record_of(kind: Kind, scans: Sequence[Spectra], label: Label) -> Record:
    spectra = stack(scans)
    instruments = set(spectra.instruments or ()) - {""}
    if len(instruments) > 1:
        raise InputError("The instrument changed between repeat scans. Scan the sample again.")
    readings = [{name: storable(value) for name, value in scan.meta.items()} for scan in scans]
    details = {"readings": readings, "reference_age_s": scans[-1].meta.get("reference_age_s")}
    if device := readings[0].get("device"):
        details["device"] = device
    return Record(
        kind,
        *label.checked(),
        instrument=storable("".join(instruments)),
        simulated=any(scan.meta.get("simulated") for scan in scans),
        details=details,
        scans=spectra,
    )


def _with_result(record: Record, model: Model, result: Result) -> Record:
    """Add a result, with the limits in force and the words shown, so that it needs no model."""
    shown = {
        target.name: Shown(
            wording.value_text(result.predictions[target.name], target),
            len(wording.number(0, target).partition(".")[2]),
            target.limit._asdict() if target.limit else None,
        )._asdict()
        for target in model.targets
    }
    return record.with_details(shown=shown)._replace(
        model=model.name,
        model_checksum=model.checksum,
        outcome=result.outcome,
        results=(result.to_dict(),),
    )


def _without_verdicts(result: Result) -> Result:
    """The product's limits say nothing about a check."""
    predictions = {name: each._replace(verdict=None) for name, each in result.predictions.items()}
    return result._replace(verdict=None, predictions=predictions)


def _scans_of(record: Record) -> Spectra:
    assert record.scans is not None
    return record.scans


def _own_name(scan: Spectra) -> str:
    return str(storable(scan.samples[0])) if scan.samples else ""


def _require_reference(scan: Spectra) -> None:
    """A check on a stale reference would judge the reference, and not the instrument."""
    for reason in scan.cautions:
        raise DeviceError(reason.code, f"The check was not counted. {reason.text}")
