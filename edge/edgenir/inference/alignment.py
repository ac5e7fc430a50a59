"""Brings scans to a model's grid and signal, or says why that cannot be done."""

import numpy as np

from edgenir.modelfile.manifest import SpectrumInput
from edgenir_devices.axes import convert_axis, describe_range
from edgenir_devices.resampling import Resampler
from edgenir_devices.signals import UNKNOWN, Floats, convert_signal, convertible
from edgenir_devices.spectra import Reason, Spectra

_ONE_STEP = 1.02  # with room for rounded headers
_WIDEST_GAP = 4.5  # in steps; a coarser scan has lost bands that the model uses


class SpectrumAligner:
    """Converts scans that have the axis and signal of `example`, unless it has a `refusal`."""

    def __init__(self, wanted: SpectrumInput, example: Spectra) -> None:
        self.axis, self.axis_unit, self.signal = example.axis, example.axis_unit, example.signal
        self._wanted_signal = (
            self.signal if UNKNOWN in (self.signal, wanted.signal) else wanted.signal
        )
        self._resample: Resampler | None = None
        self.refusal = _signal_refusal(self.signal, self._wanted_signal)
        if self.axis_unit != wanted.axis_unit or not np.array_equal(self.axis, wanted.axis):
            # Always in nm, so that the answer does not depend on the unit of either axis.
            scan_nm = convert_axis(self.axis, self.axis_unit, "nm")
            model_nm = convert_axis(wanted.axis, wanted.axis_unit, "nm")
            self.refusal = _range_refusal(scan_nm, model_nm, wanted, example) or self.refusal
            if not self.refusal:
                self._resample = Resampler(scan_nm, model_nm)
        self.converts = self._resample is not None or self.signal != self._wanted_signal

    def __call__(self, values: Floats) -> Floats:
        if self.signal != self._wanted_signal:
            values = convert_signal(values, self.signal, self._wanted_signal)
        if self._resample is None:
            return values
        with np.errstate(all="ignore"):
            return self._resample(values)

    def points_used(self) -> np.ndarray:
        """Which of the scan's own points reach the model."""
        if self._resample is None:
            return np.arange(len(self.axis))
        return np.unique(self._resample.points)


def _sorted_distinct(axis: Floats) -> Floats:
    return np.array(sorted(set(axis.tolist())))


def _signal_refusal(given: str, wanted: str) -> Reason | None:
    if convertible(given, wanted):
        return None
    return Reason(
        "wrong-signal",
        f"The scan holds {given}, which cannot be turned into the model's {wanted}. "
        f"Export it as {wanted}, or correct its label with --signal.",
    )


def _range_refusal(
    scan_nm: Floats, model_nm: Floats, wanted: SpectrumInput, example: Spectra
) -> Reason | None:
    have, need = _sorted_distinct(scan_nm), _sorted_distinct(model_nm)
    needed = describe_range(wanted.axis, wanted.axis_unit)
    steps = np.diff(need)
    if (
        len(have) < 2
        or have[0] - need[0] > _ONE_STEP * steps[0]
        or need[-1] - have[-1] > _ONE_STEP * steps[-1]
    ):
        covered = convert_axis(example.axis, example.axis_unit, wanted.axis_unit)
        return Reason(
            "wrong-range",
            f"The scan covers {describe_range(covered, wanted.axis_unit)}, and the model needs "
            f"{needed}. Use an instrument and settings that cover it.",
        )
    right = np.clip(np.searchsorted(have, need), 1, len(have) - 1)
    to_nearest = np.minimum(np.abs(have[right] - need), np.abs(need - have[right - 1]))
    # An oversampled model may take a coarser scan, but never one with a hole in it.
    allowed = np.maximum(_WIDEST_GAP * np.gradient(need), (need[-1] - need[0]) / 50)
    uncovered = 2 * to_nearest > allowed
    if uncovered.any():
        edge = right[uncovered][0]
        gap = convert_axis(have[edge - 1 : edge + 1], "nm", wanted.axis_unit)
        return Reason(
            "wrong-range",
            f"The scan has no points from {describe_range(gap, wanted.axis_unit)}, and the model "
            f"needs all of {needed}. Scan or export the whole range at full resolution.",
        )
    return None
