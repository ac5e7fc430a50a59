"""A batch of results, held as arrays. A row object is made only when it is asked for."""

from collections.abc import Iterator, Sequence
from math import isfinite
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray

from edgenir.inference import batch, reasons
from edgenir.inference.batch import Codes, Mask
from edgenir.inference.decision import (
    BAD_SCAN,
    BEYOND_RANGE,
    INCONCLUSIVE,
    NOTABLE_WIDENING,
    OK,
    STATUSES,
    VERDICTS,
    is_trusted,
    worst_verdict,
)
from edgenir.inference.pipeline import OUTPUTS, T2, WIDENING, Q
from edgenir.inference.prediction import (
    SCREEN_LABELS,
    UNKNOWN_CLASS,
    prediction_columns,
    prediction_of,
)
from edgenir.inference.result import LazyNote, Prediction, Result
from edgenir.inference.runtime import Runtime
from edgenir.inference.scans import ReasonSource
from edgenir.modelfile.manifest import Target
from edgenir_devices.errors import needs_extra
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Reason

if TYPE_CHECKING:
    import pandas

_STATUS_WORDS, _VERDICT_WORDS = (np.array(list(map(str, words))) for words in (STATUSES, VERDICTS))
_ROWS_AT_ONCE = 1000  # turned from arrays into plain floats


class Results(Sequence[Result]):
    """A sequence of `Result`, which also gives whole columns.

    Examples
    --------
    >>> import edgenir
    >>> results = edgenir.load("demo").predict(edgenir.load_tecator("test"))
    >>> len(results), results.raw.shape
    (43, (43, 1))
    >>> list(results.to_frame().columns[:6])
    ['sample', 'status', 'verdict', 'fat', 'fat_low', 'fat_high']
    """

    __slots__ = ("_model", "_readings", "_status", "source")

    def __init__(
        self,
        model: Runtime,
        source: ReasonSource,
        readings: list[float] | Floats,
        status: Any,
    ) -> None:
        """One scan's readings and status may be plain numbers."""
        self._model, self.source, self._readings, self._status = model, source, readings, status

    def __len__(self) -> int:
        return self.source.count

    def __iter__(self) -> Iterator[Result]:
        readings, status = self.table()
        for start in range(0, len(self), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            plain = readings[:, rows].T.tolist(), status[rows].tolist()
            yield from map(self._result, range(start, len(self)), *plain)

    def __repr__(self) -> str:
        return f"<Results: {len(self)} from {self._model.name}, {self.clear.sum()} clear>"

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> list[Result]: ...
    def __getitem__(self, index: int | slice) -> Result | list[Result]:
        if index == 0 and isinstance(self._readings, list):
            return self._result(0, self._readings, self._status)
        row = range(len(self))[index]
        if isinstance(row, range):
            return [self[each] for each in row]
        readings, status = self.table()
        return self._result(row, readings[:, row].tolist(), int(status[row]))

    def _result(self, row: int, readings: list[float], status: int) -> Result:
        model, source = self._model, self.source
        ok = status == OK
        why = source.refusal(row, status, readings) if status < OK else []
        cautions = source.cautions(row) if source.any_cautions else ()
        predictions, verdict = {}, None
        for target, span in model.output_spans:
            earned = not (cautions or target.useless)
            found = predictions[target.name] = prediction_of(target, readings, span, status, earned)
            own = found.verdict
            verdict = worst_verdict([verdict, own]) if verdict else own
            if not ok or found.low is None or target.useless:
                self._explain(why, row, target, found, status)
            if (
                own is INCONCLUSIVE
                and earned
                and is_trusted(target, status)
                and found.value != UNKNOWN_CLASS
            ):
                why.append(reasons.near_limit(target.name, bool(target.classes)))
        if cautions:
            why += cautions
        t2, q = readings[T2], readings[Q]
        sound = ok or (status != BAD_SCAN and isfinite(t2 + q))
        wide = ok and readings[WIDENING] > NOTABLE_WIDENING
        return Result(
            source.samples[row] if source.samples is not None else str(row + 1),
            model.name,
            model.checksum,
            STATUSES[status],
            verdict,
            why,
            predictions,
            {"distance": t2 if sound else None, "residual": q if sound else None},
            source.repeats[row] if source.repeats else None,
            model.adjustment,
            LazyNote(source.wide_interval, row, readings[WIDENING]) if wide else (),
        )

    def _explain(
        self, why: list[Reason], row: int, target: Target, found: Prediction, status: int
    ) -> None:
        """Add why a target has no ordinary value."""
        if target.useless:
            why.append(reasons.useless(target))
        if target.screen and found.value == SCREEN_LABELS[1]:
            why.insert(0, self.source.alarm(row))
        elif status == BEYOND_RANGE and (found.low, found.high) != (None, None):
            why.append(reasons.fails_beyond_range(target))
        elif target.classes and found.value == UNKNOWN_CLASS and not found.probabilities:
            why.append(reasons.unknown_class(target))

    @property
    def samples(self) -> Sequence[str]:
        """Each result's name: its sample's, or else its number."""
        samples = self.source.samples
        return [str(row + 1) for row in range(len(self))] if samples is None else samples

    @property
    def statuses(self) -> NDArray[np.str_]:
        """Each result's status."""
        return _STATUS_WORDS.take(self.table()[1])

    @property
    def raw(self) -> Floats:
        """Unchecked outputs, a column for each number or class label. NaN for a bad scan."""
        return self._sound(slice(OUTPUTS, self._model.output_spans[-1][1].stop)).T

    @property
    def checks(self) -> dict[str, Floats]:
        """T² and Q, each over its limit."""
        return {"distance": self._sound(T2), "residual": self._sound(Q)}

    @property
    def widening(self) -> Floats:
        """How many times its usual width each result's interval is."""
        return self._sound(WIDENING)

    @property
    def clear(self) -> Mask:
        """Which results are trusted and did not fail."""
        readings, status = self.table()
        clear: Mask = (status == OK) & ~self.source.cautioned()
        for target, span in self._model.output_spans:
            clear &= ~batch.unknown_classes(target, readings, span) & (not target.useless)
        for verdicts in self._verdicts().values():
            clear &= verdicts == batch.PASS
        return clear

    @property
    def all_clear(self) -> bool:
        return bool(self.clear.all())

    def trusted(self, target: Target) -> Mask:
        """Return which results may show this target's value."""
        return batch.trusted(target, self.table()[1])

    def covers(self, target: Target, references: Floats) -> Mask:
        """Return whether each interval, or prediction set, holds its reference value."""
        readings, _ = self.table()
        span = next(span for each, span in self._model.output_spans if each.name == target.name)
        with np.errstate(all="ignore"):
            if target.classes:
                possible = batch.prediction_sets(target, readings, span)
                return np.take_along_axis(possible, references.astype(int)[None], axis=0).ravel()
            widths = batch.half_widths(target, readings[span.start], readings[WIDENING])
            covered: Mask = np.abs(readings[span.start] - references) <= widths
        return covered

    def verdicts(self, target: str | None = None) -> NDArray[np.str_]:
        """Return the overall verdicts, or one target's. They are "" where there is no limit."""
        chosen = [found for name, found in self._verdicts().items() if target in (None, name)]
        return _VERDICT_WORDS.take(np.minimum.reduce(chosen)) if chosen else np.full(len(self), "")

    def columns(self) -> dict[str, Any]:
        """Return the columns of `--format csv`. A missing number is NaN, and missing text ""."""
        model, (readings, status) = self._model, self.table()
        found: dict[str, Any] = {"sample": self.samples, "status": self.statuses}
        found["verdict"] = self.verdicts()

        def add(header: str, cells: Any) -> None:
            while header in found:  # a target may be named like another column
                header += "_"
            found[header] = cells

        for target, span in model.output_spans:
            for suffix, cells in prediction_columns(target, readings, span, status).items():
                add(target.name + suffix, cells)
            add(f"{target.name}_verdict", self.verdicts(target.name))
        for name, cells in self.checks.items():
            add(name, cells)
        if repeats := self.source.repeats:
            add("scans", np.array([each.scans for each in repeats]))
            add("scans_used", np.array([each.used for each in repeats]))
            for name in (target.name for target in model.targets if target.width == 1):
                add(f"{name}_spread", np.array([each.spread.get(name) for each in repeats], float))
        if model.adjustment:
            add("adjustment", [model.adjustment] * len(self))
        add("reasons", np.array([" ".join(codes) for codes in self.reason_codes()], str))
        if model.checks.monitor:
            wide = (status == OK) & (readings[WIDENING] > NOTABLE_WIDENING)
            add("notes", np.where(wide, reasons.WIDE_INTERVAL, ""))
        return found

    def to_frame(self) -> "pandas.DataFrame":
        """Return the columns of `--format csv` as a DataFrame. It needs pandas."""
        with needs_extra("train", "A DataFrame"):
            import pandas

        return pandas.DataFrame(self.columns())

    def reason_codes(self) -> list[tuple[str, ...]]:
        """Return each result's codes. Rows of one kind are explained only once."""
        readings, status = self.table()
        kinds = np.where(status < OK, self.source.refusal_kinds(readings, status), 0)
        traits: list[NDArray[Any]] = [status, *self._verdicts().values()]
        if self.source.any_cautions:
            seen: dict[object, int] = {}
            traits.append(np.zeros(len(self), int))
            for row in np.flatnonzero(self.source.cautioned()).tolist():
                traits[-1][row] = seen.setdefault(tuple(self.source.cautions(row)), 1 + len(seen))
        for target, span in self._model.output_spans:
            if target.screen:
                traits.append(readings[span.start] > 1)
            elif target.class_screens:
                traits.append(batch.unknown_classes(target, readings, span))
        for trait in traits:
            kinds = np.unique(kinds * (1 + trait.max(initial=0)) + trait, return_inverse=True)[1]
        examples = np.unique(kinds, return_index=True)[1]
        codes = [tuple(reason.code for reason in self[row].reasons) for row in examples.tolist()]
        return [codes[kind] for kind in kinds.tolist()]

    def table(self) -> tuple[Floats, Codes]:
        """Return the pipeline's readings, with a column for each result, and the status codes."""
        if isinstance(self._readings, list):
            return np.array(self._readings)[:, None], np.array([self._status])
        return self._readings, self._status

    def _sound(self, rows: int | slice) -> Floats:
        readings, status = self.table()
        return np.where(
            (status != batch.BAD_SCAN) & np.isfinite(readings[rows]), readings[rows], np.nan
        )

    def _verdicts(self) -> dict[str, Codes]:
        (readings, status), verdicts = self.table(), {}
        for target, span in self._model.output_spans:
            if target.limit:
                found = batch.verdicts(target, target.limit, readings, span, status)
                if self.source.any_cautions or target.useless:
                    found[self.source.cautioned() | target.useless] = batch.INCONCLUSIVE
                verdicts[target.name] = found
        return verdicts
