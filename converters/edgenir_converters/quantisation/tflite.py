"""A Keras network as a TFLite graph at each precision. Inputs and outputs stay float."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from edgenir.operators import Network
from edgenir_converters.deep import quiet, tf
from edgenir_devices.signals import Floats

PRECISIONS = ("float32", "float16", "int8-weights", "int16-activations", "int8")
_CALIBRATED = ("int16-activations", "int8")
_HEADROOM = 1.25  # integer ranges reach this far past the calibration inputs


def tflite_ladder(network: Any, calibration: Floats) -> Iterator[Network]:
    """The float32 graph comes first."""
    shape = (1, *network.input_shape[1:])
    inputs = calibration.astype(np.float32).reshape(-1, *shape)
    extremes = [np.unravel_index(find(inputs), inputs.shape)[0] for find in (np.argmin, np.argmax)]
    examples = [*inputs, *(inputs[extremes] * _HEADROOM)]
    input_range = (
        min(0.0, _HEADROOM * float(inputs.min())),
        max(0.0, _HEADROOM * float(inputs.max())),
    )
    with quiet():
        from tensorflow.python.framework.convert_to_constants import (
            convert_variables_to_constants_v2,
        )

        traced = tf.function(lambda batch: network(batch, training=False))
        frozen = convert_variables_to_constants_v2(
            traced.get_concrete_function(tf.TensorSpec(shape))
        )
    for precision in PRECISIONS:
        converter = tf.lite.TFLiteConverter.from_concrete_functions([frozen], tf.Module())
        if precision != "float32":
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if precision == "float16":
            converter.target_spec.supported_types = [tf.float16]
        if precision in _CALIBRATED:
            converter.representative_dataset = lambda: ([example] for example in examples)
        if precision == "int16-activations":
            converter.target_spec.supported_ops = [
                tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8,
                tf.lite.OpsSet.TFLITE_BUILTINS,
            ]
        with quiet():
            graph = converter.convert()
        yield Network("tflite", graph, precision, input_range if precision in _CALIBRATED else None)
