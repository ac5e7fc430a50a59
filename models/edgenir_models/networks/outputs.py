"""What a network is asked for: standardized numbers, and logits for classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgenir.modelfile.manifest import Head, target_columns
from edgenir.operators import Dense, Operator, Softmax
from edgenir_converters.building.assembly import run_heads
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.deep import tf
from edgenir_devices.signals import Floats


class Outputs(Operator):
    """As an operator, it turns a network's outputs into the model's. `heads` is its stored form."""

    kind = "outputs"

    def __init__(self, data: Dataset) -> None:
        self._spans = list(zip(data.targets, target_columns(data.targets), strict=True))
        self._classes = [span for target, span in self._spans if target.classes]
        self._numbers = [span.start for target, span in self._spans if not target.classes]
        self.width = sum(target.width for target in data.targets)
        self._mean, self._spread = np.zeros(self.width), np.ones(self.width)
        numbers = self.wanted(data.references)[:, self._numbers]
        self._mean[self._numbers] = numbers.mean(axis=0)
        self._spread[self._numbers] = np.where(np.ptp(numbers, axis=0), numbers.std(axis=0), 1)

    def __call__(self, rows: Floats) -> Floats:
        return run_heads(self.heads(()), rows)

    def heads(self, chain: Sequence[Operator]) -> list[Head]:
        """`chain` ends in the network. Numbers share a head, and each set of classes has one."""

        def head(columns: list[int], *after: Operator) -> Head:
            pick = Dense(np.diag(self._spread)[:, columns], self._mean[columns])
            return Head((*chain, pick, *after), tuple(columns))

        heads = [head(self._numbers)] if self._numbers else []
        return heads + [head(list(range(self.width))[span], Softmax()) for span in self._classes]

    def wanted(self, references: Floats) -> Floats:
        columns = [
            np.eye(target.width)[values.astype(int)] if target.classes else values
            for (target, _), values in zip(self._spans, references.T, strict=True)
        ]
        return self.standardized(np.column_stack(columns))

    def standardized(self, answers: Floats) -> Floats:
        return (answers - self._mean) / self._spread

    def loss(self, given: Any, wanted: Any) -> Any:
        """Return the targets' mean of 1 - R² for a number, and of cross-entropy for a class."""
        losses = [tf.square(given[:, column] - wanted[:, column]) for column in self._numbers]
        for span in self._classes:
            shares = tf.maximum(wanted[:, span], 1e-6)  # a teacher's may stray below zero
            shares /= tf.reduce_sum(shares, axis=1, keepdims=True)
            losses.append(-tf.reduce_sum(shares * tf.nn.log_softmax(given[:, span]), axis=1))
        return tf.reduce_mean(losses)
