"""The one interface of the device: a frozen operation on rows of numbers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from edgenir_devices.signals import Floats

_BLOCK_NUMBERS = 2**17  # stays in a small processor's cache
_MAX_BLOCK_NUMBERS = 2**19
#: A product with a large stored matrix reads all of it for each block, so it needs this many rows.
PRODUCT_ROWS = 128


class Operator(ABC):
    """A dataclass whose fields are all that the model file stores.

    Rows never influence one another, and the input is never changed.
    """

    kind: ClassVar[str]
    linear: ClassVar[bool] = False  # an offset is allowed
    spectral: ClassVar[bool] = False  # gives a spectrum, so the outlier checks may follow it
    lean: ClassVar[bool] = False  # makes only its output, so on its own it needs no blocks
    min_block: ClassVar[int] = 1  # rows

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
    if len(rows) > 1 and not (len(chain) == 1 and chain[0].lean):
        widest = rows[0].size * max(operator.growth for operator in chain)
        wanted = min(max(operator.min_block for operator in chain), _MAX_BLOCK_NUMBERS // widest)
        block = max(1, wanted, _BLOCK_NUMBERS // widest)
        if len(rows) > block:
            return _in_blocks(chain, rows, block)
    for operator in chain:
        rows = operator(rows)
    return rows


def _in_blocks(chain: Sequence[Operator], rows: Floats, block: int) -> Floats:
    first = run(chain, rows[:block])
    outputs = np.empty((len(rows), *first.shape[1:]), first.dtype)
    outputs[:block] = first
    for start in range(block, len(rows), block):
        outputs[start : start + block] = run(chain, rows[start : start + block])
    return outputs


def energies(rows: Floats) -> Floats:
    """Each row's sum of squares, as a stack of dot products, which is faster than einsum."""
    stacked: Floats = rows[:, None] @ rows[:, :, None]
    return stacked.ravel()
