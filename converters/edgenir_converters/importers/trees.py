"""Tree ensembles, and other estimators that have no operators, as ONNX graphs."""

import copy
import re
import warnings
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from sklearn.base import is_classifier

from edgenir.operators import Network
from edgenir_converters.importers.graph_files import keep_numeric_outputs
from edgenir_converters.quantization.onnx_graph import serialized
from edgenir_devices.errors import ModelError

_OPSETS = {"": 15, "ai.onnx.ml": 3}  # the latest that onnxmltools writes
_PROBABILITY_STEPS = 1e5


def estimator_to_onnx(estimator: Any, features: int) -> Network:
    """Convert a fitted scikit-learn or XGBoost estimator, of `features` inputs, to ONNX.

    It gives a column for each target or, for a classifier, each of `classes_`.
    """
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            convert = _from_xgboost if hasattr(estimator, "get_booster") else _from_scikit_learn
            model = convert(estimator, features)
    except Exception as error:  # the converters' errors share no narrower base
        cause = re.split(r"\.\s", str(error))[0][:200].rstrip(".")
        raise ModelError(f"{type(estimator).__name__} cannot be converted: {cause}.") from error
    keep_numeric_outputs(model)
    if is_classifier(estimator):
        _round_output(model.graph)
    model.graph.name = type(estimator).__name__  # in place of a random one
    return Network("onnx", serialized(model))


def _from_scikit_learn(estimator: Any, features: int) -> Any:
    from skl2onnx import to_onnx

    if getattr(estimator, "flatten_transform", False):  # refused, though `predict` never reads it
        estimator = copy.copy(estimator).set_params(flatten_transform=False)
    model = to_onnx(estimator, np.zeros((1, features), np.float32), target_opset=_OPSETS)
    _keep_distances_positive(model.graph)
    return model


def _keep_distances_positive(graph: onnx.GraphProto) -> None:
    """skl2onnx negates the neighbours' distances, which makes all their weights equal."""
    nearest = {node.output[0] for node in graph.node if node.op_type == "TopK"}
    for node in graph.node:
        if node.op_type == "Mul" and node.input[0] in nearest:
            node.op_type = "Abs"
            del node.input[1:]


def _from_xgboost(estimator: Any, features: int) -> Any:
    from onnxmltools import convert_xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType

    unnamed = copy.deepcopy(estimator)
    unnamed.get_booster().feature_names = None  # the converter reads only positions
    inputs = [("input", FloatTensorType([None, features]))]
    return convert_xgboost(unnamed, initial_types=inputs, target_opset=_OPSETS[""])


def _round_output(graph: onnx.GraphProto) -> None:
    """Sums in float32 would break a tied vote at random, where scikit-learn takes the first."""
    steps = numpy_helper.from_array(np.array(_PROBABILITY_STEPS, np.float32), "edgenir.steps")
    graph.initializer.append(steps)
    graph.node.extend(
        [
            helper.make_node("Mul", [graph.output[0].name, steps.name], ["edgenir.scaled"]),
            helper.make_node("Round", ["edgenir.scaled"], ["edgenir.whole"]),
            helper.make_node("Div", ["edgenir.whole", steps.name], ["edgenir.rounded"]),
        ]
    )
    graph.output[0].name = "edgenir.rounded"
