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
_CLEARLY_SLOWER = 1.1
_NEAR_TIE = 1.25  # in size
_TRIAL_ROWS = 200  # of each kind
_REACH = 0.25  # of the way towards another spectrum, or away from it


class QuantizedVariant(NamedTuple):
    """One precision, measured. `strain` is its worst drift over the allowed, so 1 is the edge."""

    network: Network
    seconds: float
    drift_ratio: float

    @property
    def passes(self) -> bool:
        return self.drift_ratio <= 1

    def slower_than(self, other: "QuantizedVariant") -> bool:
        return self.seconds > _CLEARLY_SLOWER * other.seconds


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
    """Each target's RMSE over the scans answered. The gate does not read a class's."""
    firsts = [columns.start for columns in target_columns(data.targets)]
    squares = np.ma.masked_invalid((outputs[:, firsts] - data.references) ** 2)
    errors: list[float] = np.sqrt(squares.mean(axis=0).filled(np.nan)).tolist()
    return errors


def choose(variants: Sequence[QuantizedVariant]) -> QuantizedVariant:
    """The smallest that passes and is not clearly slower than float; on a near tie, the fastest.

    The first rung is the float one. Among those equally fast, the most accurate wins.
    """
    fit = [
        variants[0],
        *(
            variant
            for variant in variants
            if variant.passes and not variant.slower_than(variants[0])
        ),
    ]
    smallest = min(len(variant.network.graph) for variant in fit)
    small = [variant for variant in fit if len(variant.network.graph) <= _NEAR_TIE * smallest]
    fastest = min(small, key=lambda variant: variant.seconds)
    quick = [variant for variant in small if not variant.slower_than(fastest)]
    return min(quick, key=lambda variant: variant.drift_ratio)
