"""Runs a model's operators and checks on spectra that are already on its grid."""

import numpy as np
from numpy import vdot
from numpy.typing import NDArray

from edgenir.inference.parts import JoinedProjection
from edgenir.inference.projection import Projection
from edgenir.modelfile.manifest import Checks, Head
from edgenir.operators import Dense, Operator, Snv, run
from edgenir.operators.base import energies
from edgenir_devices.signals import Floats

# The rows of a pipeline's readings. The model's outputs follow from OUTPUTS on.
POWER, VARIANCE, WIDENING, T2, Q, OUTPUTS = range(6)

_MIN_ENERGY, _MAX_ENERGY = 1e-100, 1e100  # between them, plain floats cannot overflow


class Pipeline:
    def __init__(
        self, front: tuple[Operator, ...], checks: Checks, heads: tuple[Head, ...]
    ) -> None:
        self.width = 1 + max((max(head.columns) for head in heads), default=-1)
        self.height = OUTPUTS + self.width
        linear = Dense(np.zeros((len(checks.centre), self.width)), np.zeros(self.width))
        self._front = front
        self.other_heads: list[Head] = []
        for head in heads:
            match head.chain, checks.snv:
                case ((Snv(), Dense() as dense), True) | ((Dense() as dense,), False):
                    linear.matrix[:, head.columns] += head.weight * dense.matrix
                    linear.offset[list(head.columns)] += head.weight * dense.offset
                case _:
                    self.other_heads.append(head)
        self.fused_heads = self.other_heads
        if len(self.other_heads) > 1:
            from edgenir.inference.fusion import fuse

            self.fused_heads = fuse(self.other_heads, len(checks.centre))
        self._projection = (JoinedProjection if checks.parts else Projection)(checks, linear)
        self.is_one_product = not (front or self.other_heads or checks.parts)
        self._max_widening = checks.max_widening
        self._max_energy = checks.max_power * len(checks.centre)

    def one(self, rows: Floats) -> list[float]:
        """Return the readings of a single row."""
        row = rows[0]
        energy = float(vdot(row, row))
        if not energy < self._max_energy:  # so nothing below can overflow and warn
            return self._one_as_table(rows)
        if self._front or self.fused_heads:
            with np.errstate(all="ignore"):
                return self._one_with_operators(rows, energy)
        return self._projection.one(row, energy)

    def few(self, rows: Floats) -> list[list[float]]:
        """Return the readings of each of a few rows. Only for a pipeline that `is_one_product`."""
        if vdot(rows, rows) < _MAX_ENERGY:
            return self._projection.few(rows, energies(rows).tolist())
        readings: list[list[float]] = self.table(rows).T.tolist()
        return readings

    def _one_with_operators(self, rows: Floats, energy: float) -> list[float]:
        if self._front:
            prepared = run(self._front, rows)
            prepared_energy = float(vdot(prepared, prepared))
            if not _MIN_ENERGY < prepared_energy < _MAX_ENERGY:
                return self._one_as_table(rows)
            readings = self._projection.one(prepared[0], prepared_energy)
            readings[POWER] = energy / rows.size  # signal checks are about the scan as it came
            readings[VARIANCE] = readings[POWER] - (float(rows.sum()) / rows.size) ** 2
        else:
            prepared, readings = rows, self._projection.one(rows[0], energy)
        for chain, columns, weight in self.fused_heads:
            for column, output in zip(columns, run(chain, prepared)[0].tolist(), strict=True):
                readings[OUTPUTS + column] += weight * output
        return readings

    def _one_as_table(self, rows: Floats) -> list[float]:
        readings: list[float] = self.table(rows)[:, 0].tolist()
        return readings

    def table(self, rows: Floats) -> Floats:
        """Return the readings of any number of rows, with a column for each."""
        if not len(rows):
            return np.empty((self.height, 0))
        with np.errstate(all="ignore"):
            prepared = run(self._front, rows)
            readings = self._projection.many(prepared)
            if self._front:  # signal checks are about the scan as it came
                readings[POWER] = energies(rows) / rows.shape[1]
                readings[VARIANCE] = readings[POWER] - rows.mean(axis=1) ** 2
            outputs = readings[OUTPUTS:]
            for head in self.fused_heads:
                outputs[list(head.columns)] += head.weight * run(head.chain, prepared).T
        return readings

    def passes_checks(self, rows: Floats) -> NDArray[np.bool_]:
        """Return whether T², Q and the widening are within their limits. No head is run."""
        with np.errstate(all="ignore"):
            readings = self._projection.many(run(self._front, rows))
        within: NDArray[np.bool_] = (readings[T2] <= 1) & (readings[Q] <= 1)
        within &= readings[WIDENING] <= self._max_widening
        return within
