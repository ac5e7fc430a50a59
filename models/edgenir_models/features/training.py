"""From a table of graded fruit to a model that is ready for the device."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from edgenir.inference.pipeline import Pipeline
from edgenir.model import Model
from edgenir.modelfile.manifest import Checks, FeatureInput, Head, Limit, Manifest, Target
from edgenir.version import __version__
from edgenir_converters.building.assembly import make_probe
from edgenir_converters.building.checks import tail_limit
from edgenir_converters.building.dataset import Notify
from edgenir_converters.building.limits import parse_limits
from edgenir_converters.building.metrics import classification_metrics
from edgenir_converters.building.samples import count_samples
from edgenir_converters.building.targets import with_class_metrics
from edgenir_devices.errors import ModelError
from edgenir_devices.features import Features
from edgenir_devices.readers.source import notify as log_warning
from edgenir_models.evaluation.scores import over_folds
from edgenir_models.features import DEFAULT
from edgenir_models.features.classifiers import Classifier, find_classifier
from edgenir_models.features.fitting import Fit, folds, search
from edgenir_models.features.graphs import to_graph
from edgenir_models.features.table import GradedTable, read_graded
from edgenir_models.methods.base import Progress

FOLDS = 5
_MIN_AGREEMENT = 0.995
_MIN_VARIANCE = 0.01  # a volume that is computed from length and width leaves none


def train_grader(
    table: Features,
    target: str,
    *,
    features: Sequence[str] = (),
    method: str = DEFAULT,
    limits: Sequence[str] = (),
    group: str | None = None,
    seed: int = 0,
    name: str = "grader",
    notify: Notify = log_warning,
    progress: Progress = lambda task, done, total: None,
) -> Model:
    """Without `features`, it learns from every column of measurements."""
    classifier = find_classifier(method, seed)
    data = read_graded(table, target, features, group, notify)
    limit = parse_limits(limits, {target: data.grades}).get(target)
    validated = validate(classifier, data, target, seed, progress, limit)
    if limit and validated.interval and validated.interval.margin >= 1:
        notify(
            f"{method} was certain and wrong for too many held-out fruit, so with a limit it "
            "finds every fruit inconclusive. Leave out --limit, or try random-forest or svm."
        )
    progress("Fitting", FOLDS, FOLDS + 1)
    return build_model(name, search(classifier, data, seed), data, validated, method, seed)


def validate(
    classifier: Classifier,
    data: GradedTable,
    name: str,
    seed: int,
    progress: Progress,
    limit: Limit | None = None,
) -> Target:
    """Every fruit is tested, outliers too, by a search and fit that never saw it."""
    grades = len(data.grades)
    probabilities, by_fold = np.empty((len(data.labels), grades)), []
    for done, (training, tested) in enumerate(folds(data, FOLDS, seed)):
        progress("Cross-validating", done, FOLDS + 1)
        outputs = search(classifier, data[training], seed).probabilities(data.values[tested])
        probabilities[tested] = outputs
        by_fold.append(classification_metrics(data.labels[tested], outputs.argmax(axis=1), grades))
    target = Target(name, classes=data.grades, limit=limit)
    target = with_class_metrics(target, data.labels, probabilities, data.groups)
    metrics: Mapping[str, Any] = {
        **target.metrics,
        "protocol": f"{FOLDS}-fold cross-validation by fruit, with the grid search inside it",
        "samples": count_samples(data.groups),
        "scans": len(data.labels),
        "folds": FOLDS,
        "over_folds": over_folds(by_fold),
    }
    return target._replace(metrics=metrics)


def build_model(
    name: str, fitted: Fit, data: GradedTable, target: Target, method: str, seed: int
) -> Model:
    front, checks = (fitted.scaling,), _checks(fitted, data)
    graph = to_graph(fitted.estimator, len(data.names))
    heads = (Head((graph,), tuple(range(len(data.grades)))),)
    origin = {
        "method": method,
        "settings": {key.rpartition("__")[2]: value for key, value in fitted.settings.items()},
        "seed": seed,
        "samples": count_samples(data.groups),
        "outliers_removed": len(data.labels) - len(fitted.kept.labels),
        "made_by": f"edgenir {__version__}",
    }
    probe = make_probe(Pipeline(front, checks, heads), heads, [target], fitted.kept.values)
    model = Model.of(
        Manifest(name, FeatureInput(data.names), front, checks, heads, (target,), probe, (), origin)
    )
    _require_same_labels(model, fitted, data, method)
    return model


def _checks(fitted: Fit, data: GradedTable) -> Checks:
    """Mahalanobis distance over all the features, so there is no residual, and no signal."""
    rows = fitted.scaling(fitted.kept.values)
    variances, components = np.linalg.eigh(rows.T @ rows / (len(rows) - 1))
    weights = 1 / np.maximum(variances, _MIN_VARIANCE)
    distances = (fitted.scaling(data.values) @ components) ** 2 @ weights
    # A rare grade may lie far from the rest, and a typical fruit of it is no outlier.
    typical = max(np.median(distances[data.labels == label]) for label in range(len(data.grades)))
    return Checks(
        max_power=sys.float_info.max,
        min_variance=-sys.float_info.max,
        snv=False,
        centre=np.zeros(len(data.names)),
        components=np.ascontiguousarray(components.T),
        weights=weights,
        t2_limit=max(tail_limit(distances, data.groups), 2 * float(typical)),
        q_limit=1.0,
    )


def _require_same_labels(model: Model, fitted: Fit, data: GradedTable, method: str) -> None:
    random = np.random.default_rng(0)
    nearby = data.values[random.integers(len(data.values), size=1000)]
    nearby += 0.3 * random.standard_normal(nearby.shape) / fitted.scaling.scale
    rows = np.vstack([data.values, nearby])
    on_device = model.predict(Features(dict(zip(data.names, rows.T, strict=True)))).raw
    agreement = np.mean(on_device.argmax(axis=1) == fitted.estimator.predict(fitted.scaling(rows)))
    if agreement < _MIN_AGREEMENT:
        raise ModelError(
            f"On the device, {method} would give scikit-learn's grade for only {agreement:.1%} of "
            "fruit, which happens when many have equal features. Add a feature, or change method."
        )
