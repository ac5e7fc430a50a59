"""Trains with any scikit-learn estimator or pipeline that can be lowered to operators."""

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags

from edgenir.modelfile.manifest import Head
from edgenir_converters.building.assembly import run_heads
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.importers.estimators import import_estimator
from edgenir_converters.importers.proof import agree
from edgenir_converters.preprocessing import describe_steps, fit_steps
from edgenir_devices.errors import InputError, ModelError
from edgenir_devices.signals import Floats
from edgenir_models.methods.base import FitResult, Settings
from edgenir_models.methods.examples import features_of, output_columns

_MAX_DISAGREEMENT = 0.01  # the share of rows that float32 may send down a tree's other branch


def fit(estimator: Any, data: Dataset, settings: Settings) -> FitResult:
    """Fit a clone after the steps: once if it takes several numbers, and else for each target."""
    if any(bool(target.classes) != is_classifier(estimator) for target in data.targets):
        raise InputError(
            f"{settings.method} does not suit every target: "
            "classes take a classifier, and numbers a regressor."
        )
    steps = settings.steps or []
    chain = fit_steps(steps, data.spectra) if steps else ()
    X = features_of(chain, data.X)
    parts = [(output_columns(data, at), y) for at, y in enumerate(data.references.T)]
    if (
        len(parts) > 1
        and not is_classifier(estimator)
        and get_tags(estimator).target_tags.multi_output
    ):
        parts = [(tuple(range(len(parts))), data.references)]
    heads = [
        Head((*chain, *head.chain), tuple(columns[at] for at in head.columns), head.weight)
        for columns, y in parts
        for head in _fit_and_lower(clone(estimator), X, y)
    ]
    return FitResult(heads, notes={"steps": describe_steps(steps)})


def _fit_and_lower(estimator: Any, X: Floats, y: Floats) -> list[Head]:
    classifies = is_classifier(estimator)
    imported = import_estimator(
        estimator.fit(X, y.astype(int) if classifies else y), X, np.empty(0)
    )
    found, wanted = run_heads(imported.heads, X), imported.answers(X)
    same = found.argmax(axis=1) == wanted if classifies else agree(found, wanted)
    if np.mean(~same) > _MAX_DISAGREEMENT:
        raise ModelError(
            f"On the device, {imported.name} would answer {np.sum(~same)} of its {len(X)} "
            "training rows differently, so it cannot be used."
        )
    if not classifies:
        return imported.heads
    # A fold may lack a class.
    return [head._replace(columns=tuple(estimator.classes_.tolist())) for head in imported.heads]
