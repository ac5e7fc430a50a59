"""Moves a network's own input scaling out in front of it, where it stays in float."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from edgenir.operators import Affine, Network, Operator
from edgenir_converters.quantization.graph import Graph, open_graph
from edgenir_devices.signals import Floats


def lift_scaling(network: Network, inputs: Floats) -> tuple[tuple[Operator, ...], Network]:
    """Move the scaling at a network's start out in front of it, in float.

    A spectrum's signal is a tiny part of its height, so integers must see it centred.
    """
    graph = open_graph(network)
    centre = inputs.mean(axis=0, dtype=np.float32)
    tensor = _end_of_scaling(graph, next(graph.activations(centre[None])))
    if tensor == graph.input:
        return (), network
    height = 2.0**20 * np.abs(inputs).max()  # far above any offset, which would round it
    trials = np.array([centre, centre + height, inputs[0]], dtype=np.float32)
    seen = [activations[tensor] for activations in graph.activations(trials)]
    at_centre, high, first = np.array(seen, dtype=np.float64).reshape(trials.shape)
    scale = (high - at_centre) / (trials[1] - trials[0].astype(np.float64))
    affine = Affine(scale, at_centre - scale * centre)
    rounding = 1e-5 * (np.abs(first) + np.abs(scale * trials[2]) + np.abs(affine.offset))
    if (first == trials[2]).all() or not (np.abs(affine(trials[2]) - first) <= rounding).all():
        return (), network
    return (affine,), replace(network, graph=graph.starting_at(tensor, seen[0].shape))


def _end_of_scaling(graph: Graph, activations: Mapping[str, Floats]) -> str:
    """The last tensor that could be the input: one row, made only by scaling and reshaping."""
    tensor = graph.input
    for node in graph.nodes[:-1]:
        if not node.rescales or [node] != [each for each in graph.nodes if tensor in each.reads]:
            break
        made = activations.get(node.writes, np.empty(0))
        if made.size != activations[tensor].size or made.shape[:1] != (1,):
            break
        tensor = node.writes
    return tensor
