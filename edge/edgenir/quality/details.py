"""What the record of a check or a noise test holds, beside its scans."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple, Self

from edgenir.inference.decision import Status
from edgenir.records import Record
from edgenir_devices.spectra import Reason

CHECK_SAMPLE = "check sample"  # the name of one that is given none


class CheckOutcome(StrEnum):
    """How a check or a noise test ended."""

    PASS = "pass"
    FAIL = "fail"
    BASELINE = "baseline"  # it only helped to set the limits


class Failure(NamedTuple):
    """A failed check that no later one has cleared."""

    record: int
    #: The product that it blocks until that product's own check passes, if any.
    product: str | None
    sample: str
    bad_scan: bool = False
    #: Whether it was judged on another product's chart.
    borrowed: bool = False
    #: Whether it still blocks the other products too.
    blocks_all: bool = True

    def blocks(self, product: str) -> bool:
        return self.blocks_all or product == self.product

    def repeats(self, earlier: "Failure") -> bool:
        """Return whether the same check has failed again, in the same way."""
        return earlier._replace(record=self.record, blocks_all=self.blocks_all) == self


class CheckDetails(NamedTuple):
    """A check's findings, and the state that the next check builds on.

    Each check carries that state forward, so no scan has to read the history. The first release
    did not store it: in its records `baseline` and `open_failures` are None.
    """

    reasons: Sequence[Reason] = ()
    #: Whether it began a chart.
    first: bool = False
    values: Mapping[str, float] = {}
    #: For a check, each value's centre and sd. For a noise test, each value's maximum.
    limits: Mapping[str, Any] = {}
    status: str | None = None
    #: Its place among the scans that set the limits.
    baseline_scan: int | None = None
    #: The record numbers of those scans so far.
    baseline: Sequence[int] | None = None
    #: The record number of the check before it on its chart.
    previous: int | None = None
    #: The product whose chart judged it, while its own product has had no success on that chart.
    borrowed_from: str | None = None
    open_failures: Sequence[Failure] | None = None
    #: How many more successes will clear an earlier failure.
    checks_needed: int | None = None

    @classmethod
    def of(cls, record: Record) -> Self:
        stored = {
            key: value for key, value in record.details["check"].items() if key in cls._fields
        }
        stored["reasons"] = record.reasons
        if "open_failures" in stored:
            stored["open_failures"] = [Failure(**each) for each in stored["open_failures"]]
        return cls(**stored)

    @property
    def bad_scan(self) -> bool:
        return self.status == Status.BAD_SCAN

    def to_dict(self) -> dict[str, Any]:
        entries = {key: value for key, value in self._asdict().items() if value is not None}
        for key in entries.keys() & {"reasons", "open_failures"}:
            entries[key] = [each._asdict() for each in entries[key]]
        return entries


class Judgement(NamedTuple):
    """The conclusion of a check or a noise test."""

    outcome: CheckOutcome
    details: CheckDetails

    def applied_to(self, record: Record) -> Record:
        return record._replace(outcome=self.outcome).with_details(check=self.details.to_dict())
