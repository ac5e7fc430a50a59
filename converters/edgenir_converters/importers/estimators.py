"""Fitted scikit-learn estimators and pipelines, as heads."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline

from edgenir.modelfile.manifest import Head
from edgenir.operators import (
    Activation,
    Affine,
    Dense,
    Divide,
    Flatten,
    Operator,
    Resample,
    Softmax,
    run,
)
from edgenir_converters.importers import kernels
from edgenir_converters.importers.boosters import one_target
from edgenir_converters.importers.imported import Imported
from edgenir_converters.importers.probing import Foreign, is_linear, read_dense, reproduces
from edgenir_converters.importers.transformers import lower_transformer
from edgenir_converters.importers.trees import estimator_to_onnx
from edgenir_devices.errors import ModelError
from edgenir_devices.signals import Floats

_TEST_ROWS = 64  # for each step; the whole is proved on all rows
_SCORES_NOTE = "made from decision scores, so they rank classes but are not frequencies"


def import_estimator(estimator: Any, rows: Floats, axis: Floats) -> Imported:
    """`axis` labels the columns of `rows`, unless steps have changed them."""
    name = type(_final(estimator)).__name__
    order = _column_order(estimator, axis) if rows.shape[1:] == axis.shape else []
    if rows.ndim > 2:
        order = [Flatten()]

    def predict(rows: Floats) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that an array has no column names
            return estimator.predict(run(order, rows).astype(np.float64))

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
        heads = _after(order, _lower(estimator, run(order, some).astype(np.float64)))
    if not is_classifier(estimator):
        return Imported(name, heads, Foreign(predict))
    final = _final(estimator)
    scores = isinstance(final, kernels.KERNEL_CLASSIFIERS) or not hasattr(final, "predict_proba")
    return Imported(
        name,
        heads,
        lambda rows: np.searchsorted(estimator.classes_, predict(rows)),
        tuple(map(str, estimator.classes_)),
        {"probabilities": _SCORES_NOTE} if scores else {},
    )


def _final(estimator: Any) -> Any:
    if isinstance(estimator, Pipeline):
        return _final(estimator[-1])
    return _final(estimator.best_estimator_) if hasattr(estimator, "best_estimator_") else estimator


def _column_order(estimator: Any, axis: Floats) -> list[Operator]:
    """A model fitted on a table knows its wavelengths, which the data may hold in another order."""
    try:
        fitted = np.array(estimator.feature_names_in_, dtype=float)
    except (AttributeError, ValueError):
        return []
    if fitted.shape != axis.shape or not np.allclose(np.sort(fitted), np.sort(axis), rtol=1e-4):
        return []
    points = np.argsort(axis)[np.argsort(np.argsort(fitted))][None]
    return [] if (np.diff(points) == 1).all() else [Resample(points, np.ones(points.shape))]


def _after(chain: list[Operator], heads: list[Head]) -> list[Head]:
    return [head._replace(chain=(*chain, *head.chain)) for head in heads]


def _lower(estimator: Any, rows: Floats) -> list[Head]:
    if hasattr(estimator, "best_estimator_"):
        return _lower(estimator.best_estimator_, rows)
    if isinstance(estimator, Pipeline):
        chain = _lower_steps(estimator[:-1], rows)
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


def _lower_steps(pipeline: Pipeline, rows: Floats) -> list[Operator]:
    chain: list[Operator] = []
    for _, step in pipeline.steps:
        if step not in (None, "passthrough"):
            lower = _lower_steps if isinstance(step, Pipeline) else lower_transformer
            lowered = lower(step, rows)
            chain, rows = chain + lowered, run(lowered, rows)
    return chain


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
        undo = Foreign(estimator.transformer_.inverse_transform)
        offset, one = undo(np.array([np.zeros_like(inner[0]), np.ones_like(inner[0])]))
        if not reproduces([Affine(one - offset, offset)], inner, undo(inner)):
            raise ModelError(
                f"The target's {type(estimator.transformer_).__name__} cannot be converted, as it "
                "is more than a scale and a shift."
            )
        heads = []
        for head in _lower(estimator.regressor_, rows):
            at = list(head.columns)
            heads.append(head._replace(chain=(*head.chain, Affine((one - offset)[at], offset[at]))))
        return heads
    return []


def _classifier(estimator: Any, rows: Floats) -> list[Operator]:
    if isinstance(estimator, kernels.KERNEL_CLASSIFIERS):
        return _with_softmax(kernels.lower_kernel_classifier(estimator), rows)
    if hasattr(estimator, "decision_function"):
        decide = Foreign(estimator.decision_function)
        if is_linear(decide, rows):
            scores: list[Operator] = [read_dense(decide, rows)]
            count, chances = len(estimator.classes_), getattr(estimator, "predict_proba", None)
            one_against_rest = [*scores, Activation("logistic"), Divide(np.ones(count))]
            for chain in [_with_softmax(scores, rows)] + [one_against_rest] * (count > 2):
                if chances is None or reproduces(chain, rows, chances(rows)):
                    return chain
    return [estimator_to_onnx(estimator, rows.shape[1])]


def _with_softmax(scores: list[Operator], rows: Floats) -> list[Operator]:
    """A lone score speaks for the second of two classes."""
    if run(scores, rows[:1]).size == 1:
        scores = [*scores, Dense(np.array([[0.0, 1.0]]), np.zeros(2))]
    return [*scores, Softmax()]
