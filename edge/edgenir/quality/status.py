"""Whether an instrument may give verdicts, given its checks and noise tests."""

from datetime import UTC, datetime, timedelta
from enum import StrEnum
from functools import lru_cache
from typing import Any, NamedTuple

from edgenir.quality.details import CHECK_SAMPLE, CheckOutcome, Failure
from edgenir.quality.history import CheckHistory, InstrumentId
from edgenir.records import CHECK, NOISE, Kind, Record, Records, Selection
from edgenir.records.record import timestamp
from edgenir.records.store import CLOCK_TOLERANCE
from edgenir_devices.errors import InputError
from edgenir_devices.spectra import Reason
from edgenir_devices.storage import load_json, save_json

MAX_INTERVAL_HOURS = 8760

_POLICY = "check-policy"
_UNTIL_CHECKED = "There is no verdict until a check succeeds: run `edgenir check{}`."
_RESTORED = Reason(
    "records-restored",
    "The records have been restored, and may lack a failed check. " + _UNTIL_CHECKED.format(""),
)


class CheckPolicy(NamedTuple):
    """How often a check is due, and whether a missing or overdue one withholds verdicts."""

    interval_hours: float = 24
    binding: bool = False

    @classmethod
    def load(cls) -> "CheckPolicy":
        """Read the data folder's policy, which the command line and the kiosk share."""
        return (load_json(_POLICY, cls) or cls())._checked()

    def save(self) -> None:
        save_json(_POLICY, self._checked())

    def _checked(self) -> "CheckPolicy":
        hours, binding = self
        if type(hours) not in (int, float) or not 1 <= hours <= MAX_INTERVAL_HOURS:
            raise InputError(
                f"A check is due every 1 to {MAX_INTERVAL_HOURS} hours, not {hours!r}."
            )
        if not isinstance(binding, bool):
            raise InputError(f"Whether checks are binding is true or false, not {binding!r}.")
        return self


class QcState(StrEnum):
    """The worst thing that can be said of an instrument's checks. Listed worst first."""

    FAILED = "failed"
    RESTORED = "restored"
    NEVER_CHECKED = "never-checked"
    OVERDUE = "overdue"
    OK = "ok"


class QcStatus(NamedTuple):
    """An instrument's standing for one product."""

    state: QcState
    #: Why verdicts are withheld. Each scan is given these.
    cautions: tuple[Reason, ...]
    #: The failed checks and noise test that stand.
    failures: list[Record]
    last_check: Record | None
    last_noise: Record | None
    #: When the next check is due, in UTC.
    due: str | None
    policy: CheckPolicy

    @property
    def blocks(self) -> bool:
        return bool(self.cautions)

    def to_dict(self) -> dict[str, Any]:
        failures = [
            {
                "record": each.number,
                "time": each.time,
                "kind": each.kind,
                "product": each.model,
                "sample": each.sample,
                "reasons": [reason._asdict() for reason in each.reasons],
            }
            for each in self.failures
        ]
        return {
            "state": self.state,
            "blocks": self.blocks,
            "cautions": [reason._asdict() for reason in self.cautions],
            "failures": failures,
            "last_check": self.last_check and self.last_check.to_dict(spectra=False),
            "last_noise": self.last_noise and self.last_noise.to_dict(spectra=False),
            "due": self.due,
            "policy": self.policy._asdict(),
        }


def qc_status(history: CheckHistory, product: str, policy: CheckPolicy) -> QcStatus:
    """Work out an instrument's standing, at a cost that does not grow with its history."""
    records = history.records
    last_ids = records.last_ids(CHECK, NOISE, Kind.RESTORE)
    found = _standing(records, history.instrument, tuple(history.keys), product, last_ids)
    last_check, last_noise, success, failures, _, is_restored = found
    cautions = list(found.cautions)
    states = [QcState.FAILED] if failures else []
    if is_restored or records.lost_until():
        states.append(QcState.RESTORED)
        cautions.append(_RESTORED)

    due, now = None, datetime.now(UTC)
    if success:
        due = success.local_time + timedelta(hours=policy.interval_hours)
        if success.local_time > now + CLOCK_TOLERANCE:  # the clock is wrong, so its age is unknown
            due = now
    if due is None or due <= now:
        states.append(QcState.OVERDUE if success else QcState.NEVER_CHECKED)
        if policy.binding and not cautions:
            cautions.append(_check_due(success, policy))
    state = states[0] if states else QcState.OK
    due_time = timestamp(due) if due else None
    return QcStatus(state, tuple(cautions), failures, last_check, last_noise, due_time, policy)


class _Standing(NamedTuple):
    """What the records say, whatever the time. `success` is the last check that did not fail."""

    last_check: Record | None
    last_noise: Record | None
    success: Record | None
    failures: list[Record]
    cautions: list[Reason]
    is_restored: bool


@lru_cache(maxsize=64)
def _standing(
    records: Records, instrument: InstrumentId, keys: object, product: str, last_ids: object
) -> _Standing:
    """Read the history. `keys` and `last_ids` only renew the cache when it has changed."""
    history = CheckHistory(records, instrument)
    last_check, last_noise = history.latest(CHECK), history.latest(NOISE)
    standing = [each for each in history.open_failures(last_check) if each.blocks(product)]
    # A failure stands even if its own record was lost to damage.
    failures = [
        history.records.find(each.record) or _placeholder_for(each, last_check)
        for each in reversed(standing)
    ]
    cautions = [_check_failed(failures[0])] if failures else []
    noise = _last_other_than(CheckOutcome.BASELINE, history, last_noise)
    if noise and noise.outcome == CheckOutcome.FAIL:
        failures.append(noise)
        cautions.append(_noise_failed(noise))
    success = _last_other_than(CheckOutcome.FAIL, history, last_check)
    is_restored = _restored_since(success, history)
    return _Standing(last_check, last_noise, success, failures, cautions, is_restored)


def _last_other_than(
    outcome: CheckOutcome, history: CheckHistory, last: Record | None
) -> Record | None:
    if last and last.outcome == outcome:
        return history.latest(Kind(last.kind), "outcome != ?", outcome)
    return last


def _restored_since(success: Record | None, history: CheckHistory) -> bool:
    for restore in history.records.latest(Selection(kind=Kind.RESTORE), 1):
        # An instrument whose checks had passed needs a pass, and not the start of a new chart.
        needed = history.latest(CHECK, "outcome = ?", CheckOutcome.PASS) or success
        return needed is None or needed.number < restore.number
    return False


def _placeholder_for(failure: Failure, last_check: Record | None) -> Record:
    assert last_check is not None
    lost = Record(CHECK, failure.sample, model=failure.product or "", outcome=CheckOutcome.FAIL)
    return lost._replace(number=failure.record, time=last_check.time)


def _check_failed(failure: Record) -> Reason:
    name = "" if failure.sample == CHECK_SAMPLE else f" {failure.sample!r}"
    cure = _UNTIL_CHECKED.format(f" --sample{name}" if name else "")
    when = f"{failure.local_time:%Y-%m-%d %H:%M}"
    text = f"The check sample{name} for {failure.model} failed on {when}. {cure}"
    return Reason("check-failed", text)


def _noise_failed(failure: Record) -> Reason:
    text = (
        f"The noise test failed on {failure.local_time:%Y-%m-%d %H:%M}. "
        "There is no verdict until it succeeds: run `edgenir check --noise`."
    )
    return Reason("noise-failed", text)


def _check_due(success: Record | None, policy: CheckPolicy) -> Reason:
    cure = _UNTIL_CHECKED.format("")
    if success is None:
        return Reason("never-checked", f"This instrument has never been checked. {cure}")
    text = (
        f"The last good check was on {success.local_time:%Y-%m-%d %H:%M}, and one is due every "
        f"{policy.interval_hours:g} hours. {cure}"
    )
    return Reason("check-overdue", text)
