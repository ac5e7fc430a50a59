"""Fits a network's input shape to the spectra or scalograms that it will be given."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from edgenir.operators import Flatten, Operator
from edgenir_devices.errors import ModelError


class Fit(NamedTuple):
    """`shape` is one input's, with no size left open. `adapter` goes before the network."""

    shape: tuple[int, ...]
    adapter: tuple[Operator, ...]


def fit_shape(declared: Sequence[int | None], given: tuple[int, ...]) -> Fit:
    """Sizes of 1 mean nothing, and None is any size. A square image is read as scales first."""
    sizes = [size for size in declared if size != 1]
    for layout in (given, given[::-1], (prod(given),)):
        pairs = zip(sizes, layout, strict=True)
        if len(sizes) == len(layout) and all(size in (None, real) for size, real in pairs):
            real = iter(layout)
            adapter = (Flatten(by_point=True),) if layout != given and len(layout) > 1 else ()
            return Fit(tuple(1 if size == 1 else next(real) for size in declared), adapter)
    advice = "Give --data on the grid it was trained on, and --steps for what was done to them."
    if len(sizes) == 2 and len(given) == 1 and given[0] in sizes:
        scales = sizes[sizes[0] == given[0]] or 64
        advice = f"If it takes scalograms, end --steps with its CWT, such as cwt:scales=1-{scales}."
    wanted = " x ".join(str(size or "any") for size in declared)
    raise ModelError(
        f"The network takes inputs of {wanted}, and the data give "
        f"{' x '.join(map(str, given))}. {advice}"
    )


def require_one_input(count: int) -> None:
    if count != 1:
        raise ModelError(f"The network has {count} inputs, and a model takes one: the spectrum.")
