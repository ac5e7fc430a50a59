"""Reading and editing the flatbuffer of a TFLite graph, through LiteRT's schema."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils
from numpy.typing import NDArray

__all__ = ["TfliteFile", "filled", "schema"]


def filled(table: Any, **fields: Any) -> Any:
    """An instance of one of the schema's tables."""
    instance = table()
    vars(instance).update(fields)
    return instance


class TfliteFile:
    """`graph` is the main subgraph. Tensors are referred to by their position in it."""

    def __init__(self, content: bytes | None = None) -> None:
        if content is None:
            graph = filled(schema.SubGraphT, tensors=[], operators=[])
            self.model = filled(
                schema.ModelT,
                version=3,
                subgraphs=[graph],
                buffers=[schema.BufferT()],
                operatorCodes=[],
            )
        else:
            self.model = flatbuffer_utils.read_model_from_bytearray(content)
        self.graph = self.model.subgraphs[0]

    def __bytes__(self) -> bytes:
        return bytes(flatbuffer_utils.convert_object_to_bytearray(self.model))

    def loop_body(self, operator: Any) -> "TfliteFile":
        """The same file, with that WHILE operator's subgraph as its `graph`."""
        body = copy(self)
        body.graph = self.model.subgraphs[operator.builtinOptions.bodySubgraphIndex]
        return body

    def kind(self, operator: Any) -> str:
        return str(flatbuffer_utils.opcode_to_name(self.model, operator.opcodeIndex))

    def dtype(self, tensor: Any) -> str:
        return str(flatbuffer_utils.type_to_name(tensor.type)).lower()

    def stored(self, tensor: int) -> NDArray[np.uint8] | None:
        """A constant's bytes."""
        data = self.model.buffers[self.graph.tensors[tensor].buffer].data
        return np.frombuffer(data, np.uint8) if data is not None and len(data) else None

    def add_buffer(self, content: bytes) -> int:
        self.model.buffers.append(filled(schema.BufferT, data=np.frombuffer(content, np.uint8)))
        return len(self.model.buffers) - 1

    def add_tensor(self, shape: Sequence[int], dtype: str = "float32", **fields: Any) -> int:
        position = len(self.graph.tensors)
        kind = getattr(schema.TensorType, dtype.upper())
        fields = {"name": f"t{position}", "shape": list(shape), "type": kind, **fields}
        self.graph.tensors.append(filled(schema.TensorT, **fields))
        return position

    def add_constant(self, values: NDArray[Any], **fields: Any) -> int:
        buffer = self.add_buffer(values.tobytes())
        return self.add_tensor(values.shape, values.dtype.name, buffer=buffer, **fields)

    def operator(
        self, kind: str, inputs: Sequence[int], output: int, options: Any = None, version: int = 1
    ) -> Any:
        """The caller puts it in its place among the graph's operators."""
        number = getattr(schema.BuiltinOperator, kind)
        codes = self.model.operatorCodes
        known = [(code.builtinCode, code.version) for code in codes]
        if (number, version) not in known:
            known.append((number, version))
            numbers = {"builtinCode": number, "deprecatedBuiltinCode": min(number, 127)}
            codes.append(filled(schema.OperatorCodeT, version=version, **numbers))
        options_name = type(options).__name__.removesuffix("T") if options else "NONE"
        return filled(
            schema.OperatorT,
            opcodeIndex=known.index((number, version)),
            inputs=list(inputs),
            outputs=[output],
            builtinOptions=options,
            builtinOptionsType=getattr(schema.BuiltinOptions, options_name),
        )

    def append(self, other: "TfliteFile") -> tuple[int, int]:
        """Takes over another file's operators, and gives the new places of its input and output."""
        model, added = self.model, other.model
        shift = len(self.graph.tensors)
        for graph in added.subgraphs:
            for tensor in graph.tensors:
                tensor.buffer += len(model.buffers) if tensor.buffer else 0
            for operator in graph.operators or ():
                operator.opcodeIndex += len(model.operatorCodes)
                for field, value in getattr(operator.builtinOptions, "__dict__", {}).items():
                    if field.endswith("SubgraphIndex"):  # the body of a loop or a branch
                        setattr(operator.builtinOptions, field, value + len(model.subgraphs) - 1)
        for operator in other.graph.operators:
            for field in ("inputs", "outputs", "intermediates"):
                places = getattr(operator, field) or ()
                setattr(operator, field, [at + shift if at >= 0 else at for at in places])
        model.buffers += added.buffers
        model.operatorCodes += added.operatorCodes
        model.subgraphs += added.subgraphs[1:]
        self.graph.tensors += other.graph.tensors
        self.graph.operators += other.graph.operators
        return other.graph.inputs[0] + shift, other.graph.outputs[0] + shift

    def drop_unused(self) -> None:
        """Remove the constants that nothing reads, and the kinds of operator that are not used."""
        model = self.model
        read = {entry.buffer for entry in model.metadata or ()}
        for graph in model.subgraphs:
            places = {at for each in graph.operators or () for at in each.inputs} | {*graph.outputs}
            for position, tensor in enumerate(graph.tensors):
                tensor.buffer = tensor.buffer if position in places else 0
                read.add(tensor.buffer)
        for position, buffer in enumerate(model.buffers):
            if position not in read:
                buffer.data = None
        operators = [each for graph in model.subgraphs for each in graph.operators or ()]
        codes = sorted({operator.opcodeIndex for operator in operators})
        model.operatorCodes = [model.operatorCodes[code] for code in codes]
        for operator in operators:
            operator.opcodeIndex = codes.index(operator.opcodeIndex)
