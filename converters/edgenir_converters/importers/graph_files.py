"""Existing ONNX and TFLite files, brought to one float input and one output."""

import copy
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edgenir.operators import Network
from edgenir_converters.importers.shapes import Fit, fit_shape, require_one_input
from edgenir_converters.quantization.onnx_graph import ranges_by_batch
from edgenir_converters.tflite_files import TfliteFile, filled, schema
from edgenir_devices.errors import ModelError

_FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16)
_LABELS = (TensorProto.INT64, TensorProto.STRING)
_ML = "ai.onnx.ml"
_ONNX_RESHAPING = ("Reshape", "Squeeze", "Unsqueeze", "Transpose", "Flatten", "Identity", "Cast")
_TFLITE_RESHAPING = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE")
_MAX_COLUMNS = 10_000
_AS_GIVEN = "as quantized"


class Opened(NamedTuple):
    network: Network
    fit: Fit
    output_names: tuple[str, ...]
    classes: tuple[str, ...] = ()
    labeller: Network | None = None  # gives 1 for the class that the graph names


def open_onnx(content: bytes, given: tuple[int, ...]) -> Opened:
    model = onnx.load_from_string(content)
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in constants]
    require_one_input(len(inputs))
    name, tensor = inputs[0].name, inputs[0].type.tensor_type
    if tensor.elem_type not in _FLOATS:
        raise ModelError("The graph's input is not a tensor of floats. Export it with one.")
    declared = [size.dim_value if size.dim_value > 0 else None for size in tensor.shape.dim]
    declared = declared or [None, *given]  # a graph need not state its shape
    batched, fit = _fit(declared, given)
    batch = "scans" if batched and declared[0] is None and not ranges_by_batch(graph) else 1
    input_range, classes = _onnx_input_range(graph, name), _class_labels(graph)
    if not batched or tensor.elem_type != TensorProto.FLOAT:
        shape = np.array([-1] * batched + list(fit.shape))
        graph.initializer.append(numpy_helper.from_array(shape, "edgenir.shape"))
        cast = helper.make_node("Cast", ["edgenir.shaped"], [name], to=tensor.elem_type)
        name = "edgenir.input"
        graph.node.insert(0, cast)
        graph.node.insert(0, helper.make_node("Reshape", [name, "edgenir.shape"], cast.input))
    del graph.input[:], graph.value_info[:]
    graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [batch, *fit.shape]))
    model.ir_version = max(model.ir_version, 4)  # before it, weights had to be inputs too
    _unshare_zero_points(graph)
    labeller = _labeller(model, classes)
    names = keep_numeric_outputs(model)
    quantized = any("Quantize" in node.op_type for node in graph.node)
    precision = _AS_GIVEN if quantized else "float32"
    network = Network("onnx", model.SerializeToString(), precision, input_range)
    return Opened(network, fit, names, classes, labeller)


def _labeller(classifier: onnx.ModelProto, classes: tuple[str, ...]) -> Network | None:
    kinds = {each.name: each.type.tensor_type.elem_type for each in classifier.graph.output}
    labels = [name for name, kind in kinds.items() if kind in _LABELS]
    if not (classes and labels):
        return None
    model = copy.deepcopy(classifier)
    numbered = kinds[labels[0]] == TensorProto.INT64
    keys: Any = {"cats_int64s": list(map(int, classes))} if numbered else {"cats_strings": classes}
    model.graph.node.append(
        helper.make_node("OneHotEncoder", labels[:1], ["edgenir.label"], domain=_ML, **keys)
    )
    _drop_zip_maps(model.graph)
    del model.graph.output[:]
    model.graph.output.append(
        helper.make_tensor_value_info("edgenir.label", TensorProto.FLOAT, None)
    )
    return Network("onnx", model.SerializeToString())


def _unshare_zero_points(graph: onnx.GraphProto) -> None:
    """Set for exact int8 sums, ONNX Runtime rewrites each zero point, and fails on a shared one."""
    int8 = {each.name: each for each in graph.initializer if each.data_type == TensorProto.INT8}
    for node in graph.node:
        if node.op_type == "DequantizeLinear" and len(node.input) == 3 and node.input[2] in int8:
            zero = numpy_helper.to_array(int8[node.input[2]])
            node.input[2] = f"{node.output[0]}.zero"
            graph.initializer.append(numpy_helper.from_array(zero, node.input[2]))


def _fit(declared: Sequence[int | None], given: tuple[int, ...]) -> tuple[bool, Fit]:
    """Also says whether the first size is that of the batch."""
    batched = len(declared) > 1 and declared[0] in (None, 1)
    try:
        return batched, fit_shape(declared[batched:], given)
    except ModelError:
        if batched or [size for size in declared[1:] if size != 1] != list(given):
            raise
    raise ModelError(
        f"The graph takes exactly {declared[0]} scans at once. Export it with an example of one "
        "scan. If that size counts the scales of a scalogram, end --steps with its CWT."
    )


def keep_numeric_outputs(model: onnx.ModelProto) -> tuple[str, ...]:
    """Drops a classifier's labels, unwraps its probabilities, and joins what is left.

    Returns the name of each column's output, as far as the graph declares their widths.
    """
    graph = model.graph
    unwrapped = {node.output[0]: node.input[0] for node in graph.node if node.op_type == "ZipMap"}
    names = [
        unwrapped.get(value.name, value.name)
        for value in graph.output
        if value.name in unwrapped or value.type.tensor_type.elem_type in _FLOATS
    ]
    if not names:
        raise ModelError("The graph gives labels only. Export it with probabilities or scores.")
    widths = {
        value.name: math.prod(size.dim_value or 1 for size in value.type.tensor_type.shape.dim)
        for value in graph.output
    }
    _drop_zip_maps(graph)
    parts = [f"edgenir.part{position}" for position in range(len(names))]
    for name, part in zip(names, parts, strict=True):
        graph.node.append(helper.make_node("Cast", [name], [part], to=TensorProto.FLOAT))
    if len(parts) > 1:
        graph.node.extend(helper.make_node("Flatten", [part], [f"{part}.row"]) for part in parts)
        rows, parts = [f"{part}.row" for part in parts], ["edgenir.output"]
        graph.node.append(helper.make_node("Concat", rows, parts, axis=1))
    # With no shape, as converters have been seen to declare a wrong one.
    del graph.output[:]
    graph.output.append(helper.make_tensor_value_info(parts[0], TensorProto.FLOAT, None))
    if all(opset.domain for opset in model.opset_import):
        model.opset_import.append(helper.make_opsetid("", 15))
    return tuple(name for name in names for _ in range(min(widths.get(name, 1), _MAX_COLUMNS)))


def _drop_zip_maps(graph: onnx.GraphProto) -> None:
    for node in [node for node in graph.node if node.op_type == "ZipMap"]:
        graph.node.remove(node)


def _class_labels(graph: onnx.GraphProto) -> tuple[str, ...]:
    for node in reversed(graph.node):
        for attribute in node.attribute:
            if attribute.name.startswith("classlabels_"):
                return (*map(bytes.decode, attribute.strings), *map(str, attribute.ints))
    return ()


def _onnx_input_range(graph: onnx.GraphProto, name: str) -> tuple[float, float] | None:
    constants = {tensor.name: tensor for tensor in graph.initializer}
    same = {name}
    for node in graph.node:
        if not same.intersection(node.input[:1]):
            continue
        if node.op_type in _ONNX_RESHAPING:
            same.update(node.output)
        elif node.op_type == "QuantizeLinear" and constants.keys() >= set(node.input[1:]):
            scale, *zeros = (numpy_helper.to_array(constants[part]) for part in node.input[1:])
            zero = zeros[0] if zeros else np.zeros(1, np.uint8)
            return _covered(float(scale.min()), int(zero.min()), zero.dtype.name)
    return None


def _covered(scale: float, zero: int, dtype: str) -> tuple[float, float]:
    """What rounds to one of the integers, rather than being clipped."""
    bounds = np.iinfo(dtype)
    return scale * (bounds.min - 0.5 - zero), scale * (bounds.max + 0.5 - zero)


def open_tflite(content: bytes, given: tuple[int, ...]) -> Opened:
    file = TfliteFile(content)
    graph = file.graph
    require_one_input(len(graph.inputs))
    codes = file.model.operatorCodes
    if custom := [code.customCode.decode() for code in codes if code.customCode]:
        raise ModelError(
            f"The graph uses {', '.join(custom)}, which LiteRT does not have built in. "
            "Convert the Keras model or SavedModel that it came from."
        )
    tensor = graph.tensors[graph.inputs[0]]
    declared = [size if size > 0 else None for size in tensor.shapeSignature or tensor.shape]
    batched, fit = _fit(declared, given)
    tensor.shape = [1] * batched + list(fit.shape)
    _float_ends(file)
    names = _join_outputs(file) if len(graph.outputs) > 1 else ()
    exact = (schema.TensorType.FLOAT32, schema.TensorType.INT32, schema.TensorType.BOOL)
    precision = "float32" if all(each.type in exact for each in graph.tensors) else _AS_GIVEN
    return Opened(Network("tflite", bytes(file), precision, _tflite_input_range(file)), fit, names)


def _float_ends(file: TfliteFile) -> None:
    graph = file.graph
    for ends in (graph.inputs, graph.outputs):
        for at, inner in enumerate(ends):
            if graph.tensors[inner].type == schema.TensorType.FLOAT32:
                continue
            ends[at] = outer = file.add_tensor(graph.tensors[inner].shape)
            if ends is graph.inputs:
                graph.operators.insert(0, file.operator("QUANTIZE", [outer], inner))
            else:
                graph.operators.append(file.operator("DEQUANTIZE", [inner], outer, version=2))
            for signature in file.model.signatureDefs or ():
                for entry in [*signature.inputs, *signature.outputs]:
                    entry.tensorIndex = outer if entry.tensorIndex == inner else entry.tensorIndex


def _join_outputs(file: TfliteFile) -> tuple[str, ...]:
    """In the signature's order, as the converter shuffles the graph's own. Names each column."""
    graph = file.graph
    entries = file.model.signatureDefs[0].outputs if file.model.signatureDefs else []
    parts = [entry.tensorIndex for entry in entries] or graph.outputs
    joined = file.add_tensor([1, sum(graph.tensors[part].shape[-1] for part in parts)])
    options = filled(schema.ConcatenationOptionsT, axis=-1)
    graph.operators.append(file.operator("CONCATENATION", parts, joined, options))
    graph.outputs, file.model.signatureDefs = [joined], None
    widths = {entry.name.decode(): graph.tensors[entry.tensorIndex].shape[-1] for entry in entries}
    return tuple(name for name, width in widths.items() for _ in range(width))


def _tflite_input_range(file: TfliteFile) -> tuple[float, float] | None:
    same = set(file.graph.inputs)
    for operator in file.graph.operators:
        if not same.intersection(operator.inputs[:1]):
            continue
        if file.kind(operator) in _TFLITE_RESHAPING:
            same.update(operator.outputs)
        elif file.kind(operator) == "QUANTIZE":
            tensor = file.graph.tensors[operator.outputs[0]]
            numbers = tensor.quantization
            return _covered(float(numbers.scale[0]), int(numbers.zeroPoint[0]), file.dtype(tensor))
    return None
