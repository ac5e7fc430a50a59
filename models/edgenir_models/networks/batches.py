"""Batches of inputs and wanted outputs. Scalograms are made a batch at a time, and never kept."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from edgenir_converters.building.dataset import Dataset
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats
from edgenir_models.networks.augmentation import MIX, mix, vary
from edgenir_models.networks.inputs import Inputs
from edgenir_models.networks.outputs import Outputs
from edgenir_models.networks.teacher import Teacher

BATCH = 32
_MIXED = 24  # of a batch


class BatchGenerator:
    def __init__(
        self, data: Dataset, inputs: Inputs, outputs: Outputs, augmentation: Sequence[str] = ()
    ) -> None:
        self._inputs, self._scans = inputs, data.X
        self._prepared = inputs.prepare(self._scans)
        if not np.isfinite(self._prepared).all():
            raise InputError("The steps leave values that are not finite. Choose other --steps.")
        self._wanted = outputs.wanted(data.references)
        self._changes = [name for name in augmentation if name != MIX]
        self._spread = float(self._scans.std(axis=0).mean())
        mixes = MIX in augmentation
        self._teacher = Teacher(self._prepared, self._wanted, data.groups) if mixes else None
        self.batches_per_epoch = math.ceil(len(data) / BATCH)

    def unaugmented(self) -> Iterator[tuple[Floats, Floats]]:
        for start in range(0, len(self._scans), BATCH):
            rows = slice(start, start + BATCH)
            yield self._inputs.batch(self._prepared[rows]), self._wanted[rows].astype(np.float32)

    def epoch(self, random: np.random.Generator) -> Iterator[tuple[Floats, Floats]]:
        # Wrapping round keeps every batch full, which batch normalisation needs.
        order = random.permutation(len(self._scans))
        for rows in np.resize(order, (self.batches_per_epoch, BATCH)):
            prepared, wanted = self._prepared[rows], self._wanted[rows]
            if self._changes:
                scans = vary(self._scans[rows], self._changes, self._spread, random)
                varied = self._inputs.prepare(scans)
                prepared = np.where(
                    np.isfinite(varied).all(axis=1, keepdims=True), varied, prepared
                )
            if self._teacher:
                mixed = random.permutation(BATCH)[:_MIXED]
                prepared[mixed] = mix(self._prepared[rows[mixed]], self._prepared, random)
                wanted[mixed] = self._teacher(prepared[mixed])
            yield self._inputs.batch(prepared), wanted.astype(np.float32)
