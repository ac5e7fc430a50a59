"""One result, as plain frozen records."""

from typing import Any, NamedTuple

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
        return _without_absent(self)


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

    def to_dict(self) -> dict[str, Any]:
        """The form that `--format json` prints."""
        entries = _without_absent(self)
        entries["reasons"] = [reason._asdict() for reason in self.reasons]
        entries["predictions"] = {name: each.to_dict() for name, each in self.predictions.items()}
        if self.repeats:
            entries["repeats"] = self.repeats._asdict()
        return entries


def _without_absent(record: Prediction | Result) -> dict[str, Any]:
    """A field with a default is left out where it does not apply."""
    entries = record._asdict()
    for name in record._field_defaults:
        if entries[name] is None:
            del entries[name]
    return entries
