"""The precision gate: a smaller graph is used only if it gives the float graph's answers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgenir.modelfile.manifest import Target, target_columns
from edgenir.operators import Network
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.quantization import DRIFT_TOLERANCE
from edgenir_devices.signals import Floats

LABEL_TOLERANCE = 0.005  # the share of labels that may change; it widens with the drift's
_INT8_ARITHMETIC = ("int8", "int8-mixed")
_SAFE_DRIFT_RATIO = 0.5
_NEAR_TIE = 1.25  # in size
_TRIAL_ROWS = 200  # of each kind
_REACH = 0.25  # of the way towards another spectrum, or away from it


class QuantizedVariant(NamedTuple):
    """One precision. `drift_ratio` is its worst drift over the allowed, so 1 is the edge."""

    network: Network
    drift_ratio: float

    @property
    def passes(self) -> bool:
        return self.drift_ratio <= 1


def is_slow(engine: str, precision: str) -> bool:
    """Return whether the engine takes longer over one scan at this precision than in float."""
    return precision == "int16-activations" or (engine == "onnx" and precision in _INT8_ARITHMETIC)


def trial_inputs(inputs: Floats) -> Floats:
    """Calibration inputs, and augmented ones that reach past them as new samples will."""
    random = np.random.default_rng(0)
    plain = inputs[random.permutation(len(inputs))[:_TRIAL_ROWS]]
    starts, others = inputs[random.integers(len(inputs), size=(2, _TRIAL_ROWS))]
    reach = random.uniform(-_REACH, _REACH, _TRIAL_ROWS).reshape(-1, *[1] * (inputs.ndim - 1))
    return np.concatenate([plain, starts + reach * (others - starts)], dtype=np.float32)


def drift_ratio(
    exact: Floats,
    rounded: Floats,
    targets: tuple[Target, ...],
    float_errors: Sequence[float],
    tolerance: float = DRIFT_TOLERANCE,
) -> float:
    constant = (np.ptp(rounded, axis=0) == 0) & (np.ptp(exact, axis=0) > 0)
    if not np.isfinite(rounded).all():
        return np.inf
    drift_ratios = []
    for target, columns, error in zip(targets, target_columns(targets), float_errors, strict=True):
        if constant[columns].all():
            return np.inf
        if target.classes:
            changed = exact[:, columns].argmax(axis=1) != rounded[:, columns].argmax(axis=1)
            drift_ratios.append(changed.mean() / (LABEL_TOLERANCE * tolerance / DRIFT_TOLERANCE))
        else:
            drift = np.sqrt(np.mean((exact[:, columns] - rounded[:, columns]) ** 2))
            drift_ratios.append(drift and drift / (tolerance * error))
    return float(max(drift_ratios))


def float_errors(data: Dataset, outputs: Floats) -> list[float]:
    """Return each target's RMSE over the scans answered. The gate does not read a class's."""
    firsts = [columns.start for columns in target_columns(data.targets)]
    squares = np.ma.masked_invalid((outputs[:, firsts] - data.references) ** 2)
    errors: list[float] = np.sqrt(squares.mean(axis=0).filled(np.nan)).tolist()
    return errors


def choose(
    exact: QuantizedVariant, others: Sequence[QuantizedVariant], *, two_dimensional: bool
) -> QuantizedVariant:
    """Return the smallest that passes and is not slow. No clock is read, so every machine agrees.

    On a near tie in size, float32 wins, then int8 arithmetic, then the least drift. That arithmetic
    drifts further on later samples and saves a 1-D network little time, so there it needs a margin.
    """
    max_drift_ratio = 1 if two_dimensional else _SAFE_DRIFT_RATIO
    usable = [
        each
        for each in (exact, *others)
        if each.passes and not is_slow(each.network.format, each.network.precision)
    ] or [exact]
    smallest = min(len(each.network.graph) for each in usable)
    return min(
        (each for each in usable if len(each.network.graph) <= _NEAR_TIE * smallest),
        key=lambda each: (
            each is not exact,
            each.network.precision not in _INT8_ARITHMETIC or each.drift_ratio > max_drift_ratio,
            each.drift_ratio,
        ),
    )
