"""Answers a big batch in blocks that fit the processor's cache, on all the cores allowed."""

from collections.abc import Callable
from functools import cache
from threading import Lock
from typing import Any

import numpy as np

from edgenir_devices.signals import Floats

_BLOCK_NUMBERS = 2**19
_MIN_BLOCKS = 4  # fewer are done before threads have paid for their start
_MAX_THREADS = 8  # more only wait for Python's lock
_changing_blas = Lock()  # its number of threads belongs to the whole process


def in_blocks(readings_of: Callable[[Floats], Floats], rows: Floats) -> Floats:
    """Return `readings_of(rows)`, which has a column for each row.

    BLAS would share out only the matrix products. So its threads, which a user limits with
    OMP_NUM_THREADS or threadpoolctl, are traded for as many that each take whole blocks.
    """
    count = min(len(rows), rows.size // _BLOCK_NUMBERS)
    if count < _MIN_BLOCKS:
        return readings_of(rows)
    from concurrent.futures import ThreadPoolExecutor

    blocks, blas = np.array_split(rows, count), _blas()
    with _changing_blas:
        threads = min((library["num_threads"] for library in blas.info()), default=1)
        if threads > 1:
            with blas.limit(limits=1), ThreadPoolExecutor(min(threads, _MAX_THREADS)) as pool:
                return np.hstack(list(pool.map(readings_of, blocks)))
    return np.hstack(list(map(readings_of, blocks)))


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
