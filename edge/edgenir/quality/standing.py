"""What a check concludes, and how a failed one withholds verdicts."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from edgenir.records import CHECK, NOISE, Record, Records, Selection
from edgenir_devices.spectra import Reason

# A check that only sets the limits is a baseline: it neither fails nor lifts a failure.
PASS, FAIL, BASELINE = "pass", "fail", "baseline"


class Judgement(NamedTuple):
    """`facts` is kept with the record, and is what the next check builds on."""

    outcome: str
    reasons: list[Reason]
    facts: Mapping[str, Any]

    def to_dict(self) -> dict[str, Any]:
        return {"reasons": [reason._asdict() for reason in self.reasons], **self.facts}


def cautions(records: Records, instrument: str, simulated: bool, model: str) -> tuple[Reason, ...]:
    """A failure stands against every product, and against its own until that one's check passes."""
    here = Selection(instrument=instrument, simulated=simulated)
    found = []
    # One product's success does not answer for another product's failure.
    failure = _failure(records, here._replace(kind=CHECK, model=model))
    if failure := failure or _failure(records, here._replace(kind=CHECK)):
        text = (
            f"The check sample for {failure.model} failed on {failure.local_time:%Y-%m-%d %H:%M}. "
            "There is no verdict until a check succeeds: run `edgenir check`."
        )
        found.append(Reason("check-failed", text))
    if failure := _failure(records, here._replace(kind=NOISE)):
        text = (
            f"The noise test failed on {failure.local_time:%Y-%m-%d %H:%M}. "
            "There is no verdict until it succeeds: run `edgenir check --noise`."
        )
        found.append(Reason("noise-failed", text))
    return tuple(found)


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
