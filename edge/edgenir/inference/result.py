"""One scan's result, as plain frozen records."""

from typing import Any, NamedTuple

from edgenir_devices.spectra import Reason


class Prediction(NamedTuple):
    """`value`, `low` and `high` are None unless the status is ok. `raw` is unchecked."""

    value: float | str | None
    low: float | None
    high: float | None
    raw: float | str | None
    unit: str | None
    verdict: str | None
    probabilities: dict[str, float] | None = None

    def to_dict(self) -> dict[str, Any]:
        entries = self._asdict()
        if self.probabilities is None:
            del entries["probabilities"]
        return entries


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

    def to_dict(self) -> dict[str, Any]:
        """The form that `--format json` prints."""
        return {
            **self._asdict(),
            "reasons": [reason._asdict() for reason in self.reasons],
            "predictions": {name: entry.to_dict() for name, entry in self.predictions.items()},
        }
