"""Undoes the scaling or the logarithm that a target was given for training."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from edgenir.modelfile.manifest import Head
from edgenir.operators import Affine, Exp, Operator
from edgenir_converters.importers.probing import reproduces
from edgenir_devices.errors import ModelError
from edgenir_devices.signals import Floats

#: Each logarithm's rate and shift, where target = exp(rate * output) + shift.
LOGARITHMS = {"ln": (1.0, 0.0), "log10": (math.log(10), 0.0), "log1p": (1.0, -1.0)}


def exponential(rate: Floats, scale: Floats, shift: Floats) -> list[Operator]:
    """Return the chain for scale * exp(rate * x) + shift, with an entry for each column."""
    return [Affine(rate, np.zeros_like(rate)), Exp(), Affine(scale, shift)]


def read_inverse(undo: Callable[[Floats], Floats], outputs: Floats) -> list[Operator] | None:
    """Return `undo` as operators, if it is linear or exponential over `outputs`."""
    middle, step = outputs.mean(axis=0), np.ptp(outputs, axis=0) / 2
    step = np.where(step > 0, step, 1)
    low, centre, high = undo(np.array([middle - step, middle, middle + step]))
    wanted, slope = undo(outputs), (high - low) / (2 * step)
    linear: list[Operator] = [Affine(slope, centre - slope * middle)]
    if reproduces(linear, outputs, wanted):
        return linear
    # From one even step to the next, an exponential's rise grows by a fixed factor.
    with np.errstate(all="ignore"):
        growth = (high - centre) / (centre - low)
        rate, height = np.log(growth) / step, (high - centre) / (growth - 1)
        curve = exponential(rate, height * np.exp(-rate * middle), centre - height)
        return curve if reproduces(curve, outputs, wanted) else None


def require_one_head_per_column(heads: Sequence[Head]) -> None:
    """Refuse an average of several models under a logarithm.

    A model file averages its heads last, which is too late for an exponential.
    """
    columns = [column for head in heads for column in head.columns]
    if len(set(columns)) < len(columns):
        raise ModelError(
            "An average of several models cannot be converted under a logarithm. Take the "
            "logarithm inside each member, or convert one member."
        )


def for_head(head: Head, chain: Sequence[Operator]) -> Head:
    """Append a chain that works column by column to a head that has some of the columns."""
    own = list(head.columns)
    parts = [
        Affine(part.scale[own], part.offset[own]) if isinstance(part, Affine) else part
        for part in chain
    ]
    return head._replace(chain=(*head.chain, *parts))
