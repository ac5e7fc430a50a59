"""What quantisation needs to know of a float graph, whatever its format."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from importlib import import_module
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from edgenir.operators import Network
from edgenir_devices.signals import Floats

# The lowest and highest value that each tensor's integers are to cover.
Ranges: TypeAlias = Mapping[str, tuple[float, float]]


class Node(NamedTuple):
    """`reads` leaves constants out. `rescales` marks a reshaping, or a sum or product with one."""

    name: str
    reads: tuple[str, ...]
    writes: str
    weights: int
    rescales: bool


class Graph(Protocol):
    input: str
    nodes: Sequence[Node]

    def activations(self, inputs: Floats) -> Iterator[dict[str, Floats]]:
        """For each input, the value of every float tensor."""

    def starting_at(self, tensor: str, shape: Sequence[int]) -> bytes:
        """Return the graph without the nodes that lead up to `tensor`."""

    def with_small_weights(self, bits: int, kept: Collection[str]) -> bytes:
        """Stores weights as int8 or float16, but for the nodes `kept`. Sums stay float32."""

    def with_integers(self, bits: int, ranges: Ranges, kept: Collection[str]) -> bytes:
        """Computes in int8 weights and activations of `bits`, but for the nodes `kept`."""


def open_graph(network: Network) -> Graph:
    module = import_module(f"{__package__}.{network.format}_graph")
    graph: Graph = module.FloatGraph(network.graph)
    return graph


def layers(nodes: Sequence[Node]) -> list[list[Node]]:
    """Each node with weights, and those without that follow it."""
    found: list[list[Node]] = []
    for node in nodes:
        if not found or (node.weights and any(earlier.weights for earlier in found[-1])):
            found.append([])
        found[-1].append(node)
    return found


def round_weights(weights: Floats, channel_axis: int) -> tuple[NDArray[np.int8], Floats]:
    """Integers, and a scale for each output channel that broadcasts against them."""
    others = tuple(axis for axis in range(weights.ndim) if axis != channel_axis % weights.ndim)
    largest = np.abs(weights).max(axis=others, keepdims=True)
    scales = (np.where(largest > 1e-30, largest, 1) / 127).astype(np.float32)
    return np.rint(weights / scales).astype(np.int8), scales
