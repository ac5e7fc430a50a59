"""Tensors that record NumPy's arithmetic in a graph, so one emitter serves both formats."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from edgenir.operators import Network
from edgenir_devices.signals import Floats

Rows = Any  # a Tensor, which NumPy's functions accept though their annotations do not say so


@dataclass(frozen=True, eq=False)
class Tensor(NDArrayOperatorsMixin):
    """Rows of float32. `shape` is one row's, and `handle` is the builder's own name for it."""

    builder: "Builder"
    handle: Any
    shape: tuple[int, ...]
    taken_from: tuple["Tensor", Floats] | None = None

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any) -> "Tensor":
        builder, name = self.builder, ufunc.__name__
        if name == "matmul":
            return builder.matmul(self, operands[1])
        shapes = [each.shape if isinstance(each, Tensor) else np.shape(each) for each in operands]
        return builder.apply(name, operands, np.broadcast_shapes(*shapes))

    def change_from(self, typical: Floats) -> Rows:
        return replace(self - typical, taken_from=(self, typical))

    def restored(self, typical: Floats) -> Rows:
        """Undoes `change_from` with no rounding, which a tree's threshold would notice."""
        if self.taken_from and np.array_equal(self.taken_from[1], typical):
            return self.taken_from[0]
        return self + typical

    def reduced(self, how: str) -> Rows:
        """The "sum", "min" or "max" along the last axis, which is left with one entry."""
        return self.builder.reduce(how, self)

    def reshaped(self, *shape: int) -> Rows:
        return self if shape == self.shape else self.builder.reshape(self, shape)

    def flat(self) -> Rows:
        return self.reshaped(int(np.prod(self.shape)))


def where(condition: Tensor, then: Tensor, otherwise: Tensor | float) -> Rows:
    return then.builder.apply("where", [condition, then, otherwise], then.shape)


class Builder(ABC):
    """The few operations that a format must have. `input` holds the spectra."""

    input: Tensor

    @abstractmethod
    def apply(self, name: str, operands: Sequence[Any], shape: tuple[int, ...]) -> Tensor:
        """An elementwise function, by its name in NumPy, of tensors and constants."""

    @abstractmethod
    def reduce(self, how: str, rows: Tensor) -> Tensor: ...

    @abstractmethod
    def matmul(self, rows: Tensor, matrix: Floats) -> Tensor: ...

    @abstractmethod
    def correlate(self, rows: Tensor, kernels: Floats) -> Tensor:
        """Kernels by points. Each kernel has an odd length, and sees zeros past the ends."""

    @abstractmethod
    def take(self, rows: Tensor, points: Sequence[int]) -> Tensor: ...

    @abstractmethod
    def look_up_highest(self, scores: Tensor, table: Floats, count: int) -> Tensor:
        """Return the rows of `table` for the `count` highest scores; on a tie, the earlier ones."""

    @abstractmethod
    def join(self, parts: Sequence[Tensor]) -> Tensor: ...

    @abstractmethod
    def reshape(self, rows: Tensor, shape: tuple[int, ...]) -> Tensor: ...

    @abstractmethod
    def transpose(self, images: Tensor) -> Tensor: ...

    @abstractmethod
    def embed(self, rows: Tensor, network: Network, width: int) -> Tensor:
        """Copies in a network that gives `width` outputs."""

    @abstractmethod
    def finish(self, outputs: Mapping[str, Tensor], metadata: Mapping[str, str]) -> bytes: ...
