"""What every technique is given, and what it gives back."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from edgenir.model import Model
from edgenir.modelfile.manifest import Target
from edgenir_devices.signals import Floats
from edgenir_devices.spectra import Spectra
from edgenir_models.explanation import shapley
from edgenir_models.explanation.finite_differences import scaled_steps, slopes_at
from edgenir_models.explanation.float_model import FloatModel
from edgenir_models.explanation.scatter import without_scatter
from edgenir_models.methods.base import Progress

_BLOCK = 16
_FINE_REACH = 0.01  # of an output's spread: far above float32's rounding, and still a straight line


class DoesNotApplyError(Exception):
    """Its message says why, in the user's words."""


class Output(NamedTuple):
    """One column of a model: a number, the probability of the class `label`, or a distance."""

    target: Target
    column: int
    label: str | None = None

    @property
    def name(self) -> str:
        return self.target.name if self.label is None else f"{self.target.name} = {self.label}"

    @property
    def unit(self) -> str:
        if self.target.width == 1:
            return self.target.unit or self.target.name
        return "distance over its limit" if self.target.screen else "probability"


class Finding(NamedTuple):
    """`curve` has a value for each wavelength, and `detail` a row for each spectrum or scale."""

    curve: Floats
    note: str
    detail: Floats | None = None


@dataclass
class Study:
    """Work that serves all outputs at once. Arrays are outputs by spectra by wavelengths."""

    model: Model
    function: FloatModel
    data: Spectra  # all that was given, on the model's grid
    rows: Floats  # the spectra to explain
    differenced: Floats  # those of them that there is time to take finite differences of
    seed: int
    progress: Progress

    def position(self, output: Output) -> int:
        return self.function.columns.index(output.column)

    @cached_property
    def answers(self) -> Floats:
        return self.function(self.rows).T

    @cached_property
    def gradients(self) -> Floats:
        blocks = []
        for start in range(0, len(self.rows), _BLOCK):
            self.progress("Gradients", start, len(self.rows))
            blocks.append(self.function.gradients(self.rows[start : start + _BLOCK]))
        return np.concatenate(blocks, axis=1)

    @cached_property
    def steps(self) -> Floats:
        return scaled_steps(self.function, self.rows, _FINE_REACH)

    @cached_property
    def differences(self) -> Floats:
        slopes = []
        for done, row in enumerate(self.differenced):
            self.progress("Finite differences", done, len(self.differenced))
            slopes.append(slopes_at(self.function, row, self.steps))
        return np.stack(slopes, axis=1)

    @cached_property
    def levelled(self) -> Floats:
        return without_scatter(self.function, self.rows)

    @cached_property
    def expected_gradients(self) -> Floats:
        return shapley.expected_gradients(self.function, self.levelled, self.seed, self.progress)

    @cached_property
    def sampled_orders(self) -> Floats:
        return shapley.sampled_orders(self.function, self.levelled, self.seed, self.progress)
