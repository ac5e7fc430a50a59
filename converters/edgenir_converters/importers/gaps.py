"""Operators that tf2onnx leaves untranslated, though ONNX can express them."""

from collections.abc import Iterator

import onnx
import onnx.inliner
import onnx.parser

from edgenir_converters.quantization.onnx_graph import OPSET, every_node

_DOMAIN = "edgenir"
# Keras's GELU is made of Erfc, and TFLite has an operator of its own for it.
_DEFINITIONS = {
    "Erfc": "one = Constant<value_float=1.0>() erf = Erf(x) y = Sub(one, erf)",
    "TFL_GELU": """
        half = Constant<value_float=0.5>() root = Constant<value_float=0.70710678>()
        scaled = Mul(x, root) erf = Erf(scaled) halved = Mul(x, half)
        bend = Mul(halved, erf) y = Add(halved, bend)""",
}


def fill_gaps(model: onnx.ModelProto) -> onnx.ModelProto:
    gaps = list(_gaps(model.graph))
    if not gaps:
        return model
    for node in gaps:
        node.domain = _DOMAIN
        del node.attribute[:]
    header = f'<domain: "{_DOMAIN}", opset_import: ["": {OPSET}]>'
    for name, body in _DEFINITIONS.items():
        model.functions.append(onnx.parser.parse_function(f"{header} {name} (x) => (y) {{{body}}}"))
    model.opset_import.append(onnx.helper.make_opsetid(_DOMAIN, 1))
    return onnx.inliner.inline_local_functions(model)


def _gaps(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in every_node(graph.node):
        approximate = any(each.name == "approximate" and each.i for each in node.attribute)
        if node.op_type in _DEFINITIONS and not approximate:
            yield node
