"""Writes a TFLite graph, which takes one spectrum at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from edgenir.operators import Network
from edgenir_converters.export.tensors import Builder, Tensor
from edgenir_converters.tflite_files import TfliteFile, filled, schema
from edgenir_devices.errors import ModelError
from edgenir_devices.signals import Floats

# Each function's operator, and the options that it must carry.
_ELEMENTWISE = {
    "add": ("ADD", schema.AddOptionsT),
    "subtract": ("SUB", schema.SubOptionsT),
    "multiply": ("MUL", schema.MulOptionsT),
    "divide": ("DIV", schema.DivOptionsT),
    "power": ("POW", None),
    "maximum": ("MAXIMUM", None),
    "negative": ("NEG", None),
    "absolute": ("ABS", None),
    "sqrt": ("SQRT", None),
    "exp": ("EXP", None),
    "log": ("LOG", None),
    "tanh": ("TANH", None),
    "less_equal": ("LESS_EQUAL", None),
    "where": ("SELECT_V2", None),
}
_REDUCTIONS = {"sum": "SUM", "min": "REDUCE_MIN", "max": "REDUCE_MAX"}


class TfliteBuilder(Builder):
    def __init__(self, points: int, networks: Sequence[Network]) -> None:
        if any(network.format != "tflite" for network in networks):
            raise ModelError(
                "This model holds an ONNX graph, which TFLite cannot express. Export it as .onnx."
            )
        self._file = TfliteFile()
        self.input = Tensor(self, self._file.add_tensor([1, points], name="spectrum"), (points,))

    def _position(self, operand: Any) -> int:
        """Integers stay integers only in a list, which is how axes and shapes are given."""
        if isinstance(operand, Tensor):
            return int(operand.handle)
        dtype = np.int32 if isinstance(operand, list) else np.float32
        return self._file.add_constant(np.array(operand, dtype))

    def _node(
        self, kind: str, operands: Sequence[Any], shape: Sequence[int], options: Any = None
    ) -> Tensor:
        inputs = [self._position(operand) for operand in operands]
        output = self._file.add_tensor([1, *shape], "bool" if kind == "LESS_EQUAL" else "float32")
        self._file.graph.operators.append(self._file.operator(kind, inputs, output, options))
        return Tensor(self, output, tuple(shape))

    def apply(self, name: str, operands: Sequence[Any], shape: tuple[int, ...]) -> Tensor:
        kind, options = _ELEMENTWISE[name]
        return self._node(kind, operands, shape, options and options())

    def reduce(self, how: str, rows: Tensor) -> Tensor:
        options = filled(schema.ReducerOptionsT, keepDims=True)
        return self._node(
            _REDUCTIONS[how], [rows, [len(rows.shape)]], (*rows.shape[:-1], 1), options
        )

    def matmul(self, rows: Tensor, matrix: Floats) -> Tensor:
        operands = [rows, matrix.T, np.zeros(matrix.shape[1])]
        options = schema.FullyConnectedOptionsT()
        return self._node("FULLY_CONNECTED", operands, matrix.shape[1:], options)

    def correlate(self, rows: Tensor, kernels: Floats) -> Tensor:
        points, count = rows.shape[0], len(kernels)
        operands = [rows.reshaped(1, points, 1), kernels[:, None, :, None], np.zeros(count)]
        options = filled(schema.Conv2DOptionsT, padding=schema.Padding.SAME, strideW=1, strideH=1)
        by_point = self._node("CONV_2D", operands, (1, points, count), options)
        return self.transpose(by_point.reshaped(points, count))

    def take(self, rows: Tensor, points: Sequence[int]) -> Tensor:
        options = filled(schema.GatherOptionsT, axis=1)
        return self._node("GATHER", [rows, list(points)], [len(points)], options)

    def look_up_highest(self, scores: Tensor, table: Floats, count: int) -> Tensor:
        how_many = Tensor(self, self._file.add_constant(np.array(count, np.int32)), ())
        self._node("TOPK_V2", [scores, how_many], [count])
        places = Tensor(self, self._file.add_tensor([1, count], "int32"), (count,))
        self._file.graph.operators[-1].outputs.append(places.handle)
        shape = (count, table.shape[1])
        return self._node("GATHER", [table, places], shape, schema.GatherOptionsT())

    def join(self, parts: Sequence[Tensor]) -> Tensor:
        options = filled(schema.ConcatenationOptionsT, axis=1)
        return self._node("CONCATENATION", parts, [sum(part.shape[0] for part in parts)], options)

    def reshape(self, rows: Tensor, shape: tuple[int, ...]) -> Tensor:
        return self._node("RESHAPE", [rows, [1, *shape]], shape)

    def transpose(self, images: Tensor) -> Tensor:
        return self._node("TRANSPOSE", [images, [0, 2, 1]], images.shape[::-1])

    def embed(self, rows: Tensor, network: Network, width: int) -> Tensor:
        file, inner = self._file, TfliteFile(network.graph)
        shape = list(inner.graph.tensors[inner.graph.inputs[0]].shape)
        wanted_shape = self._position(shape)
        start, end = file.append(inner)
        reshape = file.operator("RESHAPE", [rows.handle, wanted_shape], start)
        file.graph.operators.insert(-len(inner.graph.operators), reshape)
        return self.reshape(Tensor(self, end, ()), (width,))

    def finish(self, outputs: Mapping[str, Tensor], metadata: Mapping[str, str]) -> bytes:
        file = self._file
        # A fresh tensor for each, as one that another operator reads cannot be renamed freely.
        ends = {name: self.reshape(rows, rows.shape).handle for name, rows in outputs.items()}
        for name, position in ends.items():
            file.graph.tensors[position].name = name
        file.graph.inputs, file.graph.outputs = [self.input.handle], list(ends.values())
        signature = filled(
            schema.SignatureDefT,
            signatureKey="serving_default",
            inputs=[filled(schema.TensorMapT, name="spectrum", tensorIndex=self.input.handle)],
            outputs=[
                filled(schema.TensorMapT, name=key, tensorIndex=at) for key, at in ends.items()
            ],
        )
        file.model.signatureDefs = [signature]
        file.model.metadata = [
            filled(schema.MetadataT, name=name, buffer=file.add_buffer(text.encode()))
            for name, text in metadata.items()
        ]
        file.drop_unused()
        return bytes(file)
