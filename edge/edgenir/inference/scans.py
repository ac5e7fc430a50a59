"""The scans behind a batch of results, kept to explain any refusal when asked."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edgenir.inference import bands, batch, reasons
from edgenir.inference.alignment import SpectrumAligner
from edgenir.inference.decision import BAD_SCAN, NOTABLE_WIDENING, OUTLIER
from edgenir.inference.pipeline import T2, WIDENING, Q
from edgenir.inference.result import Repeats
from edgenir.inference.runtime import Runtime
from edgenir.modelfile.manifest import Manifest
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Reason, Spectra

_FIRST = np.zeros(1, np.intp)


class ReasonSource(ABC):
    """What results need to know besides the readings."""

    count: int
    samples: Sequence[str] | None
    repeats: Sequence[Repeats] | None = None
    any_cautions: bool

    @abstractmethod
    def cautions(self, row: int) -> list[Reason]:
        """What withholds the verdict from a sound result."""

    @abstractmethod
    def refusal(self, row: int, status: int, readings: list[float]) -> list[Reason]: ...

    def alarm(self, row: int) -> Reason:
        """Why the screen found the row atypical. Only a model of spectra has one."""
        raise NotImplementedError

    def wide_interval(self, row: int, widening: float) -> Reason:
        """Why the row's interval is wide. Only a model of spectra widens one."""
        raise NotImplementedError

    def refusal_kinds(self, readings: Floats, status: NDArray[np.intp]) -> NDArray[np.intp]:
        """Refused rows with the same number have the same reason codes."""
        return np.arange(self.count)

    def cautioned(self) -> NDArray[np.bool_]:
        """Which rows have cautions."""
        return np.full(self.count, self.any_cautions)


class SpectrumReasons(ReasonSource):
    _rows: NDArray[np.intp] = np.empty(0, np.intp)  # those that may need explaining

    def __init__(self, model: Runtime, spectra: Spectra, aligner: SpectrumAligner) -> None:
        self._model, self._aligner, self._faults = model, aligner, spectra.faults
        # Not `spectra` itself: pooled results would keep a whole file's values in memory.
        self._cautions, self._instruments = spectra.cautions, spectra.instruments
        self.count, self.samples = len(spectra.values), spectra.samples
        self.any_cautions = bool(spectra.cautions or spectra.instruments)

    def keep_one(self, values: Floats) -> None:
        self._rows, self._values = _FIRST, values.copy()

    def keep_all(self, values: Floats) -> None:
        self._rows, self._values = np.arange(len(values)), values.copy()

    def keep_unusual(self, values: Floats, status: NDArray[np.intp], widening: Floats) -> None:
        """Copy the scans that may need explaining, as the caller may reuse its array."""
        unusual = (status != batch.OK) | (widening > NOTABLE_WIDENING) | self._model.screens
        (self._rows,) = unusual.nonzero()
        self._values = values.take(self._rows, axis=0)

    def wide_interval(self, row: int, widening: float) -> Reason:
        kept = np.searchsorted(self._rows, row)
        scan = self._aligner(self._values[kept : kept + 1])[0]
        return reasons.wide_interval(self._manifest_for(row), scan, widening)

    def cautions(self, row: int) -> list[Reason]:
        cautions, instruments = list(self._cautions), self._instruments
        if instruments and not self._model.suits(instruments[row]):
            validated = self._model.manifest.instruments
            cautions.append(reasons.other_instrument(instruments[row], validated))
        return cautions

    def cautioned(self) -> NDArray[np.bool_]:
        if self._cautions or not self._instruments:
            return super().cautioned()
        foreign = {name for name in set(self._instruments) if not self._model.suits(name)}
        return np.array([name in foreign for name in self._instruments])

    def refusal(self, row: int, status: int, readings: list[float]) -> list[Reason]:
        if known := self._faults.get(row) or self._aligner.refusal:
            return [known]
        manifest, kept = self._manifest_for(row), np.searchsorted(self._rows, row)
        if status == BAD_SCAN:
            found = [reasons.bad_scan(manifest, self._aligner, self._values[kept], readings)]
            may_be_mixed_up = found[0].code == "out-of-scale"
        else:
            found = reasons.outlier(manifest, self._on_grid[kept], readings)
            may_be_mixed_up = status == OUTLIER
        mix_up = self._mix_ups[kept] if may_be_mixed_up else -1
        return [reasons.MIX_UPS[mix_up][0], *found] if mix_up >= 0 else found

    def alarm(self, row: int) -> Reason:
        scan = self._on_grid[np.searchsorted(self._rows, row)]
        manifest = self._model.manifest
        return reasons.atypical(bands.describe_spans(manifest, bands.screen_spans(manifest, scan)))

    def refusal_kinds(self, readings: Floats, status: NDArray[np.intp]) -> NDArray[np.intp]:
        kinds = np.arange(self.count)
        if self._aligner.refusal:
            return np.zeros_like(kinds) if not self._faults else kinds
        # The common refusals: another product or instrument, and so perhaps the whole file.
        t2, q, widening = readings[[T2, Q, WIDENING]][:, self._rows]
        uncertain = (t2 <= 1) & (q <= 1) & (widening > self._model.checks.max_widening)
        for cause, refused in enumerate([q > 1, uncertain]):
            refused &= status[self._rows] == OUTLIER
            if refused.any():
                mix_ups = 1 + self._mix_ups[refused]
                kinds[self._rows[refused]] = self.count + cause + 2 * mix_ups
        return kinds

    def _manifest_for(self, row: int) -> Manifest:
        return self._model.variant(self._instruments[row] if self._instruments else "").manifest

    @cached_property
    def _on_grid(self) -> Floats:
        return self._aligner(self._values)

    @cached_property
    def _mix_ups(self) -> NDArray[np.intp]:
        return reasons.find_mix_ups(self._model.pipeline, self._on_grid)
