"""One target's training rows as plain arrays, which is all that the classical learners see."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from edgenir.modelfile.manifest import target_columns
from edgenir.operators import Operator, run
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import Indices, group_kfold
from edgenir_converters.preprocessing import Step, parse_steps
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats

Chain: TypeAlias = tuple[Operator, ...]

MAX_NUMBERS = 2**27  # a gigabyte, of which a fit makes a few copies
_NEGLIGIBLE = 1e-13  # of the largest variance


class Examples(NamedTuple):
    """`y` has one column for a number, or a column of 0 and 1 for each class."""

    features: Floats
    y: Floats
    groups: Indices
    classes: bool
    seed: int

    def at(self, rows: Indices) -> "Examples":
        return self._replace(features=self.features[rows], y=self.y[rows], groups=self.groups[rows])

    def folds(self, count: int = 5) -> list[tuple[Indices, Indices]]:
        order = self.y.argmax(axis=1).astype(float) if self.classes else None
        return group_kfold(self.groups, count, self.seed, order_by=order)


Learner: TypeAlias = Callable[[Examples], Chain]


def encode_target(data: Dataset, position: int) -> Floats:
    references, classes = data.references[:, position], data.targets[position].classes
    return np.eye(len(classes))[references.astype(int)] if classes else references[:, None]


def examples_of(data: Dataset, position: int, features: Floats, seed: int) -> Examples:
    classes = bool(data.targets[position].classes)
    return Examples(features, encode_target(data, position), data.groups, classes, seed)


def output_columns(data: Dataset, position: int) -> tuple[int, ...]:
    columns = target_columns(data.targets)[position]
    return tuple(range(columns.start, columns.stop))


def features_of(chain: Sequence[Operator], scans: Floats) -> Floats:
    width = run(chain, scans[:1]).size
    if len(scans) * width > MAX_NUMBERS:
        raise InputError(
            f"{len(scans)} scans of {width} values each are more than the {MAX_NUMBERS} numbers "
            "allowed. Shorten them, as with --steps resample:points=200,cwt:scales=2-64/4."
        )
    with np.errstate(all="ignore"):
        features = run(chain, scans).reshape(len(scans), -1).astype(np.float64, copy=False)
    if not np.isfinite(features).all():
        raise InputError("The steps leave values that are not finite. Choose other --steps.")
    return features


def with_cwt(steps: list[Step]) -> list[Step]:
    return steps if any(step.name == "cwt" for step in steps) else [*steps, *parse_steps("cwt")]


class Principal(NamedTuple):
    """Centred features are `directions * sqrt(energies) @ loadings.T`, largest energy first."""

    directions: Floats
    energies: Floats
    loadings: Floats


def principal(centred: Floats) -> Principal:
    """By way of the smaller Gram matrix, which is several times faster than an SVD."""
    wide = centred.shape[0] < centred.shape[1]
    energies, vectors = leading_eigenvectors(centred @ centred.T if wide else centred.T @ centred)
    others = (centred.T if wide else centred) @ vectors / np.sqrt(energies)
    return Principal(vectors, energies, others) if wide else Principal(others, energies, vectors)


def leading_eigenvectors(gram: Floats, negligible: float = _NEGLIGIBLE) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(gram)
    if not values[-1] > 0:
        raise InputError("After these steps all spectra are the same: there is nothing to learn.")
    kept = np.flatnonzero(values > negligible * values[-1])[::-1]
    return values[kept], vectors[:, kept]
