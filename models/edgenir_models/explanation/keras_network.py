"""A float Keras network, standing in for the quantized graph that was made from it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile, takewhile
from math import prod
from typing import Any, NamedTuple

import numpy as np

from edgenir.operators import Operator
from edgenir_converters.deep import keras, tf
from edgenir_devices.signals import Floats

_SCALINGS = (keras.layers.Rescaling, keras.layers.Normalization, keras.layers.BatchNormalization)
_LEADING = (*_SCALINGS, keras.layers.InputLayer, keras.layers.Reshape)
_MIN_POSITIONS = 16  # along the spectrum: a coarser feature map cannot tell bands apart


@dataclass(eq=False, repr=False)
class KerasNetwork(Operator):
    kind = "keras"
    network: Any

    @property
    def size(self) -> int:
        return prod(self.network.input_shape[1:])

    def with_less_scaling(self) -> Iterator["KerasNetwork"]:
        """Itself, and then without each leading layer that conversion may have lifted out."""
        yield self
        leading = takewhile(lambda layer: isinstance(layer, _LEADING), self.network.layers)
        scalings = [layer for layer in leading if isinstance(layer, _SCALINGS)]
        for count in range(1, len(scalings) + 1):
            yield KerasNetwork(_retraced(self.network, without=scalings[:count])[0])

    def __call__(self, rows: Floats) -> Floats:
        return np.array(self._forward(self._shaped(rows)), dtype=np.float64).reshape(len(rows), -1)

    def pull_back(self, rows: Floats, gradient: Floats) -> Floats:
        pulled = self._backward(self._shaped(rows), gradient.astype(np.float32))
        return np.array(pulled, dtype=np.float64)

    def feature_maps(self, rows: Floats, gradient: Floats) -> list[tuple[Floats, Floats]]:
        """The values of each of the last feature maps, and the gradient there."""
        if self._with_maps is None:
            return []
        with tf.GradientTape() as tape:
            inputs = tf.constant(self._shaped(rows))
            tape.watch(inputs)
            *maps, outputs = self._with_maps(inputs, training=False)
            score = tf.reshape(outputs, gradient.shape) * gradient.astype(np.float32)
        pairs = zip(maps, tape.gradient(score, maps), strict=True)
        return [(np.array(values), np.array(slopes)) for values, slopes in pairs]

    @cached_property
    def _with_maps(self) -> Any:
        network, calls = _retraced(self.network)
        maps = _last_maps(calls)
        return keras.Model(network.inputs[0], [*maps, network.outputs[0]]) if maps else None

    @cached_property
    def _forward(self) -> Any:
        return self._compiled(lambda inputs: self.network(inputs, training=False), [])

    @cached_property
    def _backward(self) -> Any:
        def backward(inputs: Any, gradient: Any) -> Any:
            with tf.GradientTape() as tape:
                tape.watch(inputs)
                outputs = self.network(inputs, training=False)
            return tape.gradient(outputs, inputs, tf.reshape(gradient, tf.shape(outputs)))

        return self._compiled(backward, [tf.TensorSpec((None, None))])

    def _compiled(self, function: Any, more: Sequence[Any]) -> Any:
        signature = [tf.TensorSpec((None, *self.network.input_shape[1:])), *more]
        return tf.function(function, input_signature=signature, autograph=False)

    def _shaped(self, rows: Floats) -> Floats:
        return rows.astype(np.float32).reshape(len(rows), *self.network.input_shape[1:])


class _Call(NamedTuple):
    layer: Any
    inputs: list[Any]
    output: Any


def _retraced(network: Any, without: Sequence[Any] = ()) -> tuple[Any, list[_Call]]:
    """The same layers on new tensors, since a layer's own `output` may be from an earlier use."""
    calls = []

    def call(layer: Any, *inputs: Any, **options: Any) -> Any:
        output = inputs[0] if layer in without else layer(*inputs, **options)
        calls.append(_Call(layer, keras.tree.flatten(inputs), output))
        return output

    functional = keras.Model(network.inputs[0], network.outputs[0])
    same = keras.models.clone_model(
        functional, clone_function=lambda layer: layer, call_function=call
    )
    return same, calls


def _last_maps(calls: list[_Call]) -> list[Any]:
    """The deepest feature map that still resolves bands, on each branch of the network."""
    calls = list(dropwhile(lambda call: not hasattr(call.layer, "kernel_size"), calls))
    maps = []
    leads_to_map: set[int] = set()
    for _, inputs, output in reversed(calls):
        first, shape = calls[0].output.shape, list(getattr(output, "shape", ()))
        if id(output) not in leads_to_map:
            if len(shape) != len(first) or shape[-2] < min(_MIN_POSITIONS, first[-2]):
                continue
            maps.append(output)
        leads_to_map.update(map(id, inputs))
    return maps
