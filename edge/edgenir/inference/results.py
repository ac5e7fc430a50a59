"""A batch of results, held as arrays. A row object is made only when it is asked for."""

from collections.abc import Iterator, Sequence
from math import isfinite
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray

from edgenir.inference import reasons
from edgenir.inference.intake import Intake
from edgenir.inference.pipeline import DISTANCE, OUTPUTS, RESIDUAL
from edgenir.inference.projection import PerScan
from edgenir.inference.result import Prediction, Result
from edgenir.inference.verdict import (
    BAD_SCAN,
    INCONCLUSIVE,
    OK,
    PASS,
    STATUSES,
    VERDICTS,
    target_verdict,
)
from edgenir.modelfile.manifest import Target
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Reason, Spectra

if TYPE_CHECKING:
    from edgenir.model import Model

_record = tuple.__new__  # builds a NamedTuple in half the time of calling it


class Results(Sequence[Result]):
    __slots__ = ("_intake", "_model", "_readings", "_refused", "_spectra", "_status")

    def __init__(
        self, model: "Model", spectra: Spectra, intake: Intake, readings: PerScan, status: PerScan
    ) -> None:
        self._model, self._spectra, self._intake = model, spectra, intake
        self._readings, self._status = readings, status
        # Refusals are explained on demand, by when the caller may have reused its array.
        self._refused: dict[int, Floats] = {}
        if type(status) is not int or status != OK:
            rows = np.flatnonzero(status != OK)
            self._refused = dict(zip(rows.tolist(), spectra.values[rows], strict=True))

    def __len__(self) -> int:
        return len(self._spectra.values)

    def __iter__(self) -> Iterator[Result]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"<Results: {len(self)} from {self._model.name}, {len(self._refused)} refused>"

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> list[Result]: ...
    def __getitem__(self, index: int | slice) -> Result | list[Result]:
        readings, status, row = self._readings, self._status, 0
        if index != 0 or type(status) is not int:
            rows = range(len(self))[index]
            if isinstance(rows, range):
                return [self[row] for row in rows]
            row = rows
            if type(status) is not int:
                readings, status = readings[:, row].tolist(), int(status[row])
        model, spectra = self._model, self._spectra
        why = [] if status == OK else self._refusal(row, status, readings)
        if spectra.cautions or spectra.instruments:
            why += self._cautions(row)
        earned = not why
        predictions, worst = {}, None
        for target, span in model.output_spans:
            outputs, verdict = readings[span], None
            if target.useless:
                why.append(reasons.useless(target))
            if target.limit:
                rank = target_verdict(target, target.limit, outputs, earned)
                verdict = VERDICTS[rank]
                if worst is None or rank < worst:
                    worst = rank
                if rank == INCONCLUSIVE and earned and not target.useless:
                    why.append(reasons.near_limit(target))
            predictions[target.name] = _prediction(target, outputs, status, verdict)
        distance, residual = readings[DISTANCE], readings[RESIDUAL]
        if status == BAD_SCAN or not isfinite(distance + residual):
            distance = residual = None
        fields = (
            str(row + 1) if spectra.samples is None else spectra.samples[row],
            model.name,
            model.checksum,
            STATUSES[status],
            None if worst is None else VERDICTS[worst],
            why,
            predictions,
            {"distance": distance, "residual": residual},
        )
        return _record(Result, fields)

    @property
    def samples(self) -> Sequence[str]:
        return self._spectra.samples or [str(row + 1) for row in range(len(self))]

    @property
    def statuses(self) -> NDArray[np.str_]:
        return _named(STATUSES, self._status)

    @property
    def raw(self) -> Floats:
        """Unchecked outputs, a column for each number or class label. NaN for a bad scan."""
        return self._sound_readings()[OUTPUTS:].T

    @property
    def checks(self) -> dict[str, Floats]:
        readings = self._sound_readings()
        return {"distance": readings[DISTANCE], "residual": readings[RESIDUAL]}

    def verdicts(self, target: str | None = None) -> NDArray[np.str_]:
        """Overall or for one target; "" where there is no limit."""
        ranks = self._ranks()
        chosen = [rank for name, rank in ranks.items() if target in (None, name)]
        if not chosen:
            return np.full(len(self), "")
        return _named(VERDICTS, np.minimum.reduce(chosen))

    def reason_codes(self) -> list[tuple[str, ...]]:
        """Each result's codes. Trusted rows with the same verdicts share one explanation."""
        kinds = np.where(self._earned(), 0, -1 - np.arange(len(self)))
        for rank in self._ranks().values():
            kinds = np.unique(2 * kinds + (rank == INCONCLUSIVE), return_inverse=True)[1]
        _, examples, kind_of = np.unique(kinds, return_index=True, return_inverse=True)
        codes = [tuple(reason.code for reason in self[row].reasons) for row in examples.tolist()]
        return [codes[kind] for kind in kind_of.tolist()]

    @property
    def clear(self) -> NDArray[np.bool_]:
        """Which results are trusted and did not fail."""
        clear = self._earned() & all(not target.useless for target in self._model.targets)
        for rank in self._ranks().values():
            clear &= rank == PASS
        return clear

    @property
    def all_clear(self) -> bool:
        return bool(self.clear.all())

    def _sound_readings(self) -> Floats:
        readings = np.asarray(self._readings).reshape(len(self._readings), len(self))
        return np.where((self._status != BAD_SCAN) & np.isfinite(readings), readings, np.nan)

    def _earned(self) -> NDArray[np.bool_]:
        earned: NDArray[np.bool_] = np.atleast_1d(self._status == OK) & (not self._spectra.cautions)
        if self._spectra.instruments:
            earned &= [self._model.suits(name) for name in self._spectra.instruments]
        return earned

    def _ranks(self) -> dict[str, Any]:
        earned = self._earned()
        with np.errstate(invalid="ignore"):
            return {
                target.name: target_verdict(target, target.limit, self._readings[span], earned)
                for target, span in self._model.output_spans
                if target.limit
            }

    def _cautions(self, row: int) -> list[Reason]:
        cautions, instruments = list(self._spectra.cautions), self._spectra.instruments
        if instruments and not self._model.suits(instruments[row]):
            validated = self._model.manifest.instruments
            cautions.append(reasons.other_instrument(instruments[row], validated))
        return cautions

    def _refusal(self, row: int, status: int, readings: list[float]) -> list[Reason]:
        if known := self._spectra.faults.get(row) or self._intake.refusal:
            return [known]
        manifest, scan = self._model.manifest, self._refused[row]
        if status == BAD_SCAN:
            return [reasons.bad_scan(manifest, self._intake, scan, readings)]
        on_grid = self._intake(scan[None])[0]
        return reasons.outlier(manifest, self._model.pipeline, on_grid, readings)


def _named(names: tuple[str, ...], ranks: PerScan) -> NDArray[np.str_]:
    named: NDArray[np.str_] = np.array(names).take(np.atleast_1d(ranks))
    return named


def _prediction(
    target: Target, outputs: list[float], status: int, verdict: str | None
) -> Prediction:
    raw: Any = outputs[0]
    low = high = probabilities = None
    if status != OK and (status == BAD_SCAN or not isfinite(sum(outputs))):
        raw = None
    elif target.classes:
        raw = target.classes[outputs.index(max(outputs))]
        if status == OK:
            probabilities = dict(zip(target.classes, outputs, strict=True))
    elif status == OK and target.interval:
        low, high = raw - target.interval.margin, raw + target.interval.margin
    value = raw if status == OK else None
    return _record(Prediction, (value, low, high, raw, target.unit, verdict, probabilities))
