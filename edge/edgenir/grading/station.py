"""From a measured fruit to its grade, its record and its lane."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from edgenir.grading.fruit import REJECT, WEIGHT, Fruit
from edgenir.grading.graders import Grader
from edgenir.grading.weights import Weigher
from edgenir.inference.decision import worst_outcome, worst_verdict
from edgenir.inference.result import Result
from edgenir.inference.results import Results
from edgenir.model import Model
from edgenir.records import Record, Records
from edgenir.station import Label, Station
from edgenir_devices.errors import InputError
from edgenir_devices.features import find_feature
from edgenir_devices.spectra import Reason, Spectra

if TYPE_CHECKING:
    from edgenir.grading.gates import Gates

_ROWS_AT_ONCE = 500
_LATE = Reason(
    "gate-missed",
    "The fruit had passed its gate before it was graded, and its record does not say so. "
    "Move it by hand. If it repeats, slow the belt or move the gate, and lengthen the delay.",
)


class Graded(NamedTuple):
    """`inside` is the NIR result. `in_time` is False if the fruit had already passed its gate."""

    fruit: Fruit
    outside: Result
    inside: Result | None
    lane: str
    record: Record
    in_time: bool = True

    @property
    def clear(self) -> bool:
        return self.lane != REJECT and self.in_time

    @property
    def reasons(self) -> list[Reason]:
        inside = self.inside.reasons if self.inside else []
        return [*self.outside.reasons, *inside, *([] if self.in_time else [_LATE])]

    def to_dict(self) -> dict[str, Any]:
        """The outside result, with the fruit's own fields beside it."""
        entries = {**self.record.results[0], "features": dict(self.fruit.features)}
        entries |= {"file": self.fruit.file, "lane": self.lane, "outcome": self.record.outcome}
        entries["reasons"] = [reason._asdict() for reason in self.reasons]
        if self.inside:
            entries["nir"] = self.inside.to_dict()
        return {**entries, "record": self.record.number}


class GradingStation:
    """A fruit is on the disk before its gate opens or its grade is shown."""

    def __init__(
        self,
        grader: Grader,
        records: Records,
        weigher: Weigher | None = None,
        gates: "Gates | None" = None,
    ) -> None:
        self.grader, self._records, self.weigher, self.gates = grader, records, weigher, gates

    def unmeasured(self, available: Sequence[str]) -> list[str]:
        """The grader's features that are not among these. An error if it cannot do without."""
        wanted, available = self.grader.features, [*available, *[WEIGHT] * bool(self.weigher)]
        missing = [name for name in wanted if not find_feature(tuple(available), name)]
        if missing and (self.grader.needs_all or len(missing) == len(wanted)):
            raise InputError(
                f"{self.grader.name} needs {'' if self.grader.needs_all else 'one of '}"
                f"{', '.join(missing)}, and only {', '.join(available)} are given. "
                "Sizes take --mm-per-pixel, a weight --scale or --weight, and a volume "
                "`edgenir measure --fit-volume`."
            )
        return missing

    def grade(
        self,
        fruit: Fruit,
        label: Label,
        nir_model: Model | None = None,
        scans: Sequence[Spectra] = (),
    ) -> Graded:
        """`scans` are of the same fruit. Without a name, it takes its record's number."""
        if self.weigher and not fruit.refusal:
            fruit = self.weigher(fruit)
        label = label._replace(sample=label.sample or fruit.sample).checked()
        with self._records.database.transaction():
            name = label.sample or str(self._records.last_number() + 1)
            fruit, label = fruit._replace(sample=name), label._replace(sample=name)
            outside = judge(self.grader, fruit)
            if nir_model and scans:
                results, record = Station(self._records).answer(
                    nir_model,
                    scans,
                    label,
                    lambda scan, inside: self._with(scan, fruit, outside, inside),
                )
                inside = results[0]
            else:
                grader, inside = self.grader, None
                record = Record(
                    **label._asdict(), model=grader.name, model_checksum=grader.checksum
                )
                record = self._records.add(self._with(record, fruit, outside, None))
        lane = record.details["lane"]
        in_time = self.gates.send(lane, fruit.seen_at) if self.gates else True
        return Graded(fruit, outside, inside, lane, record, in_time)

    def grade_rows(self, fruits: Iterable[Fruit], label: Label) -> Iterator[Graded]:
        """For a table, where a write to the disk for each row would take most of the time."""
        fruits = iter(fruits)
        while block := list(islice(fruits, _ROWS_AT_ONCE)):
            with self._records.database.transaction():
                graded = [self.grade(fruit, label) for fruit in block]
            yield from graded

    def _with(
        self, record: Record, fruit: Fruit, outside: Result, inside: Results | None
    ) -> Record:
        """The record, with the outside result first. Its `verdict` is that of the whole fruit."""
        grade = outside.predictions[self.grader.target].value
        sound = outside.verdict in (None, "pass") and not outside.reasons
        lane = grade if sound and (inside is None or inside.all_clear) else REJECT
        outcomes = filter(None, [outside.outcome, record.outcome])
        shown = {self.grader.target: {"text": grade or "-", "decimals": 0, "limit": None}}
        details = {"features": dict(fruit.features), "file": fruit.file, "lane": lane}
        return record._replace(
            outcome=worst_outcome(outcomes),
            results=({**outside.to_dict(), "verdict": _verdict(outside, inside)}, *record.results),
            details={**record.details, **details, "shown": shown | record.details.get("shown", {})},
        )


def _verdict(outside: Result, inside: Results | None) -> str | None:
    verdicts = [outside.verdict]
    if inside is not None:
        verdicts += [inside[0].verdict, None if inside.all_clear else "inconclusive"]
    if outside.verdict is None and outside.reasons and any(verdicts):
        verdicts.append("inconclusive")
    return worst_verdict(verdicts)


def judge(grader: Grader, fruit: Fruit) -> Result:
    """A pictured fruit does not pass while the camera's part in its grade is missing."""
    result = grader.grade(fruit)
    if result.verdict != "pass":
        return result
    found = (find_feature(tuple(fruit.gaps), name) for name in grader.features)
    if not (gap := next(filter(None, found), None)):
        return result
    prediction = result.predictions[grader.target]._replace(verdict="inconclusive")
    return result._replace(
        verdict="inconclusive",
        reasons=[fruit.gaps[gap[0]]],
        predictions={grader.target: prediction},
    )
