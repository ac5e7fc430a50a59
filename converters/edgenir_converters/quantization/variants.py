"""Builds a float network at each lower precision, as accurately as that precision allows."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from edgenir.operators import Network
from edgenir_converters.quantization.graph import Node, Ranges, layers, open_graph
from edgenir_devices.signals import Floats

_INPUT_HEADROOM = 1.25  # an input is flagged this far past the calibration's
# How far past the calibration's activations the integers may reach: steps against clipping.
_HEADROOMS = (1.25, 1.6, 2.0)
_INT16_HEADROOM = 4.0
_RANGE_ROWS = 400


class VariantBuilder:
    """`strain` measures a candidate at the gate, and passes at 1 or less."""

    def __init__(self, network: Network, inputs: Floats, drift_ratio: Callable[[Network], float]):
        self._format, self._inputs, self._drift_ratio = network.format, inputs, drift_ratio
        self._graph = open_graph(network)
        self._layers = layers(self._graph.nodes)
        self._input_range = integer_input_range(inputs)

    def __call__(self, precision: str) -> Network:
        output_layer = self._layers[-1:]
        if precision == "float16":
            return self._small_weights(precision, 16, [])
        if precision == "int8-weights":
            return self._sparing(lambda kept: self._small_weights(precision, 8, kept))
        if precision == "int16-activations":
            return self._integers(precision, 16, _INT16_HEADROOM, output_layer)
        if precision == "int8-mixed":
            return self._sparing(lambda kept: self._integers(precision, 8, self._headroom, kept))
        return self._integers(precision, 8, self._headroom, [])

    def _small_weights(self, precision: str, bits: int, kept: Sequence[list[Node]]) -> Network:
        return Network(self._format, self._graph.with_small_weights(bits, _names(kept)), precision)

    def _integers(
        self, precision: str, bits: int, headroom: float, kept: Sequence[list[Node]]
    ) -> Network:
        ranges = {
            name: (headroom * low, headroom * high) for name, (low, high) in self._ranges.items()
        }
        # An answer that is clipped then lies so far out that the model refuses it.
        for name in ranges.keys() & {node.writes for node in self._layers[-1]}:
            low, high = self._ranges[name]
            spare = max(headroom - 1, 0.5) * (high - low)
            ranges[name] = low - spare, high + spare
        for name in self._names_of_input():
            ranges[name] = self._input_range
        graph = self._graph.with_integers(bits, ranges, _names(kept))
        return Network(self._format, graph, precision, self._input_range)

    def _names_of_input(self) -> list[str]:
        """Reshaped, the input has another name and the same range."""
        seen = self._ranges[self._graph.input]
        return [name for name, span in self._ranges.items() if span == seen]

    @cached_property
    def _ranges(self) -> Ranges:
        ranges: dict[str, tuple[float, float]] = {}
        for activations in self._graph.activations(_most_varied(self._inputs)):
            for name, values in activations.items():
                low, high = ranges.get(name, (0.0, 0.0))
                ranges[name] = float(values.min(initial=low)), float(values.max(initial=high))
        return ranges

    @cached_property
    def _headroom(self) -> float:
        """Chosen with the output layer in float, whose own rounding would drown the difference."""
        return min(
            _HEADROOMS,
            key=lambda headroom: self._drift_ratio(
                self._integers("", 8, headroom, self._layers[-1:])
            ),
        )

    def _sparing(self, build: Callable[[Sequence[list[Node]]], Network]) -> Network:
        """Keeps the output layer in float, and then the layers that harm most for their size."""
        inner, output_layer = self._layers[:-1], self._layers[-1:]
        if not inner or _weights(output_layer) > _weights(inner):
            inner, output_layer = self._layers, []
        network = build(output_layer)
        if self._drift_ratio(network) <= 1 or len(inner) == 1:
            return network

        def harm_per_weight(layer: list[Node]) -> float:
            others = [other for other in self._layers if other is not layer]
            return self._drift_ratio(build(others)) ** 2 / (1 + _weights([layer]))

        ranked = sorted(inner, key=harm_per_weight, reverse=True)
        for count in range(1, len(ranked)):
            # Past half of the weights in float32, float16 is smaller.
            if 2 * _weights(ranked[:count]) > _weights(self._layers):
                break
            network = build([*output_layer, *ranked[:count]])
            if self._drift_ratio(network) <= 1:
                break
        return network


def integer_input_range(inputs: Floats) -> tuple[float, float]:
    low, high = float(inputs.min(initial=0)), float(inputs.max(initial=0))
    return _INPUT_HEADROOM * low, _INPUT_HEADROOM * high


def _most_varied(inputs: Floats) -> Floats:
    """The inputs farthest from the mean, which set the ranges, and an even spread of the rest."""
    if len(inputs) <= _RANGE_ROWS:
        return inputs
    order = np.argsort(np.abs(inputs - inputs.mean(axis=0)).reshape(len(inputs), -1).max(axis=1))
    half = _RANGE_ROWS // 2
    varied: Floats = inputs[np.concatenate([order[-half:], order[: -half : len(order) // half]])]
    return varied


def _names(chosen: Sequence[list[Node]]) -> list[str]:
    return [node.name for layer in chosen for node in layer]


def _weights(chosen: Sequence[list[Node]]) -> int:
    return sum(node.weights for layer in chosen for node in layer)
