"""A fitted classifier as one ONNX graph that gives a probability for each class."""

from typing import Any

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper
from onnxmltools.convert.xgboost.operator_converters.XGBoost import convert_xgboost
from skl2onnx import update_registered_converter
from skl2onnx.common.shape_calculator import calculate_linear_classifier_output_shapes
from sklearn.ensemble import StackingClassifier
from xgboost import XGBClassifier

from edgenir.operators import Network
from edgenir_converters.importers.trees import estimator_to_onnx

# So that scikit-learn's bagging and boosting can hold XGBoost.
update_registered_converter(
    XGBClassifier,
    "XGBoostXGBClassifier",
    calculate_linear_classifier_output_shapes,
    convert_xgboost,
    options={"nocl": [True, False], "zipmap": [True, False, "columns"]},
)


def to_graph(classifier: Any, features: int) -> Network:
    if isinstance(classifier, StackingClassifier):
        return _stacked(classifier, features)
    return estimator_to_onnx(classifier, features)


def _stacked(stack: Any, features: int) -> Network:
    """Joined from its parts, whose probabilities are rounded.

    Converted whole, a vote of 0.35 can sum to 0.3499999 and fall on the wrong side of a split.
    """
    classes = len(stack.classes_)
    columns = np.arange(classes * len(stack.estimators_))
    if classes == 2:  # scikit-learn passes on only the second of two probabilities
        columns = columns[1::2]
    bases = [_part(base, features, f"base{at}.") for at, base in enumerate(stack.estimators_)]
    final = _part(stack.final_estimator_[-1], len(columns), "final.")
    nodes = []
    for base in bases:
        nodes += [helper.make_node("Identity", ["input"], [base.graph.input[0].name])]
        nodes += base.graph.node
    nodes += [
        helper.make_node("Concat", [base.graph.output[0].name for base in bases], ["all"], axis=1),
        helper.make_node("Gather", ["all", "columns"], [final.graph.input[0].name], axis=1),
        *final.graph.node,
    ]
    parts = [*bases, final]
    graph = helper.make_graph(
        nodes,
        "StackingClassifier",
        [helper.make_tensor_value_info("input", onnx.TensorProto.FLOAT, [None, features])],
        final.graph.output,
        [
            numpy_helper.from_array(columns, "columns"),
            *(constant for part in parts for constant in part.graph.initializer),
        ],
    )
    versions = dict(sorted((op.domain, op.version) for part in parts for op in part.opset_import))
    opsets = [helper.make_opsetid(domain, version) for domain, version in versions.items()]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=final.ir_version)
    return Network("onnx", model.SerializeToString())


def _part(estimator: Any, features: int, prefix: str) -> onnx.ModelProto:
    model = onnx.load_from_string(estimator_to_onnx(estimator, features).graph)
    return compose.add_prefix(model, prefix)
