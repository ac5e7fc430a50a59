"""One result, as plain frozen records."""

from typing import Any, NamedTuple

from edgenir.inference.decision import Outcome, outcome_of
from edgenir_devices.spectra import Reason


class Prediction(NamedTuple):
    """`value`, `low` and `high` are None unless they can be trusted. `raw` is unchecked."""

    value: float | str | None
    low: float | None
    high: float | None
    raw: float | str | None
    unit: str | None
    verdict: str | None
    probabilities: dict[str, float] | None = None
    detected: bool | None = None
    detection_limit: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """Fields that do not apply to this kind of target are left out."""
        entries: dict[str, Any] = {
            "value": self.value,
            "low": self.low,
            "high": self.high,
            "raw": self.raw,
            "unit": self.unit,
            "verdict": self.verdict,
        }
        if self.probabilities is not None:
            entries["probabilities"] = self.probabilities
        if self.detected is not None:
            entries.update(detected=self.detected, detection_limit=self.detection_limit)
        return entries


class Repeats(NamedTuple):
    """`spread` is each number's standard deviation over the scans used. Scans count from 1."""

    scans: int
    used: int
    spread: dict[str, float | None]
    disagreeing: tuple[int, ...]


class Result(NamedTuple):
    """Each of `checks` is a statistic divided by its limit, so 1 is the edge."""

    sample: str
    model: str
    model_checksum: str
    status: str
    verdict: str | None
    reasons: list[Reason]
    predictions: dict[str, Prediction]
    checks: dict[str, float | None]
    repeats: Repeats | None = None
    adjustment: str | None = None

    @property
    def outcome(self) -> Outcome:
        """The one word that sums up the status, the verdict and the reasons."""
        return outcome_of(self.status, self.verdict, bool(self.reasons))

    def to_dict(self) -> dict[str, Any]:
        """The form that `--format json` prints."""
        entries: dict[str, Any] = {
            "sample": self.sample,
            "model": self.model,
            "model_checksum": self.model_checksum,
            "status": self.status,
            "verdict": self.verdict,
            "reasons": [{"code": code, "text": text} for code, text in self.reasons],
            "predictions": {name: each.to_dict() for name, each in self.predictions.items()},
            "checks": self.checks,
        }
        if self.repeats:
            entries["repeats"] = self.repeats._asdict()
        if self.adjustment is not None:
            entries["adjustment"] = self.adjustment
        return entries
