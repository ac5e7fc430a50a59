"""A batch of results, held as arrays. A row object is made only when it is asked for."""

from collections.abc import Iterator, Sequence
from math import isfinite
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray

from edgenir.inference import reasons
from edgenir.inference.decision import (
    BAD_SCAN,
    INCONCLUSIVE,
    OK,
    PASS,
    STATUSES,
    VERDICTS,
    is_trusted,
    target_verdict,
)
from edgenir.inference.pipeline import OUTPUTS, T2, Q
from edgenir.inference.prediction import prediction_of
from edgenir.inference.projection import PerScan
from edgenir.inference.result import Result
from edgenir.inference.scans import ReasonSource
from edgenir.modelfile.manifest import Target
from edgenir_devices.signals import Floats

if TYPE_CHECKING:
    from edgenir.model import Model

_ROWS_AT_ONCE = 1000  # turned from arrays into plain floats
_record = tuple.__new__  # builds a NamedTuple in half the time of calling it


class Results(Sequence[Result]):
    __slots__ = ("_model", "_readings", "_status", "source")

    def __init__(
        self, model: "Model", source: ReasonSource, readings: PerScan, status: PerScan
    ) -> None:
        self._model, self.source, self._readings, self._status = model, source, readings, status

    def __len__(self) -> int:
        return self.source.count

    def __iter__(self) -> Iterator[Result]:
        if type(self._status) is int:
            yield self[0]
            return
        for start in range(0, len(self), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            readings, status = self._readings[:, rows].T.tolist(), self._status[rows].tolist()
            yield from map(self._result, range(start, len(self)), readings, status)

    def __repr__(self) -> str:
        return f"<Results: {len(self)} from {self._model.name}, {self.clear.sum()} clear>"

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> list[Result]: ...
    def __getitem__(self, index: int | slice) -> Result | list[Result]:
        if index == 0 and type(self._status) is int:
            return self._result(0, self._readings, self._status)
        row = range(len(self))[index]
        if isinstance(row, range):
            return [self[each] for each in row]
        readings, status = self.table()
        return self._result(row, readings[:, row].tolist(), int(status[row]))

    def _result(self, row: int, readings: list[Any], status: int) -> Result:
        model, source = self._model, self.source
        why = source.refusal(row, status, readings) if status < OK else []
        cautions = source.cautions(row) if source.any_cautions else ()
        predictions, worst = {}, None
        for target, span in model.output_spans:
            outputs, verdict = readings[span], None
            trusted = status == OK or is_trusted(target, status)
            if target.useless:
                why.append(reasons.useless(target))
            if target.screen and trusted and outputs[0] > 1:
                why.insert(0, source.alarm(row))
            if target.limit:
                earned = trusted and not (cautions or target.useless)
                rank = target_verdict(target, target.limit, outputs) if earned else INCONCLUSIVE
                verdict = VERDICTS[rank]
                if worst is None or rank < worst:
                    worst = rank
                if earned and rank == INCONCLUSIVE:
                    why.append(reasons.near_limit(target))
            predictions[target.name] = prediction_of(target, outputs, status, trusted, verdict)
        why += cautions
        distance, residual = readings[T2], readings[Q]
        if status == BAD_SCAN or not isfinite(distance + residual):
            distance = residual = None
        fields = (
            source.samples[row] if source.samples is not None else str(row + 1),
            model.name,
            model.checksum,
            STATUSES[status],
            None if worst is None else VERDICTS[worst],
            why,
            predictions,
            {"distance": distance, "residual": residual},
            source.repeats and source.repeats[row],
            model.adjustment,
        )
        return _record(Result, fields)

    @property
    def samples(self) -> Sequence[str]:
        samples = self.source.samples
        return [str(row + 1) for row in range(len(self))] if samples is None else samples

    @property
    def statuses(self) -> NDArray[np.str_]:
        return _named(STATUSES, self._status)

    @property
    def raw(self) -> Floats:
        """Unchecked outputs, a column for each number or class label. NaN for a bad scan."""
        return self._sound(slice(OUTPUTS, None)).T

    @property
    def checks(self) -> dict[str, Floats]:
        return {"distance": self._sound(T2), "residual": self._sound(Q)}

    @property
    def clear(self) -> NDArray[np.bool_]:
        """Which results are trusted and did not fail."""
        useful = not any(target.useless for target in self._model.targets)
        clear: NDArray[np.bool_] = (self._status == OK) & ~self.source.cautioned() & useful
        for rank in self._ranks().values():
            clear &= rank == PASS
        return clear

    @property
    def all_clear(self) -> bool:
        return bool(self.clear.all())

    def trusted(self, target: Target) -> NDArray[np.bool_]:
        """Which results may show this target's value."""
        return np.atleast_1d(is_trusted(target, self._status))

    def verdicts(self, target: str | None = None) -> NDArray[np.str_]:
        """Overall or for one target; "" where there is no limit."""
        chosen = [rank for name, rank in self._ranks().items() if target in (None, name)]
        return _named(VERDICTS, np.minimum.reduce(chosen)) if chosen else np.full(len(self), "")

    def reason_codes(self) -> list[tuple[str, ...]]:
        """Each result's codes. Rows of one kind are explained only once."""
        readings, status = self.table()
        kinds = np.where(status < OK, self.source.refusal_kinds(readings, status), 0)
        traits = [status, *self._ranks().values()]
        if self.source.any_cautions:
            seen: dict[object, int] = {}
            traits.append(np.zeros(len(self), int))
            for row in np.flatnonzero(self.source.cautioned()).tolist():
                traits[-1][row] = seen.setdefault(tuple(self.source.cautions(row)), 1 + len(seen))
        for target, span in self._model.output_spans:
            if target.screen:
                traits.append(readings[span.start] > 1)
        for trait in traits:
            kinds = np.unique(kinds * (1 + trait.max(initial=0)) + trait, return_inverse=True)[1]
        examples = np.unique(kinds, return_index=True)[1]
        codes = [tuple(reason.code for reason in self[row].reasons) for row in examples.tolist()]
        return [codes[kind] for kind in kinds.tolist()]

    def table(self) -> tuple[Floats, NDArray[np.intp]]:
        """The pipeline's readings, with a column for each result, and the ranks of the statuses."""
        if type(self._status) is int:
            return np.array(self._readings)[:, None], np.array([self._status])
        return self._readings, self._status

    def _sound(self, rows: int | slice) -> Floats:
        readings, status = self.table()
        return np.where((status != BAD_SCAN) & np.isfinite(readings[rows]), readings[rows], np.nan)

    def _ranks(self) -> dict[str, Any]:
        uncautioned, ranks = ~self.source.cautioned(), {}
        for target, span in self._model.output_spans:
            if target.limit:
                earned = uncautioned & is_trusted(target, self._status) & (not target.useless)
                rank = target_verdict(target, target.limit, self._readings[span])
                ranks[target.name] = np.where(earned, rank, INCONCLUSIVE)
        return ranks


def _named(names: tuple[str, ...], ranks: PerScan) -> NDArray[np.str_]:
    named: NDArray[np.str_] = np.array(names).take(np.atleast_1d(ranks))
    return named
