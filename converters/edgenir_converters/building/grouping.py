"""Finds which rows of a table are of one physical sample."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from edgenir_converters.building.samples import Indices
from edgenir_devices.signals import Floats


def first_duplicates(X: Floats) -> Indices:
    """Return, for each row, the first row that has the very same values."""
    first: dict[bytes, int] = {}
    return np.array([first.setdefault(row.tobytes(), at) for at, row in enumerate(X)])


def physical_samples(names: Sequence[str], duplicates: Indices) -> Indices:
    """Number the samples. Rows are of one sample if they share a name, or are duplicates."""
    first_with: dict[str, int] = {}
    links = list(enumerate(duplicates.tolist()))
    for row, name in enumerate(names):
        if key := name.strip().casefold():
            links.append((row, first_with.setdefault(key, row)))
    return linked(len(duplicates), *np.transpose(links))


def joined(one: Indices, other: Indices) -> Indices:
    """Number the samples, where rows are of one sample if either numbering says so."""
    return linked(len(one) + other.max() + 1, one, len(one) + other)[one]


def linked(count: int, rows: Indices, others: Indices) -> Indices:
    """Number the groups among `count` rows, where each of `rows` is with one of `others`."""
    graph = coo_array((np.ones(len(rows)), (rows, others)), shape=(count, count))
    groups: Indices = connected_components(graph, directed=False)[1].astype(np.intp)
    return groups
