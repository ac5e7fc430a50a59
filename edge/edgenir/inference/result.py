"""One result, as plain frozen records."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from edgenir.inference.decision import Outcome, Status, Verdict, outcome_of
from edgenir_devices.spectra import Reason


class Prediction(NamedTuple):
    """What a model says of one target.

    Attributes
    ----------
    value
        The number or the label. None unless it can be trusted.
    low, high
        Its 95 % interval. A failing sample beyond the model's range has only one, as a bound.
    raw
        The model's output, unchecked. Never act on it.
    verdict
        Against the target's limit, or None if it has none.
    probabilities
        For a class, each label's.
    detected, detection_limit
        For an adulterant: whether it was found, and the level that is seldom missed.
    """

    value: float | str | None
    low: float | None
    high: float | None
    raw: float | str | None
    unit: str | None
    verdict: Verdict | None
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


class LazyNote(Sequence[Reason]):
    """One note, worded only when it is read: finding a cause takes longer than the prediction."""

    __slots__ = ("_arguments", "_word")

    def __init__(self, word: Callable[..., Reason], *arguments: object) -> None:
        self._word, self._arguments = word, arguments

    def __len__(self) -> int:
        return 1

    def __getitem__(self, index: Any) -> Any:
        return self._worded()[index]

    def __iter__(self) -> Iterator[Reason]:
        return iter(self._worded())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._worded() == tuple(other)

    def __repr__(self) -> str:
        return repr(self._worded())

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self._worded(),)

    def _worded(self) -> tuple[Reason]:
        return (self._word(*self._arguments),)


class Result(NamedTuple):
    """The answer for one scan, or for the repeat scans of one sample.

    Attributes
    ----------
    status, verdict
        Whether the model can answer, and the worst of its targets' verdicts.
    reasons
        Why there is no value or no verdict, each with a stable `code` and a `text`.
    notes
        Remarks that withhold nothing, such as why an interval is wide.
    predictions
        A `Prediction` for each target.
    checks
        T² as "distance" and Q as "residual", each over its limit, so that 1 is the edge.

    Examples
    --------
    >>> import edgenir
    >>> result = edgenir.load("demo").predict(edgenir.load_tecator("test"))[0]
    >>> print(result.outcome, result.predictions["fat"].unit)
    fail %
    """

    sample: str
    model: str
    model_checksum: str
    status: Status
    verdict: Verdict | None
    reasons: list[Reason]
    predictions: dict[str, Prediction]
    checks: dict[str, float | None]
    repeats: Repeats | None = None
    adjustment: str | None = None
    notes: Sequence[Reason] = ()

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
        if self.notes:
            entries["notes"] = [note._asdict() for note in self.notes]
        if self.repeats:
            entries["repeats"] = self.repeats._asdict()
        if self.adjustment is not None:
            entries["adjustment"] = self.adjustment
        return entries
