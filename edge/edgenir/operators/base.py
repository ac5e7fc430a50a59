"""The one interface of the device: a frozen operation on rows of numbers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from edgenir_devices.signals import Floats

_BLOCK_NUMBERS = 2**17  # stays in a small processor's cache


class Operator(ABC):
    """A dataclass whose fields are all that the model file stores.

    Rows never influence one another, and the input is never changed.
    """

    kind: ClassVar[str]
    linear: ClassVar[bool] = False  # an offset is allowed

    @property
    def growth(self) -> int:
        """How many times larger than its input the output may be."""
        return 1

    @abstractmethod
    def __call__(self, rows: Floats) -> Floats: ...


def run(chain: Sequence[Operator], rows: Floats) -> Floats:
    """Apply the operators in turn, a block of rows at a time so that memory stays flat."""
    if not chain:
        return rows
    if len(rows) > 1:
        widest = rows[0].size * max(operator.growth for operator in chain)
        block = max(1, _BLOCK_NUMBERS // widest)
        if len(rows) > block:
            starts = range(0, len(rows), block)
            return np.concatenate([run(chain, rows[start : start + block]) for start in starts])
    for operator in chain:
        rows = operator(rows)
    return rows
