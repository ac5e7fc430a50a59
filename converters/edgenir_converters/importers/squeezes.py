"""Tidies the ONNX graph of a 1D convolutional network.

TensorFlow runs Conv1D in two dimensions, with a Squeeze after each. That parts a convolution from
its bias, normalisation and activation, which the engine could otherwise run as one.
"""

import numpy as np
import onnx
from onnx import numpy_helper

_POINTWISE = ("Add", "Mul", "Relu", "Elu", "Selu", "LeakyRelu", "Tanh", "Sigmoid")


def sink_squeezes(graph: onnx.GraphProto) -> None:
    """Moves each Squeeze past the pointwise nodes after it, and cancels it with an Unsqueeze."""
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    outputs = {output.name for output in graph.output}
    if any(attribute.HasField("g") for node in graph.node for attribute in node.attribute):
        return  # a loop's body reads tensors unseen
    cancelled = []
    for squeeze in graph.node:
        if squeeze.op_type != "Squeeze" or squeeze.input[-1] not in constants:
            continue
        readers = [node for node in graph.node if squeeze.output[0] in node.input]
        if len(readers) != 1 or squeeze.output[0] in outputs:
            continue
        (reader,), axes = readers, constants[squeeze.input[1]]
        others = [constants.get(name, np.empty(0)) for name in reader.input[1:]]
        if reader.op_type == "Unsqueeze" and np.array_equal(others[0], axes):
            reader.op_type, reader.input[:] = "Identity", squeeze.input[:1]
            cancelled.append(squeeze)
        elif reader.op_type in _POINTWISE and all(other.ndim == 3 for other in others):
            for other in others:
                reader.input[1] = f"{reader.output[0]}.constant"
                widened = np.expand_dims(other, tuple(axes))
                graph.initializer.append(numpy_helper.from_array(widened, reader.input[1]))
            _swap(squeeze, reader)
    for squeeze in cancelled:
        graph.node.remove(squeeze)


def _swap(first: onnx.NodeProto, second: onnx.NodeProto) -> None:
    """The two change places in the list too, so the loop meets the Squeeze again."""
    first.input[0], second.input[0] = second.input[0], first.input[0]
    first.output[0], second.output[0] = second.output[0], first.output[0]
    held = first.SerializeToString()
    first.CopyFrom(second)
    second.ParseFromString(held)
