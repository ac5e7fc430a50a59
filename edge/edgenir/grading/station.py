"""From a measured fruit to its grade, its record and its lane."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from textwrap import shorten
from typing import TYPE_CHECKING, Any, NamedTuple

from edgenir.grading import REJECT, weights
from edgenir.grading.fruit import WEIGHT, Fruit
from edgenir.grading.gates import Gates, parse_gates
from edgenir.grading.graders import Grader, ModelGrader
from edgenir.grading.record import GATE_MISSED, FruitDetails
from edgenir.inference.decision import Outcome, Verdict, worst_outcome, worst_verdict
from edgenir.inference.result import Result
from edgenir.model import Model
from edgenir.records import Record, Records
from edgenir.records.record import Shown
from edgenir.station import Label, Station
from edgenir_devices.errors import InputError
from edgenir_devices.features import find_feature
from edgenir_devices.spectra import Reason, Spectra

if TYPE_CHECKING:
    from edgenir_devices.drivers import Device

_ROWS_AT_ONCE = 500
_CLEAR = (Outcome.PASS, Outcome.OK)


class Graded(NamedTuple):
    """A fruit, the results of its outside and of its NIR scan, and its record."""

    fruit: Fruit
    outside: Result
    inside: Result | None
    record: Record

    @property
    def details(self) -> FruitDetails:
        details = FruitDetails.of(self.record)
        assert details is not None
        return details

    @property
    def lane(self) -> str:
        return self.details.lane

    @property
    def clear(self) -> bool:
        """Whether the fruit earned a grade and was sent to its lane."""
        return self.record.outcome in _CLEAR

    @property
    def reasons(self) -> list[Reason]:
        return self.record.reasons

    def to_dict(self) -> dict[str, Any]:
        """Return the outside result, with the fruit's own fields beside it."""
        record = self.record
        entries = {**record.results[0], **self.details._asdict(), "outcome": record.outcome}
        entries["reasons"] = [reason._asdict() for reason in self.reasons]
        if self.inside:
            entries["nir"] = self.inside.to_dict()
        return {**entries, "record": record.number}


class GradingStation:
    """Grades fruit. Each is on the disk before its gate opens or its grade is shown."""

    def __init__(
        self,
        grader: Grader,
        records: Records,
        weigher: weights.Weigher | None = None,
        gates: Gates | None = None,
    ) -> None:
        self.grader, self._records, self.weigher, self.gates = grader, records, weigher, gates

    def unmeasured(self, available: Sequence[str]) -> list[str]:
        """Return the grader's features that are not among these. Raises if it cannot work so."""
        wanted, available = self.grader.features, [*available, *([WEIGHT] if self.weigher else [])]
        missing = [name for name in wanted if not find_feature(tuple(available), name)]
        if missing and (self.grader.needs_all or len(missing) == len(wanted)):
            raise InputError(
                f"{self.grader.name} needs {'' if self.grader.needs_all else 'one of '}"
                f"{', '.join(missing)}. It was given only {shorten(', '.join(available), 100)}. "
                "Sizes take --mm-per-pixel, a weight --scale or --weight, and a volume "
                "`edgenir measure --fit-volume`."
            )
        return missing

    def grade(
        self,
        fruit: Fruit,
        label: Label = Label(),  # noqa: B008 - immutable
        nir_model: Model | None = None,
        scans: Sequence[Spectra] = (),
    ) -> Graded:
        """Weigh, grade and record a fruit, and send it to its lane.

        `scans` are of the same fruit. Without a name, it takes its record's number.
        """
        if self.weigher and not fruit.refusal:
            fruit = self.weigher(fruit)
        if nir_model and not scans:
            fruit = fruit.refused(Reason("not-scanned", "The fruit was not scanned. Scan it."))
        label = label._replace(sample=label.sample or fruit.sample).checked()
        with self._records.database.transaction():
            if isinstance(self.grader, ModelGrader):
                Station(self._records).admit(self.grader.model)
            if nir_model and not scans:
                Station(self._records).admit(nir_model)
            name = label.sample or str(self._records.next_number())
            fruit, label = fruit._replace(sample=name), label._replace(sample=name)
            outside, inside = self.grader.grade(fruit), None
            if nir_model and scans:
                results, record = Station(self._records).evaluate(nir_model, scans, label)
                inside = results[0]
            else:
                product = nir_model or self.grader
                record = Record(
                    **label._asdict(), model=product.name, model_checksum=product.checksum
                )
            record = self._records.add(self._with_fruit(record, fruit, outside, inside))
        graded = Graded(fruit, outside, inside, record)
        if self.gates and not self.gates.send(graded.lane, fruit.seen_at):
            return graded._replace(record=self._records.add_incident(record, GATE_MISSED))
        return graded

    def grade_each(
        self,
        fruits: Iterable[Fruit],
        label: Label = Label(),  # noqa: B008 - immutable
        nir_model: Model | None = None,
        device: "Device | None" = None,
    ) -> Iterator[Graded]:
        """Grade fruit as they come, and scan each with `device` if there is one."""
        for fruit in fruits:
            yield self.grade(fruit, label, nir_model, [device.scan()] if device else [])

    def grade_rows(self, fruits: Iterable[Fruit], label: Label) -> Iterator[Graded]:
        """Grade a table in blocks, since a write to the disk for each row would be slow."""
        fruits = iter(fruits)
        while block := list(islice(fruits, _ROWS_AT_ONCE)):
            with self._records.database.transaction():
                graded = [self.grade(fruit, label) for fruit in block]
            yield from graded

    def _with_fruit(
        self, record: Record, fruit: Fruit, outside: Result, inside: Result | None
    ) -> Record:
        """Add the outside result, first and with the verdict of the whole fruit."""
        results = [outside, inside] if inside else [outside]
        outcomes = [result.outcome for result in results]
        verdicts = [result.verdict for result in results]
        if any(result.reasons or result.outcome not in _CLEAR for result in results):
            outcomes.append(Outcome.INCONCLUSIVE)
            verdicts.append(Verdict.INCONCLUSIVE if inside or outside.verdict else None)
        outcome, prediction = worst_outcome(outcomes), outside.predictions[self.grader.target]
        grade = None if prediction.verdict == Verdict.INCONCLUSIVE else prediction.value
        shown = {self.grader.target: Shown(str(grade or "-")), **record.shown}
        whole = {**outside.to_dict(), "verdict": worst_verdict(verdicts)}
        return record._replace(outcome=outcome, results=(whole, *record.results)).with_details(
            features=dict(fruit.features),
            file=fruit.file,
            video=fruit.from_video,
            lane=grade if outcome in _CLEAR else REJECT,
            shown={name: each._asdict() for name, each in shown.items()},
        )


@contextmanager
def open_line(
    grader: Grader,
    records: Records,
    scale: str | None = None,
    gates: Sequence[str] = (),
    gate_delay_s: float = 0,
    gate_pulse_s: float = 0.2,
) -> Iterator[GradingStation]:
    """Assemble a grading line, and close its scale and gates afterwards.

    `grader` is from `load_rules`, or a `ModelGrader`. `scale` is a URI such as `hx711`. Each of
    `gates` is like `1=17@0.8`: a lane, its pin and its delay.
    """
    with ExitStack() as stack:
        station = GradingStation(grader, records)
        if scale:
            from edgenir_devices.scale import open_scale

            station.weigher = weights.from_scale(stack.enter_context(open_scale(scale)))
        if gates:
            pins = parse_gates(gates, grader.grades, gate_delay_s)
            station.gates = stack.enter_context(Gates(pins, gate_pulse_s))
        yield station
