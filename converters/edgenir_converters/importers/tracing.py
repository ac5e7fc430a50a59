"""TensorFlow's networks as float TFLite or ONNX graphs."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from edgenir.operators import Network
from edgenir_converters.deep import quiet, tf
from edgenir_converters.importers.gaps import fill_gaps
from edgenir_converters.importers.squeezes import sink_squeezes
from edgenir_converters.quantization.onnx_graph import (
    OPSET,
    every_node,
    ranges_by_batch,
    simplified,
    widened_on_loading,
)
from edgenir_devices.errors import ModelError, needs_extra


def trace_keras(model: Any, to: str) -> Network:
    return trace(lambda batch: model(batch, training=False), model.input_shape[1:], to)


def trace(
    forward: Callable[[Any], Any], shape: Sequence[int], to: str, batch: int | None = None
) -> Network:
    """Trace a TensorFlow function into a TFLite or ONNX network.

    `shape` is one input's. A TFLite graph takes one at a time, and an ONNX graph `batch`.
    """
    function = tf.function(lambda inputs: joined_outputs(forward(inputs)), autograph=False)
    signature = tf.TensorSpec((1 if to == "tflite" else batch, *shape), name="input")
    with quiet():
        from tensorflow.python.framework import convert_to_constants

        frozen = convert_to_constants.convert_variables_to_constants_v2(
            function.get_concrete_function(signature), lower_control_flow=False
        )
        return Network(to, _to_tflite(frozen) if to == "tflite" else _to_onnx(frozen))


def joined_outputs(outputs: Any) -> Any:
    """One row for each input. A list of outputs keeps its order, and named ones go by name."""
    parts = [_as_rows(tf.cast(output, tf.float32)) for output in tf.nest.flatten(outputs)]
    return tf.concat(parts, axis=1)


def _as_rows(output: Any) -> Any:
    if output.shape.rank == 2:
        return output
    return tf.reshape(output, (-1, output.shape[1:].num_elements()))


def _to_tflite(frozen: Any) -> bytes:
    converter = tf.lite.TFLiteConverter.from_concrete_functions([frozen], tf.Module())
    # The loop of a recurrent layer that was saved for any batch size.
    converter._experimental_default_to_single_batch_in_tensor_list_ops = True
    try:
        return bytes(converter.convert())
    except Exception as error:  # the converter's error has no public class
        kinds = re.findall(r"'tf\.(\w+)' op", str(error))
        parts = [part for part in frozen.graph.get_operations() if part.type in kinds]
        named = [f"{part.type} in {part.name}" for part in parts] or kinds or [str(error)[:300]]
        raise _unsupported("TFLite", named, "ONNX") from error


def _to_onnx(frozen: Any) -> bytes:
    inputs, outputs = ([tensor.name for tensor in ends] for ends in (frozen.inputs, frozen.outputs))
    with _tf2onnx() as convert:
        model, _ = convert.from_graph_def(
            frozen.graph.as_graph_def(),
            input_names=inputs,
            output_names=outputs,
            tensors_to_rename={inputs[0]: "input"},
            opset=OPSET,
        )
    sink_squeezes(model.graph)
    return _checked(model)


def tflite_to_onnx(network: Network) -> Network:
    with _tf2onnx() as convert, TemporaryDirectory() as folder, quiet():
        file = Path(folder, "network.tflite")
        file.write_bytes(network.graph)
        model = convert.from_tflite(str(file), opset=OPSET)[0]
        if ranges_by_batch(model.graph):
            model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
        graph = _checked(model)
    if network.precision == "int8-weights":
        graph = widened_on_loading(graph)
    return Network("onnx", graph, network.precision, network.input_range)


@contextmanager
def _tf2onnx() -> Iterator[Any]:
    with needs_extra("deep", "Turning a TensorFlow network into ONNX"):
        from tf2onnx import convert
    logging.getLogger("tf2onnx").setLevel(logging.CRITICAL)
    try:
        yield convert
    except ModelError:
        raise
    except Exception as error:  # its errors share no narrower base
        raise _unsupported("ONNX", [f"tf2onnx failed with {error!r}"], "TFLite") from error


def _checked(model: Any) -> bytes:
    """tf2onnx leaves in place what it cannot translate."""
    from onnx.defs import has

    model = fill_gaps(model)
    nodes = [node for node in every_node(model.graph.node) if not has(node.op_type, node.domain)]
    if nodes:
        raise _unsupported("ONNX", [f"{node.op_type} in {node.name}" for node in nodes], "TFLite")
    return simplified(model.SerializeToString())


def _unsupported(graph_format: str, parts: Sequence[str], other: str) -> ModelError:
    named = "; ".join([part[:120] for part in dict.fromkeys(parts)][:5])
    return ModelError(
        f"{graph_format} cannot express part of this network: {named}. "
        f"Try {other} as the format, or replace that layer."
    )
