"""A classifier's outputs, be they probabilities or decision scores, as probabilities."""

from typing import Any

import numpy as np

from edgenir.operators import Affine, Dense, Operator, Softmax, run
from edgenir_devices.signals import Floats

SCORES_NOTE = "made from decision scores, so they rank classes but are not frequencies"
_ROUNDING = 0.02  # of a probability that has been through int8


def are_probabilities(outputs: Floats) -> bool:
    outputs = outputs[np.isfinite(outputs).all(axis=1)]
    return bool((outputs >= -_ROUNDING).all() and np.allclose(outputs.sum(1), 1, atol=_ROUNDING))


def with_softmax(scores: list[Operator], rows: Floats) -> list[Operator]:
    """Append a softmax to the chain. A lone score is that of the second of two classes."""
    if run(scores, rows[:1]).size == 1:
        scores = [*scores, Dense(np.array([[0.0, 1.0]]), np.zeros(2))]
    return [*scores, Softmax()]


def with_probabilities(chain: list[Operator], rows: Floats, labels: Any) -> list[Operator]:
    """Return the chain, made to give class probabilities.

    `labels` are the positions of the source's own classes for `rows`. They settle which way scores
    point: in ONNX, those of a two-class SVM are lowest for its label.
    """
    if are_probabilities(run(chain, rows)):
        return chain
    ways = [chain, [*chain, Affine(-np.ones(1), np.zeros(1))]]
    chains = [with_softmax(way, rows) for way in ways]
    return max(chains, key=lambda each: int((run(each, rows).argmax(axis=1) == labels).sum()))
