"""How the last task ended, for as long as the screens and the lamps should show it."""

import time
from itertools import count
from threading import Lock
from typing import Any

from edgenir.inference.decision import Outcome, worst_outcome

#: An operator needs this long to read a result.
READING_S = 3.0

_MAX_LISTED = 30

Ending = dict[str, Any]


class News:
    """The last task's result: `latest` has its `kind`, a `serial`, and a `record` or `error`.

    Exports that arrive faster than they can be read form a `batch`, which the page lists.
    """

    def __init__(self) -> None:
        self.latest: Ending | None = None
        self._serials = count(1)
        self._published = -float("inf")
        self._lock = Lock()

    @property
    def age_s(self) -> float:
        return time.monotonic() - self._published

    def publish(self, ending: Ending) -> None:
        with self._lock:
            self._published = time.monotonic()
            self.latest = {**ending, "serial": next(self._serials)}

    def retire(self, up_to: int | None = None) -> Ending | None:
        """Take the news down and return it, unless its serial is later than `up_to`."""
        with self._lock:
            latest = self.latest
            if latest is None or (up_to is not None and latest["serial"] > up_to):
                return None
            self.latest = None
            return latest


def batch_of(ending: Ending, earlier: Ending | None) -> dict[str, Any]:
    """Add an export's ending to those just before it: the newest first, and the worst outcome."""
    record = ending.get("record")
    outcome = record["outcome"] if record else Outcome.BAD_SCAN
    if earlier is None:
        return {"endings": [dict(ending)], "count": 1, "outcome": outcome}
    before = earlier.get("batch") or batch_of(earlier, None)
    return {
        "endings": [dict(ending), *before["endings"]][:_MAX_LISTED],
        "count": before["count"] + 1,
        "outcome": worst_outcome([outcome, before["outcome"]]),
    }
