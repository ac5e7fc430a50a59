"""What a check concludes, and how a failed one withholds verdicts."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from edgenir.records import CHECK, NOISE, Record, Records, Selection
from edgenir_devices.spectra import Reason

# A check that only sets the limits is a baseline: it neither fails nor lifts a failure.
PASS, FAIL, BASELINE = "pass", "fail", "baseline"
CHECK_SAMPLE = "check sample"  # the name of one that is given none


class Judgement(NamedTuple):
    """`facts` is kept with the record, and is what the next check builds on."""

    outcome: str
    reasons: list[Reason]
    facts: Mapping[str, Any]

    def to_dict(self) -> dict[str, Any]:
        return {"reasons": [reason._asdict() for reason in self.reasons], **self.facts}


def cautions(records: Records, instrument: str, simulated: bool, model: str) -> tuple[Reason, ...]:
    here = Selection(instrument=instrument, simulated=simulated)
    found = []
    if failure := failed_check(records, here, model):
        name = "" if failure.sample == CHECK_SAMPLE else f" {failure.sample!r}"
        text = (
            f"The check sample{name} for {failure.model} failed on "
            f"{failure.local_time:%Y-%m-%d %H:%M}. There is no verdict until a check succeeds: "
            f"run `edgenir check{name and ' --sample'}{name}`."
        )
        found.append(Reason("check-failed", text))
    if failure := _failure(records, here._replace(kind=NOISE)):
        text = (
            f"The noise test failed on {failure.local_time:%Y-%m-%d %H:%M}. "
            "There is no verdict until it succeeds: run `edgenir check --noise`."
        )
        found.append(Reason("noise-failed", text))
    return tuple(found)


def failed_check(records: Records, here: Selection, model: str) -> Record | None:
    """A failure stands against every product, and against its own until that one's check passes."""
    checks = here._replace(kind=CHECK)
    return _unanswered(records, checks._replace(model=model)) or _failure(records, checks)


def _unanswered(records: Records, checks: Selection) -> Record | None:
    """A low check sample's success does not answer for a high one's failure.

    Only the same sample does, or a newer one that has taken its place. Any answers for a bad scan.
    """
    where, parameters = checks.where()
    bad_scan = f"outcome = '{FAIL}' AND json_extract(details, '$.check.status') = 'bad-scan'"
    query = f"SELECT number, sample, outcome, {bad_scan} FROM records WHERE {where} ORDER BY number"
    first_used: dict[str, int] = {}
    failures: dict[int, str | None] = {}
    for number, sample, outcome, is_bad_scan in records.database.rows(query, *parameters):
        name = sample.casefold()
        since = first_used.setdefault(name, number)
        if outcome == FAIL:
            failures[number] = None if is_bad_scan else name
        elif outcome == PASS and failures:
            failures = {
                at: failed
                for at, failed in failures.items()
                if failed not in (None, name) and at > since
            }
    return records.get(max(failures)) if failures else None


def _failure(records: Records, selection: Selection) -> Record | None:
    where, parameters = selection.where()
    query = (
        f"SELECT number, outcome FROM records WHERE {where} AND outcome != '{BASELINE}' "
        "ORDER BY number DESC LIMIT 1"
    )
    latest = records.database.rows(query, *parameters)
    return records.get(latest[0][0]) if latest and latest[0][1] == FAIL else None


def series(records: Records, selection: Selection) -> list[Record]:
    """The checks since the limits were last started afresh, oldest first."""
    found = []
    for record in records.select(selection, newest_first=True):
        found.append(record._replace(scans=None, results=()))
        if record.details["check"]["first"]:
            break
    return found[::-1]
