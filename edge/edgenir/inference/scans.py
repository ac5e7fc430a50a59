"""The scans behind a batch of results, kept to explain any refusal when asked."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from edgenir.inference import bands, reasons
from edgenir.inference.alignment import SpectrumAligner
from edgenir.inference.decision import BAD_SCAN, OK, OUTLIER
from edgenir.inference.pipeline import Q
from edgenir.inference.projection import PerScan
from edgenir.inference.result import Repeats
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Reason, Spectra

if TYPE_CHECKING:
    from edgenir.model import Model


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

    @abstractmethod
    def alarm(self, row: int) -> Reason:
        """Why the screen found the row atypical."""

    def refusal_kinds(self, readings: Floats, status: NDArray[np.intp]) -> NDArray[np.intp]:
        """Refused rows with the same number have the same reason codes."""
        return np.arange(self.count)

    def cautioned(self) -> NDArray[np.bool_]:
        """Which rows have cautions."""
        return np.full(self.count, self.any_cautions)


class SpectrumReasons(ReasonSource):
    _rows: NDArray[np.intp] = np.empty(0, np.intp)  # those that may need explaining

    def __init__(
        self, model: "Model", spectra: Spectra, aligner: SpectrumAligner, status: PerScan
    ) -> None:
        self._model, self._aligner, self._faults = model, aligner, spectra.faults
        # Not `spectra` itself: pooled results would keep a whole file's values in memory.
        self._cautions, self._instruments = spectra.cautions, spectra.instruments
        self.count, self.samples = len(spectra.values), spectra.samples
        self.any_cautions = bool(spectra.cautions or spectra.instruments)
        if type(status) is not int or status != OK or model.screens:
            # Copied now, because the caller may reuse its array before it asks for the reasons.
            self._rows = np.flatnonzero((status != OK) | model.screens)
            self._values = spectra.values[self._rows]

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
        manifest, kept = self._model.manifest, np.searchsorted(self._rows, row)
        if status == BAD_SCAN:
            return [reasons.bad_scan(manifest, self._aligner, self._values[kept], readings)]
        found = reasons.outlier(manifest, self._on_grid[kept], readings)
        mix_up = self._mix_ups[kept]
        return [reasons.MIX_UPS[mix_up][0], *found] if mix_up >= 0 and status == OUTLIER else found

    def alarm(self, row: int) -> Reason:
        scan = self._on_grid[np.searchsorted(self._rows, row)]
        manifest = self._model.manifest
        return reasons.atypical(bands.describe_spans(manifest, bands.screen_spans(manifest, scan)))

    def refusal_kinds(self, readings: Floats, status: NDArray[np.intp]) -> NDArray[np.intp]:
        kinds = np.arange(self.count)
        if self._aligner.refusal:
            return np.zeros_like(kinds) if not self._faults else kinds
        # The common refusal: another product or instrument, and so perhaps the whole file.
        unlike = (status[self._rows] == OUTLIER) & (readings[Q, self._rows] > 1)
        if unlike.any():
            kinds[self._rows[unlike]] = -2 - self._mix_ups[unlike]
        return kinds

    @cached_property
    def _on_grid(self) -> Floats:
        return self._aligner(self._values)

    @cached_property
    def _mix_ups(self) -> NDArray[np.intp]:
        return reasons.find_mix_ups(self._model.pipeline, self._on_grid)
