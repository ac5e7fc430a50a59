"""The options that choose among the records."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from edgenir.inference.decision import Outcome
from edgenir.quality.details import CheckOutcome
from edgenir.records import Kind, Selection

_NUMBER = click.IntRange(1, 10**12)
_OUTCOMES = [outcome.value for outcome in (*Outcome, CheckOutcome.BASELINE)]
FILTERS: dict[str, dict[str, Any]] = {
    "sample": {"metavar": "ID", "help": "This sample, in any letter case."},
    "search": {"metavar": "TEXT", "help": "Samples whose name holds this."},
    "outcome": {"type": click.Choice(_OUTCOMES, case_sensitive=False)},
    "kind": {"type": click.Choice([kind.value for kind in Kind], case_sensitive=False)},
    "model": {"metavar": "NAME"},
    "instrument": {"metavar": "NAME"},
    "operator": {"metavar": "NAME"},
    "since": {"metavar": "DATE", "help": "From this local date or time, such as 2026-05-31."},
    "until": {"metavar": "DATE", "help": "To the end of this date, or up to this time."},
}


def filter_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the filter options, and pass them on as one `selection`."""

    @wraps(command)
    def with_selection(*arguments: Any, **named: Any) -> None:
        chosen = {name: named.pop(name) for name in (*FILTERS, "number", "simulated")}
        command(*arguments, selection=Selection(**chosen), **named)

    click.option("--simulated/--real", default=None, help="Only one of the two.")(with_selection)
    for name, settings in reversed(FILTERS.items()):
        click.option(f"--{name}", **settings)(with_selection)
    return click.option("--record", "number", type=_NUMBER, metavar="N")(with_selection)
