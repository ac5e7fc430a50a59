"""Turns a model's outputs into the plain numbers and labels that scikit-learn expects."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgenir.inference.prediction import SCREEN_LABELS
from edgenir.modelfile.manifest import Target, target_columns
from edgenir_devices.readers.cells import label_key
from edgenir_devices.signals import Floats
from edgenir_models.calibration import Calibration


class PlainAnswers:
    """Gives a column for each target, or one flat array for a single target.

    A model's labels are text, and scikit-learn's metrics want the values of `y` back.
    """

    def __init__(self, targets: tuple[Target, ...], y: Any) -> None:
        self._targets = targets
        given = {label_key(str(value).strip()): value for value in np.asarray(y, object).ravel()}
        self.labels = [
            np.array(SCREEN_LABELS)
            if target.screen
            else np.array([given.get(label_key(label), label) for label in target.classes])
            for target in targets
        ]

    def of(self, outputs: Floats) -> np.ndarray:
        """Return the answers for the model's raw outputs."""
        spans = enumerate(target_columns(self._targets))
        return self._side_by_side([self._column(at, outputs[:, span]) for at, span in spans])

    def held_out(self, calibration: Calibration, rows: int) -> np.ndarray:
        """Return each row's held-out answer, with NaN or None where it was never held out."""
        columns = []
        for at, target in enumerate(self._targets):
            held_out = calibration.tested[target.name].held_out
            answers = self._column(at, held_out.outputs)
            columns.append(np.full(rows, np.nan if answers.dtype.kind == "f" else None))
            columns[-1][held_out.data.rows] = answers
        return self._side_by_side(columns)

    def _column(self, position: int, outputs: Floats) -> np.ndarray:
        target, labels = self._targets[position], self.labels[position]
        if target.screen:
            return np.asarray(labels[1 * ~(outputs[:, 0] <= 1)])
        if target.classes:
            called, sound = labels[outputs.argmax(axis=1)], np.isfinite(outputs).all(axis=1)
            return np.asarray(called if sound.all() else np.where(sound, called, np.array(None)))
        return outputs[:, 0]

    def _side_by_side(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        if len(columns) == 1:
            return columns[0]
        mixed = any(target.width > 1 for target in self._targets)
        return np.column_stack([each.astype(object) if mixed else each for each in columns])
