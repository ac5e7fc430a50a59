"""Writes an ONNX graph, which takes any number of spectra unless a network in it takes one."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edgenir.operators import Network
from edgenir_converters.export.tensors import Builder, Tensor
from edgenir_converters.quantization.onnx_graph import OPSET, at_opset
from edgenir_devices.signals import Floats

_ELEMENTWISE = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "power": "Pow",
    "maximum": "Max",
    "negative": "Neg",
    "absolute": "Abs",
    "sqrt": "Sqrt",
    "exp": "Exp",
    "log": "Log",
    "tanh": "Tanh",
    "less_equal": "LessOrEqual",
    "where": "Where",
}
_AXES_AS_INPUT = 18  # the operator set from which every reduction takes them so


class OnnxBuilder(Builder):
    def __init__(self, points: int, networks: Sequence[Network]) -> None:
        self._networks = {network: _as_onnx(network) for network in networks}
        self._opsets = {"": OPSET}
        for model in self._networks.values():
            for opset in model.opset_import:
                self._opsets[opset.domain] = max(opset.version, self._opsets.get(opset.domain, 0))
        self._graph = helper.make_graph([], "edgenir", [], [])
        self._batch: int | str = "scans"
        self.input = Tensor(self, "spectrum", (points,))

    def _name(self, operand: Any) -> str:
        """Integers stay integers only in a list, which is how axes and shapes are given."""
        if isinstance(operand, Tensor):
            return str(operand.handle)
        values = np.array(operand, np.int64 if isinstance(operand, list) else np.float32)
        name = f"c{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    def _node(
        self, kind: str, operands: Sequence[Any], shape: Sequence[int], **more: Any
    ) -> Tensor:
        name = f"t{len(self._graph.node)}"
        inputs = [self._name(operand) for operand in operands]
        self._graph.node.append(helper.make_node(kind, inputs, [name], **more))
        return Tensor(self, name, tuple(shape))

    def apply(self, name: str, operands: Sequence[Any], shape: tuple[int, ...]) -> Tensor:
        return self._node(_ELEMENTWISE[name], operands, shape)

    def reduce(self, how: str, rows: Tensor) -> Tensor:
        kind, shape = f"Reduce{how.title()}", (*rows.shape[:-1], 1)
        if how == "sum" or self._opsets[""] >= _AXES_AS_INPUT:
            return self._node(kind, [rows, [-1]], shape)
        return self._node(kind, [rows], shape, axes=[-1])

    def matmul(self, rows: Tensor, matrix: Floats) -> Tensor:
        return self._node("MatMul", [rows, matrix], matrix.shape[1:])

    def correlate(self, rows: Tensor, kernels: Floats) -> Tensor:
        operands = [rows.reshaped(1, *rows.shape), kernels[:, None]]
        pads = [kernels.shape[1] // 2] * 2
        return self._node("Conv", operands, (len(kernels), *rows.shape), pads=pads)

    def take(self, rows: Tensor, points: Sequence[int]) -> Tensor:
        return self._node("Gather", [rows, list(points)], [len(points)], axis=1)

    def look_up_highest(self, scores: Tensor, table: Floats, count: int) -> Tensor:
        highest = self._node("TopK", [scores, [count]], [count])
        places = Tensor(self, f"{highest.handle}.places", (count,))
        self._graph.node[-1].output.append(places.handle)
        return self._node("Gather", [table, places], (count, table.shape[1]))

    def join(self, parts: Sequence[Tensor]) -> Tensor:
        return self._node("Concat", parts, [sum(part.shape[0] for part in parts)], axis=1)

    def reshape(self, rows: Tensor, shape: tuple[int, ...]) -> Tensor:
        return self._node("Reshape", [rows, [-1, *shape]], shape)

    def transpose(self, images: Tensor) -> Tensor:
        return self._node("Transpose", [images], images.shape[::-1], perm=[0, 2, 1])

    def embed(self, rows: Tensor, network: Network, width: int) -> Tensor:
        model = at_opset(self._networks[network], self._opsets[""])
        inner = onnx.compose.add_prefix(model, f"n{len(self._graph.node)}/").graph
        batch, *shape = (size.dim_value for size in inner.input[0].type.tensor_type.shape.dim)
        if batch == 1:
            self._batch = 1
        self._rename(rows.reshaped(*shape), inner.input[0].name)
        self._graph.node.extend(inner.node)
        self._graph.initializer.extend(inner.initializer)
        return self.reshape(Tensor(self, inner.output[0].name, ()), (width,))

    def _rename(self, rows: Tensor, name: str) -> None:
        self._graph.node.append(helper.make_node("Identity", [rows.handle], [name]))

    def finish(self, outputs: Mapping[str, Tensor], metadata: Mapping[str, str]) -> bytes:
        def declared(name: str, rows: Tensor) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(
                name, TensorProto.FLOAT, [self._batch, *rows.shape]
            )

        self._graph.input.append(declared(self.input.handle, self.input))
        for name, rows in outputs.items():
            self._rename(rows, name)
            self._graph.output.append(declared(name, rows))
        opsets = [helper.make_opsetid(*opset) for opset in self._opsets.items()]
        model = helper.make_model(self._graph, opset_imports=opsets, producer_name="edgenir")
        model.ir_version = helper.find_min_ir_version_for(opsets, ignore_unknown=True)
        helper.set_model_props(model, dict(metadata))
        return bytes(model.SerializeToString())


def _as_onnx(network: Network) -> onnx.ModelProto:
    if network.format == "tflite":
        from edgenir_converters.importers.tracing import tflite_to_onnx

        network = tflite_to_onnx(network)
    return onnx.load_from_string(network.graph)
