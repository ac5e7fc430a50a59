"""One instrument's checks and noise tests, and the failures among them that still stand."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple, Self

from edgenir.inference.decision import Status
from edgenir.quality.details import CheckDetails, CheckOutcome, Failure
from edgenir.records import CHECK, Kind, Record, Records
from edgenir.records.schema import DEVICE, INSTRUMENT_KEY, detail
from edgenir_devices.spectra import Spectra

if TYPE_CHECKING:
    from edgenir_devices.drivers import Device

SAME_SAMPLE = "casefold(sample) = casefold(?)"

# The first term lets SQLite use the index, which leaves scans out.
_OF_INSTRUMENT = f"kind != 'scan' AND kind = ? AND {INSTRUMENT_KEY} = ? AND simulated = ?"


class InstrumentId(NamedTuple):
    """An instrument's name or, if it gives none, the folder or program that its scans come from."""

    name: str = ""
    source: str = ""
    simulated: bool = False

    @classmethod
    def of_record(cls, record: Record) -> Self:
        return cls(record.instrument, record.device, record.simulated)

    @classmethod
    def of_device(cls, device: "Device", last_scan: Spectra | None = None) -> Self:
        """Identify a device. Some give their instrument's name only with a scan."""
        named = last_scan and last_scan.instruments
        return cls(
            device.instrument or (named[0] if named else ""), device.source, device.simulated
        )


class CheckEvent(NamedTuple):
    """The fields of a check that decide which failures stand."""

    record: int
    product: str
    sample: str
    outcome: str
    bad_scan: bool
    first: bool = False
    borrowed: bool = False


class CheckHistory:
    """Looks up one instrument's checks and noise tests."""

    def __init__(self, records: Records, instrument: InstrumentId) -> None:
        self.records, self.instrument = records, instrument
        # A device with no name falls back on the name that its scans last gave, and then on the
        # history that the first release kept for all unnamed devices together.
        name, source, _ = instrument
        self.keys = [name] if name else list(dict.fromkeys([source, self._last_name(source), ""]))

    def find(
        self,
        kind: Kind,
        condition: str = "1",
        *parameters: object,
        count: int = 1,
        newest_first: bool = True,
    ) -> list[Record]:
        """Return the records of one kind that meet an SQL condition."""
        for key in self.keys:
            given = [kind, key, self.instrument.simulated, *parameters]
            where = f"{_OF_INSTRUMENT} AND {condition}"
            if found := self.records.query(where, given, count, newest_first=newest_first):
                return found
        return []

    def latest(self, kind: Kind, condition: str = "1", *parameters: object) -> Record | None:
        return next(iter(self.find(kind, condition, *parameters)), None)

    def sample_names(self, product: str) -> list[str]:
        """Return the names of a product's check samples, the latest used first."""
        query = (
            f"SELECT sample FROM records WHERE {_OF_INSTRUMENT} AND model = ? "
            "GROUP BY sample ORDER BY max(number) DESC"
        )
        rows, simulated = self.records.database.rows, self.instrument.simulated
        found = (row[0] for key in self.keys for row in rows(query, CHECK, key, simulated, product))
        return list(dict.fromkeys(found))

    def open_failures(self, last_check: Record | None) -> Sequence[Failure]:
        """Return the failures that stood after a check."""
        if last_check is None:
            return ()
        stored = CheckDetails.of(last_check).open_failures
        if stored is not None:
            return stored
        return _replayed(self.records, InstrumentId.of_record(last_check), last_check.number)

    def failures_after(self, failures: Sequence[Failure], check: CheckEvent) -> list[Failure]:
        """Return the failures that stand after one more check.

        A failure blocks every product. The next pass frees the other products. The one that
        failed needs a pass of the same check sample, or of one first used after the failure.
        A bad scan says nothing about drift, so any sound check of the product clears it.
        """
        if check.outcome == CheckOutcome.FAIL:
            new = Failure(check.record, check.product, check.sample, check.bad_scan, check.borrowed)
            return [*(each for each in failures if not new.repeats(each)), new]
        passed, standing = check.outcome == CheckOutcome.PASS, []
        for failure in failures:
            if passed or failure.bad_scan:
                failure = failure._replace(blocks_all=False)
            if failure.product == check.product and (
                failure.bad_scan
                or (failure.borrowed and check.first)  # it has a check sample of its own
                or (passed and self._answers_for(check, failure))
            ):
                failure = failure._replace(product=None)
            if failure.blocks_all or failure.product is not None:
                standing.append(failure)
        return standing

    def _answers_for(self, check: CheckEvent, failure: Failure) -> bool:
        if check.sample.casefold() == failure.sample.casefold():
            return True
        used_before = f"model = ? AND {SAME_SAMPLE} AND number < ?"
        return not self.latest(CHECK, used_before, check.product, check.sample, failure.record)

    def _last_name(self, source: str) -> str:
        query = (
            f"SELECT instrument FROM records WHERE {DEVICE} = ? AND instrument != '' "
            "ORDER BY number DESC LIMIT 1"
        )
        found = self.records.database.rows(query, source) if source else None
        return str(found[0][0]) if found else ""


@lru_cache(maxsize=8)
def _replayed(records: Records, instrument: InstrumentId, until: int) -> Sequence[Failure]:
    """Work out the failures from the whole history, for checks that did not store them."""
    query = (
        f"SELECT number, model, sample, outcome, outcome = '{CheckOutcome.FAIL}' "
        f"AND {detail('check.status')} = '{Status.BAD_SCAN}' "
        f"FROM records WHERE {_OF_INSTRUMENT} AND number <= ? ORDER BY number"
    )
    history, key = CheckHistory(records, instrument), instrument.name or instrument.source
    failures: list[Failure] = []
    for row in records.database.rows(query, CHECK, key, instrument.simulated, until):
        failures = history.failures_after(failures, CheckEvent(*row))
    return tuple(failures)
