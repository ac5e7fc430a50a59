"""A float ONNX graph at lower precisions. Its input and output stay float."""

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from edgenir.engines.onnx import onnxruntime, session_options
from edgenir_converters.quantization.graph import Node, Ranges, round_weights
from edgenir_devices.signals import Floats

OPSET = 17
_INT16_OPSET = 21
_WEIGHTED = ("Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul")
_RECURRENT = ("GRU", "LSTM", "RNN")
_RESCALING = ("Add", "Sub", "Mul", "Div", "BatchNormalization", "Reshape", "Squeeze", "Unsqueeze")


def simplified(content: bytes) -> bytes:
    """Folds constants and batch normalisation, using standard operators only."""
    options = session_options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with TemporaryDirectory() as folder:
        file = Path(folder, "network.onnx")
        options.optimized_model_filepath = str(file)
        onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        return serialized(onnx.load_from_string(file.read_bytes()))


def serialized(model: onnx.ModelProto) -> bytes:
    """Return the model's bytes, without notes such as PyTorch's stack traces, or unused opsets."""
    domains = {""}
    for node in every_node(model.graph.node):
        domains.add(node.domain)
        node.ClearField("doc_string")
        node.ClearField("metadata_props")
    used = {opset.domain: opset.version for opset in model.opset_import if opset.domain in domains}
    del model.opset_import[:], model.graph.value_info[:]
    model.opset_import.extend(helper.make_opsetid(*opset) for opset in used.items())
    return bytes(model.SerializeToString())


def at_opset(model: onnx.ModelProto, version: int) -> onnx.ModelProto:
    """Return the model at that version of the standard operators, unless its own is later."""
    current = next((opset.version for opset in model.opset_import if not opset.domain), version)
    return onnx.version_converter.convert_version(model, version) if current < version else model


def ranges_by_batch(graph: onnx.GraphProto) -> bool:
    """Such a graph takes its integers' range from the whole batch, so must get one scan a time."""
    return any(node.op_type == "DynamicQuantizeLinear" for node in every_node(graph.node))


def every_node(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """The nodes, and those in their loops and branches."""
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from every_node(attribute.g.node)


class FloatGraph:
    def __init__(self, content: bytes) -> None:
        self._model = model = onnx.load_from_string(content)
        self._constants = {tensor.name: tensor for tensor in model.graph.initializer}
        for position, node in enumerate(model.graph.node):
            node.name = f"n{position}"
        self.input = model.graph.input[0].name
        self.nodes = [self._node(node) for node in model.graph.node]

    def _node(self, node: onnx.NodeProto) -> Node:
        reads = tuple(name for name in node.input if name and name not in self._constants)
        count = sum(prod(self._constants[name].dims) for name in self._weights(node))
        rescales = node.op_type in _RESCALING and len(reads) == 1
        return Node(node.name, reads, node.output[0], count, rescales)

    def _weights(self, node: onnx.NodeProto) -> dict[str, int]:
        """The name of each of its float weights, and the axis of their output channels."""
        return {
            name: axis
            for name, axis in _channel_axes(node).items()
            if name in self._constants and self._constants[name].data_type == onnx.TensorProto.FLOAT
        }

    def _copy(self) -> onnx.ModelProto:
        return onnx.load_from_string(self._model.SerializeToString())

    def activations(self, inputs: Floats) -> Iterator[dict[str, Floats]]:
        model = self._copy()
        inner = {name for node in model.graph.node for name in node.output if name}
        inner -= {output.name for output in model.graph.output}
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in sorted(inner))
        session = onnxruntime.InferenceSession(model.SerializeToString(), session_options())
        names = [output.name for output in session.get_outputs() if output.type == "tensor(float)"]
        for row in inputs.astype(np.float32):
            feed = {self.input: row.reshape(1, *session.get_inputs()[0].shape[1:])}
            yield feed | dict(zip(names, session.run(names, feed), strict=True))

    def starting_at(self, tensor: str, shape: Sequence[int]) -> bytes:
        model = self._copy()
        del model.graph.node[: 1 + [node.writes for node in self.nodes].index(tensor)]
        batch = model.graph.input[0].type.tensor_type.shape.dim[0].dim_value or "scans"
        start = helper.make_tensor_value_info(tensor, onnx.TensorProto.FLOAT, [batch, *shape[1:]])
        model.graph.input[0].CopyFrom(start)
        return simplified(model.SerializeToString())

    def with_small_weights(self, bits: int, kept: Collection[str]) -> bytes:
        model = self._copy()
        graph = model.graph
        axes = {
            name: axis
            for node in graph.node
            if node.name not in kept
            for name, axis in self._weights(node).items()
        }
        widening = []
        for tensor in [tensor for tensor in graph.initializer if tensor.name in axes]:
            name, weights = tensor.name, numpy_helper.to_array(tensor)
            small, scales = round_weights(weights, axes[name])
            stored = small if bits == 8 else weights.astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(stored, f"{name}.stored"))
            widening += _widening(graph, tensor.name, name, scales if bits == 8 else None)
        for node in reversed(widening):
            graph.node.insert(0, node)
        return serialized(model)

    def with_integers(self, bits: int, ranges: Ranges, kept: Collection[str]) -> bytes:
        from onnxruntime.quantization import QDQQuantizer, QuantType, calibrate, registry

        spans: dict[str, Any] = {
            name: (np.array(low, np.float32), np.array(high, np.float32))
            for name, (low, high) in ranges.items()
        }
        model = at_opset(self._copy(), OPSET if bits == 8 else _INT16_OPSET)
        logging.disable(logging.WARNING)  # it advises through the root logger
        try:
            quantizer = QDQQuantizer(
                model,
                per_channel=True,
                reduce_range=False,
                # In a bare runtime, signed weights would saturate on x86 without VNNI.
                weight_qType=QuantType.QUInt8,
                activation_qType=QuantType.QUInt8 if bits == 8 else QuantType.QUInt16,
                tensors_range=calibrate.TensorsData(calibrate.CalibrationMethod.MinMax, spans),
                nodes_to_quantize=[],
                nodes_to_exclude=list(kept),
                op_types_to_quantize=[*registry.QLinearOpsRegistry, *registry.QDQRegistry],
                extra_options={"WeightSymmetric": True},
            )
            quantizer.quantize_model()
            quantizer.model.topological_sort()
            return serialized(quantizer.model.model)
        finally:
            logging.disable(logging.NOTSET)


def widened_on_loading(content: bytes) -> bytes:
    """Return the graph with its int8 weights widened once, on loading.

    For int8 weights from TFLite, which tf2onnx widens with DequantizeLinear.
    """
    model = onnx.load_from_string(content)
    graph, nodes = model.graph, []
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type != "DequantizeLinear" or node.input[0] not in constants:
            nodes.append(node)
            continue
        integers, scales = (constants[name] for name in node.input[:2])
        shape = [1] * integers.ndim
        shape[next((each.i for each in node.attribute if each.name == "axis"), 1)] = scales.size
        nodes += _widening(graph, node.input[0], node.output[0], scales.reshape(shape))
    read = {name for node in every_node(nodes) for name in node.input}
    used = [tensor for tensor in graph.initializer if tensor.name in read]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, used))
    return serialized(model)


def _widening(
    graph: onnx.GraphProto, stored: str, name: str, scales: Floats | None
) -> list[onnx.NodeProto]:
    """The engine folds these on loading, where it would run DequantizeLinear, and coarsely."""
    wide = name if scales is None else f"{name}.wide"
    nodes = [helper.make_node("Cast", [stored], [wide], to=onnx.TensorProto.FLOAT)]
    if scales is not None:
        graph.initializer.append(numpy_helper.from_array(scales, f"{name}.scale"))
        nodes.append(helper.make_node("Mul", [wide, f"{name}.scale"], [name]))
    return nodes


def _channel_axes(node: onnx.NodeProto) -> dict[str, int]:
    if node.op_type == "Loop":
        body = helper.get_node_attr_value(node, "body")
        passed = dict(zip((value.name for value in body.input), node.input, strict=True))
        axes = (found for inner in body.node for found in _channel_axes(inner).items())
        return {passed.get(name, name): axis for name, axis in axes}
    if node.op_type in _RECURRENT:
        return dict.fromkeys(node.input[1:3], 1)
    transposed = any(attribute.name == "transB" and attribute.i for attribute in node.attribute)
    axis = 0 if node.op_type.startswith("Conv") or transposed else -1
    return dict.fromkeys(node.input[1:2], axis) if node.op_type in _WEIGHTED else {}
