"""Fitted scikit-learn estimators and pipelines, as heads."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline

from edgenir.modelfile.manifest import Head
from edgenir.operators import Activation, Divide, Flatten, Operator, run
from edgenir_converters.importers import kernels
from edgenir_converters.importers.boosters import one_target
from edgenir_converters.importers.columns import as_fitted, column_order
from edgenir_converters.importers.imported import Imported
from edgenir_converters.importers.probing import Foreign, is_linear, read_dense, reproduces
from edgenir_converters.importers.scores import SCORES_NOTE, with_probabilities, with_softmax
from edgenir_converters.importers.target_transforms import (
    for_head,
    read_inverse,
    require_one_head_per_column,
)
from edgenir_converters.importers.transformers import lower_steps
from edgenir_converters.importers.trees import estimator_to_onnx
from edgenir_devices.errors import ModelError
from edgenir_devices.signals import Floats

_TEST_ROWS = 64  # for each step; the whole is proved on all rows
_SAME_PROBABILITY = 1e-3


def import_estimator(estimator: Any, rows: Floats, axis: Floats) -> Imported:
    """Import a fitted scikit-learn estimator or pipeline.

    `axis` labels the columns of `rows`, unless steps have changed them.
    """
    name = type(_final(estimator)).__name__
    order = column_order(estimator, axis) if rows.shape[1:] == axis.shape else []
    if rows.ndim > 2:
        order = [Flatten()]

    def predict(rows: Floats) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that an array has no column names
            return estimator.predict(as_fitted(estimator, run(order, rows).astype(np.float64)))

    try:
        predict(rows[:2])
    except Exception as error:  # each library has its own
        raise ModelError(
            f"{name} cannot predict from the data's {rows[0].size} points: {str(error)[:300]} "
            "Give --data with the columns that it was fitted on, and --steps for any done before."
        ) from error
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        some = rows[:: -(-len(rows) // _TEST_ROWS)]
        ordered = run(order, some).astype(np.float64)
        heads = _lower(estimator, ordered)
        if not is_classifier(estimator):
            return Imported(name, _after(order, heads), Foreign(predict))
        own = _gives_own_probabilities(heads[0], estimator, ordered)
    return Imported(
        name,
        _after(order, heads),
        lambda rows: np.searchsorted(estimator.classes_, predict(rows)),
        tuple(map(str, estimator.classes_)),
        {} if own else {"probabilities": SCORES_NOTE},
    )


def _gives_own_probabilities(head: Head, estimator: Any, rows: Floats) -> bool:
    if not hasattr(estimator, "predict_proba"):
        return False
    found, wanted = run(head.chain, rows), Foreign(estimator.predict_proba)(rows)
    return found.shape == wanted.shape and np.allclose(found, wanted, atol=_SAME_PROBABILITY)


def _final(estimator: Any) -> Any:
    if isinstance(estimator, Pipeline):
        return _final(estimator[-1])
    return _final(estimator.best_estimator_) if hasattr(estimator, "best_estimator_") else estimator


def _after(chain: list[Operator], heads: list[Head]) -> list[Head]:
    return [head._replace(chain=(*chain, *head.chain)) for head in heads]


def _lower(estimator: Any, rows: Floats) -> list[Head]:
    if hasattr(estimator, "best_estimator_"):
        return _lower(estimator.best_estimator_, rows)
    if isinstance(estimator, Pipeline):
        chain = lower_steps(estimator.steps[:-1], rows)
        return _after(chain, _lower(estimator[-1], run(chain, rows)))
    if is_classifier(estimator):
        if np.ndim(estimator.classes_[0]):
            raise ModelError("A classifier of several targets cannot be converted. Use one each.")
        return [Head(tuple(_classifier(estimator, rows)), tuple(range(len(estimator.classes_))))]
    predict = Foreign(estimator.predict)
    columns = tuple(range(predict(rows[:1]).size))
    if is_linear(predict, rows):
        return [Head((read_dense(predict, rows),), columns)]
    if isinstance(estimator, kernels.KERNEL_REGRESSORS):
        return [Head(tuple(kernels.lower_kernel_regressor(estimator)), columns)]
    if hasattr(estimator, "get_booster") and len(columns) > 1:
        return _side_by_side([one_target(estimator, column) for column in columns], rows)
    return _compound(estimator, rows) or [
        Head((estimator_to_onnx(estimator, rows.shape[1]),), columns)
    ]


def _side_by_side(estimators: list[Any], rows: Floats) -> list[Head]:
    parts = enumerate(estimators)
    return [head._replace(columns=(at,)) for at, part in parts for head in _lower(part, rows)]


def _compound(estimator: Any, rows: Floats) -> list[Head]:
    """The heads of a regressor that is made of others, and none for any other."""
    if isinstance(estimator, MultiOutputRegressor):
        return _side_by_side(estimator.estimators_, rows)
    if isinstance(estimator, VotingRegressor):
        weights = np.array(estimator._weights_not_none or [1] * len(estimator.estimators_))
        return [
            head._replace(weight=head.weight * share)
            for part, share in zip(estimator.estimators_, weights / weights.sum(), strict=True)
            for head in _lower(part, rows)
        ]
    if isinstance(estimator, TransformedTargetRegressor):
        inner = Foreign(estimator.regressor_.predict)(rows)
        undo = read_inverse(Foreign(estimator.transformer_.inverse_transform), inner)
        if undo is None:
            raise ModelError(
                f"The target's {type(estimator.transformer_).__name__} cannot be converted, as it "
                "is neither a scale and a shift nor a logarithm."
            )
        heads = _lower(estimator.regressor_, rows)
        if len(undo) > 1:
            require_one_head_per_column(heads)
        return [for_head(head, undo) for head in heads]
    return []


def _classifier(estimator: Any, rows: Floats) -> list[Operator]:
    if isinstance(estimator, FixedThresholdClassifier | TunedThresholdClassifierCV):
        raise ModelError(
            f"{type(estimator).__name__} cannot be converted: a model file gives the most probable "
            "class, and would lose the threshold. Convert its estimator_, or use class weights."
        )
    if isinstance(estimator, kernels.KERNEL_CLASSIFIERS):
        return with_softmax(kernels.lower_kernel_classifier(estimator), rows)
    labels = np.searchsorted(estimator.classes_, estimator.predict(as_fitted(estimator, rows)))
    return _linear_classifier(estimator, rows) or with_probabilities(
        [estimator_to_onnx(estimator, rows.shape[1])], rows, labels
    )


def _linear_classifier(estimator: Any, rows: Floats) -> list[Operator]:
    """Nothing, for any other."""
    if not hasattr(estimator, "decision_function"):
        return []
    decide = Foreign(estimator.decision_function)
    if not is_linear(decide, rows):
        return []
    scores: list[Operator] = [read_dense(decide, rows)]
    softmax, count = with_softmax(scores, rows), len(estimator.classes_)
    if not hasattr(estimator, "predict_proba"):
        return softmax
    chances = Foreign(estimator.predict_proba)(rows)
    one_against_rest = [*scores, Activation("logistic"), Divide(np.ones(count))]
    return (
        one_against_rest if count > 2 and reproduces(one_against_rest, rows, chances) else softmax
    )
