"""Dark and white references: where they are remembered, and when they go stale."""

import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from edgenir_devices.errors import DeviceError
from edgenir_devices.spectra import Reason
from edgenir_devices.storage import home_folder, save_private

# Our own cautious choices: no maker publishes a figure for either.
REFERENCE_MINUTES = 60.0
REFERENCE_DRIFT_C = 5.0

_CLOCK_SLACK_S = 5
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


class ReferenceStep(NamedTuple):
    """A reference, and what the operator does before it is measured."""

    kind: str
    instruction: str


DARK = ReferenceStep("dark", "Block the light path, or close the lamp's shutter.")
WHITE = ReferenceStep("white", "Present the clean white standard, with the light path open.")


@cache
def _this_boot() -> str:
    return _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else ""


@dataclass(frozen=True)
class Reference:
    """A measured reference. `counts` is empty where the instrument keeps the reference itself."""

    counts: list[float] = field(default_factory=list)
    gain: int = 1
    temperature_c: float | None = None
    taken_at: float = field(default_factory=lambda: time.time())
    # A Raspberry Pi's clock stands still while it is off, so age alone would miss a night.
    boot: str = field(default_factory=_this_boot)

    @property
    def age_s(self) -> float:
        return time.time() - self.taken_at


class ReferenceBook:
    """The references of one instrument in one configuration, kept in the data folder."""

    def __init__(
        self, minutes: float = REFERENCE_MINUTES, drift_c: float = REFERENCE_DRIFT_C
    ) -> None:
        self.minutes = minutes
        self.drift_c = drift_c
        #: The instrument's latest temperature, if it reports one.
        self.temperature_c: float | None = None
        self._owner = ""
        self._kept: dict[str, Reference] = {}

    def open(self, instrument: str, configuration: object) -> None:
        """Use this instrument's stored references. Until then, they are kept in memory only."""
        self._owner = hashlib.sha256(f"{instrument}\n{configuration}".encode()).hexdigest()[:16]

    def keep(self, kind: str, reference: Reference) -> None:
        self.temperature_c = reference.temperature_c
        if not self._owner:
            self._kept[kind] = reference
            return
        save_private(self._file(kind), json.dumps(asdict(reference)).encode())

    def forget(self, kind: str) -> None:
        self._kept.pop(kind, None)
        if self._owner:
            self._path(kind).unlink(missing_ok=True)

    def get(self, kind: str) -> Reference | None:
        if not self._owner:
            return self._kept.get(kind)
        try:
            return Reference(**json.loads(self._path(kind).read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return None  # one that a power cut has damaged is asked for again

    def require(self, kind: str) -> Reference:
        reference = self.get(kind)
        if reference is None:
            raise DeviceError(
                "no-reference",
                f"This instrument has no {kind} reference for these settings. "
                "Take one with `edgenir scan --reference`.",
            )
        return reference

    def is_due(self, kind: str) -> bool:
        reference = self.get(kind)
        return reference is None or bool(self._why_stale(reference))

    def ages(self, kinds: Sequence[str]) -> dict[str, float]:
        ages = [reference.age_s for kind in kinds if (reference := self.get(kind))]
        return {"reference_age_s": round(max(ages), 1)} if ages else {}

    def cautions(self, kinds: Sequence[str]) -> tuple[Reason, ...]:
        for kind in reversed(kinds):
            if (reference := self.get(kind)) and (why := self._why_stale(reference)):
                text = f"The {kind} reference {why}. Take a new one, then scan again."
                return (Reason("stale-reference", text),)
        return ()

    def _why_stale(self, reference: Reference) -> str:
        if reference.boot != _this_boot():
            return "was taken before this computer was restarted"
        if reference.age_s < -_CLOCK_SLACK_S:
            return "was taken before the clock was set back"
        if reference.age_s > self.minutes * 60:
            return f"is {reference.age_s / 60:.0f} minutes old, and {self.minutes:g} are allowed"
        then, now = reference.temperature_c, self.temperature_c
        if then is not None and now is not None and abs(now - then) > self.drift_c:
            return f"was taken at {then:.1f} °C, and the instrument is now at {now:.1f} °C"
        return ""

    def _file(self, kind: str) -> str:
        return f"references/{self._owner}-{kind}.json"

    def _path(self, kind: str) -> Path:
        return home_folder() / self._file(kind)
