"""A model as a plain function of the spectrum, with its gradients."""

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import takewhile

import numpy as np

from edgenir.modelfile.manifest import Head
from edgenir.operators import Operator, Resample, Scalogram, run
from edgenir_devices.signals import Floats
from edgenir_models.explanation.finite_differences import scaled_steps, slopes_at
from edgenir_models.explanation.pullbacks import PULLBACKS, inputs_along, pull_back

_PROBE_REACH = 0.2  # of an output's spread: well above the rounding of integers


class Branch:
    """A head, cut where gradients can no longer be derived. The rest is probed, as a black box."""

    def __init__(self, head: Head, typical: Floats) -> None:
        self.head, self._typical = head, typical
        known = tuple(takewhile(lambda operator: operator.kind in PULLBACKS, head.chain))
        if len(known) < len(head.chain):  # a scalogram has too many values to move one by one
            known = tuple(takewhile(lambda operator: not isinstance(operator, Scalogram), known))
        self._known, self.probed = known, head.chain[len(known) :]

    @cached_property
    def _steps(self) -> Floats:
        inputs = run(self._known, self._typical)
        return scaled_steps(partial(run, self.probed), inputs, _PROBE_REACH)

    def gradients(self, rows: Floats, outputs: Sequence[int]) -> list[Floats]:
        """For each of the head's own `outputs`, a row for each spectrum."""
        stages = inputs_along(self._known, rows)
        if self.probed:
            function = partial(run, self.probed)
            seeds = np.array([slopes_at(function, row, self._steps) for row in stages[-1]])
            seeds = np.nan_to_num(seeds)
        else:
            seeds = np.tile(np.eye(len(self.head.columns)), (len(rows), 1, 1))
        return [pull_back(self._known, stages, seeds[:, output]) for output in outputs]


class FloatModel:
    """Gives the outputs at `columns`. Each head's chain starts from the spectrum."""

    def __init__(self, heads: Sequence[Head], columns: Sequence[int], typical: Floats) -> None:
        self.columns = list(columns)
        self.branches = [Branch(head, typical) for head in heads if {*head.columns} & {*columns}]
        self.probed = any(branch.probed for branch in self.branches)

    def __call__(self, rows: Floats) -> Floats:
        outputs = np.zeros((len(rows), len(self.columns)))
        for head in (branch.head for branch in self.branches):
            ours, theirs = self._shared(head)
            outputs[:, ours] += head.weight * run(head.chain, rows)[:, theirs]
        return outputs

    def gradients(self, rows: Floats) -> Floats:
        """Outputs by spectra by wavelengths."""
        gradients = np.zeros((len(self.columns), *rows.shape))
        for branch in self.branches:
            ours, theirs = self._shared(branch.head)
            gradients[ours] += branch.head.weight * np.array(branch.gradients(rows, theirs))
        return gradients

    def _shared(self, head: Head) -> tuple[list[int], list[int]]:
        """Where the columns that both have lie among this model's, and among the head's."""
        both = [column for column in self.columns if column in head.columns]
        return list(map(self.columns.index, both)), list(map(head.columns.index, both))


def onto_input(values: Floats, chain: Sequence[Operator], axis: Floats) -> Floats:
    """Rows of values for the points that `chain` gives, moved to `axis`, with 0 where it crops."""
    kept = run([step for step in chain if isinstance(step, Resample)], axis[None])[0]
    order = np.argsort(kept)
    return np.array([np.interp(axis, kept[order], row[order], 0, 0) for row in values])
