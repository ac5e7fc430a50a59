"""A float TFLite graph at lower precisions. Its input and output stay float."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from edgenir_converters.quantization.graph import Node, Ranges, round_weights
from edgenir_converters.tflite_files import TfliteFile, filled, schema
from edgenir_devices.signals import Floats
from edgenir_devices.stderr import native_stderr_silenced

# Operators whose second input is weights, and the axis of its output channels.
_CHANNEL_AXES = {"CONV_2D": 0, "FULLY_CONNECTED": 0, "TRANSPOSE_CONV": 0, "DEPTHWISE_CONV_2D": 3}
_RESCALING = ("ADD", "SUB", "MUL", "RESHAPE", "EXPAND_DIMS", "SQUEEZE")
_DEQUANTIZE_VERSIONS = {8: 5, 16: 3}  # the first to take int8 by channel, and float16


class FloatGraph:
    def __init__(self, content: bytes) -> None:
        self._file = file = TfliteFile(content)
        # A file's own names may repeat, and can outweigh a small network's weights.
        for number, graph in enumerate(file.model.subgraphs):
            for position, tensor in enumerate(graph.tensors):
                tensor.name = f"{number}.{position}" if number else str(position)
        file.model.signatureDefs = file.model.metadata = None
        file.drop_unused()
        self.content = bytes(file)
        self.input = str(file.graph.inputs[0])
        self.nodes = [self._node(operator) for operator in file.graph.operators]

    def _node(self, operator: Any) -> Node:
        file = self._file
        kind, name = file.kind(operator), str(operator.outputs[0])
        reads = tuple(str(at) for at in operator.inputs if at >= 0 and file.stored(at) is None)
        count = sum(weights.size for _, _, weights in _weights(file, operator))
        fused = getattr(operator.builtinOptions, "fusedActivationFunction", 0)
        rescales = kind in _RESCALING and len(reads) == 1 and not fused
        return Node(name, reads, name, count, rescales)

    def activations(self, inputs: Floats) -> Iterator[dict[str, Floats]]:
        with native_stderr_silenced():
            interpreter = Interpreter(
                model_content=self.content,
                experimental_preserve_all_tensors=True,
                experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
            )
            interpreter.allocate_tensors()
        graph = self._file.graph
        made = [graph.inputs[0], *(at for operator in graph.operators for at in operator.outputs)]
        floats = [at for at in made if graph.tensors[at].type == schema.TensorType.FLOAT32]
        for row in inputs.astype(np.float32):
            interpreter.set_tensor(made[0], row.reshape(graph.tensors[made[0]].shape))
            interpreter.invoke()
            values = {}
            for position in floats:
                with suppress(ValueError):  # a loop's tensors are not kept
                    values[str(position)] = interpreter.get_tensor(position)
            yield values

    def starting_at(self, tensor: str, shape: Sequence[int]) -> bytes:
        file = TfliteFile(self.content)
        skipped = 1 + [node.writes for node in self.nodes].index(tensor)
        file.graph.operators, file.graph.inputs = file.graph.operators[skipped:], [int(tensor)]
        file.drop_unused()
        return bytes(file)

    def with_small_weights(self, bits: int, kept: Collection[str]) -> bytes:
        """Store the weights as int8 or float16, but for the nodes `kept`.

        The engine widens these weights once, on loading, so a scan takes float32's time.
        """
        file = TfliteFile(self.content)
        shrunk = [
            found
            for node, operator in zip(self.nodes, file.graph.operators, strict=True)
            if node.name not in kept
            for found in _weights(file, operator)
        ]
        for part, operator, weights in shrunk:
            position = operator.inputs[1]
            if part.stored(position) is None:  # shared with an earlier operator
                continue
            if bits == 16:
                small = part.add_constant(weights.astype(np.float16))
            else:
                small = _add_int8(part, weights, _CHANNEL_AXES[part.kind(operator)])
            widen = part.operator(
                "DEQUANTIZE", [small], position, version=_DEQUANTIZE_VERSIONS[bits]
            )
            part.graph.operators.insert(0, widen)
            part.graph.tensors[position].buffer = 0
        file.drop_unused()
        return bytes(file)

    def with_integers(self, bits: int, ranges: Ranges, kept: Collection[str]) -> bytes:
        from edgenir_converters.deep import quiet, tf

        file = TfliteFile(self.content)
        for name, (low, high) in ranges.items():
            span = filled(schema.QuantizationParametersT, min=[low], max=[high])
            file.graph.tensors[int(name)].quantization = span
        with quiet():
            from tensorflow.lite.python import convert
            from tensorflow.lite.python.optimize.calibrator import Calibrator

            if bits == 8:
                return bytes(convert.mlir_quantize(bytes(file), denylisted_nodes=list(kept)))
            # Only the older quantizer makes int16, and it takes every layer that it can.
            # Given no examples, it uses the ranges in the file.
            return bytes(
                Calibrator(bytes(file)).calibrate_and_quantize(
                    list, tf.float32, tf.float32, True, tf.int16, tf.int64
                )
            )


def _weights(file: TfliteFile, operator: Any) -> Iterator[tuple[TfliteFile, Any, Floats]]:
    """The operator's weights, or those in its loop, each with its subgraph and its reader."""
    kind = file.kind(operator)
    if kind == "WHILE":
        body = file.loop_body(operator)
        for inner in body.graph.operators:
            yield from _weights(body, inner)
    elif kind in _CHANNEL_AXES and (stored := file.stored(operator.inputs[1])) is not None:
        shape = file.graph.tensors[operator.inputs[1]].shape
        yield file, operator, stored.view(np.float32).reshape(shape)


def _add_int8(file: TfliteFile, weights: Floats, channel_axis: int) -> int:
    integers, scales = round_weights(weights, channel_axis)
    quantization = filled(
        schema.QuantizationParametersT,
        scale=scales.ravel(),
        zeroPoint=np.zeros(scales.size, np.int64),
        quantizedDimension=channel_axis,
    )
    return file.add_constant(integers, quantization=quantization)
