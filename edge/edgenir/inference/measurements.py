"""The named features behind a batch of results, kept to explain any refusal when asked."""

from collections.abc import Sequence

import numpy as np

from edgenir.inference.scans import ReasonSource
from edgenir.modelfile.manifest import Manifest
from edgenir.operators import run
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Reason


class FeatureReasons(ReasonSource):
    any_cautions = False

    def __init__(
        self, manifest: Manifest, names: Sequence[str], rows: Floats, samples: Sequence[str] | None
    ) -> None:
        self._manifest, self._names, self._rows = manifest, names, rows
        self.count, self.samples = len(rows), samples

    def cautions(self, row: int) -> list[Reason]:
        return []

    def refusal(self, row: int, status: int, readings: list[float]) -> list[Reason]:
        values = self._rows[row]
        if np.isnan(values).any():
            return [not_measured(self._names[np.isnan(values).argmax()])]
        checks = self._manifest.checks
        with np.errstate(all="ignore"):
            centred = run(self._manifest.front, values[None])[0] - checks.centre
            shares = centred * (
                (checks.weights * (checks.components @ centred)) @ checks.components
            )
        odd = shares.argmax()
        text = (
            f"The fruit is unlike those that the model was trained on, most of all in its "
            f"{self._names[odd]} of {values[odd]:.4g}. Check the units, or grade it by hand."
        )
        return [Reason("unlike-calibration", text)]


def not_measured(name: str) -> Reason:
    return Reason("not-measured", f"The {name} is missing. Measure it, or grade the fruit by hand.")
