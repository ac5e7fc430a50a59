"""The alarms that a hub has raised for this station, from the laboratory's values.

A hub's messages are not signed, so it may raise an alarm and may not lift one. An alarm that it
withdraws stands until a person at the station lifts it.
"""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from edgenir.records.audit import BY_HUB, Action, audited
from edgenir_devices.errors import InputError
from edgenir_devices.storage import load_json, save_json

#: The most that one message holds, and that a station keeps.
MAX_SENT, MAX_KEPT = 100, 1000

_FILE = "hub-alarms"


class HubAlarm(NamedTuple):
    """A model's intervals for a target no longer hold on an instrument."""

    model_checksum: str
    instrument: str
    simulated: bool
    target: str


class _Stored(NamedTuple):
    raised: list[Any]
    withdrawn: list[Any]


def hub_alarms() -> dict[HubAlarm, bool]:
    """Return each alarm that stands, and whether the hub has withdrawn it."""
    stored = load_json(_FILE, _Stored) or _Stored([], [])
    return {
        **{HubAlarm(*cells): False for cells in stored.raised},
        **{HubAlarm(*cells): True for cells in stored.withdrawn},
    }


def update_hub_alarms(current: Collection[HubAlarm], known: Collection[HubAlarm] = ()) -> bool:
    """Keep the hub's `current` alarms, and mark the others as withdrawn, and say if any changed.

    An alarm in `known` comes from the station's own values, and ends when those agree again.
    """
    before = hub_alarms()
    new = [each for each in current if each not in before and each not in known]
    new = new[: MAX_KEPT - len(before)]
    after = {each: each not in current for each in (*before, *new)}
    if new:
        with audited(_action("alarm-raised", BY_HUB, "Withheld the verdicts of", new)):
            _save(after)
    elif after != before:
        _save(after)
    return after != before


def lift_hub_alarms(by: str) -> str:
    """Lift the alarms that the hub has withdrawn, and return a sentence that says which."""
    before = hub_alarms()
    if not (withdrawn := [each for each in before if before[each]]):
        raise InputError(
            "The hub has withdrawn no alarm. Correct the values at the hub, and let this station "
            "reach it."
        )
    action = _action("alarm-lifted", by, "Lifted the hub's alarm for", withdrawn)
    with audited(action):
        _save({each: False for each in hub_alarms() if each not in withdrawn})
    return action.text


def _action(name: str, person: str, verb: str, alarms: Iterable[HubAlarm]) -> Action:
    models = ", ".join(sorted({each.model_checksum[:12] for each in alarms}))
    facts = {"alarms": [each._asdict() for each in alarms]}
    return Action(name, person, f"{verb} the model {models}.", facts)


def _save(alarms: dict[HubAlarm, bool]) -> None:
    withdrawn = [each for each in alarms if alarms[each]]
    save_json(_FILE, _Stored([each for each in alarms if not alarms[each]], withdrawn))
