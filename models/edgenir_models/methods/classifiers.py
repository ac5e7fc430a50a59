"""Classifiers of named features, each with the grid that is searched for it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn import ensemble
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from edgenir.modelfile.manifest import Head
from edgenir.operators import Operator
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.feature_checks import inliers, standardiser
from edgenir_converters.building.samples import Indices, count_samples
from edgenir_devices.errors import InputError, ModelError
from edgenir_devices.signals import Floats
from edgenir_models.methods.base import FitResult, Settings
from edgenir_models.methods.classifier_graphs import to_graph

INNER_FOLDS = 3
MIN_OF_A_CLASS = 8
_MIN_AGREEMENT = 0.995


class Classifier(NamedTuple):
    estimator: Any
    grid: Mapping[str, Sequence[Any]]


def classifiers(seed: int) -> dict[str, Classifier]:
    def xgboost(**settings: Any) -> Any:
        return XGBClassifier(n_jobs=1, random_state=seed, **settings)

    forest = ensemble.RandomForestClassifier(random_state=seed)
    extra_trees = ensemble.ExtraTreesClassifier(random_state=seed)
    leaves: dict[str, Sequence[Any]] = {"min_samples_leaf": [1, 3, 8]}
    boosted: dict[str, Sequence[Any]] = {"max_depth": [2, 4], "learning_rate": [0.05, 0.2]}
    # AdaBoost's weights sum to one, which XGBoost's usual floors would take for no data at all.
    weak_xgboost = xgboost(n_estimators=10, min_child_weight=0, reg_lambda=0.01)
    return {
        "knn": Classifier(KNeighborsClassifier(), {"n_neighbors": [5, 1, 3, 9, 15]}),
        "decision-tree": Classifier(
            DecisionTreeClassifier(random_state=seed), {"max_depth": [3, 5, None], **leaves}
        ),
        "random-forest": Classifier(forest, leaves),
        "extra-trees": Classifier(extra_trees, leaves),
        "adaboost": Classifier(
            ensemble.AdaBoostClassifier(DecisionTreeClassifier(), random_state=seed),
            {"estimator__max_depth": [1, 3], "learning_rate": [0.3, 1.0]},
        ),
        "gradient-boosting": Classifier(
            ensemble.GradientBoostingClassifier(n_estimators=50, random_state=seed), boosted
        ),
        "xgboost": Classifier(xgboost(), boosted),
        "svm": Classifier(
            # Calibrated, so that the label is always the class with the highest probability.
            CalibratedClassifierCV(SVC(), cv=INNER_FOLDS, ensemble=False),
            {"estimator__C": [1, 10, 100], "estimator__gamma": [0.03, 0.3]},
        ),
        "bagging": Classifier(
            ensemble.BaggingClassifier(xgboost(n_estimators=30), random_state=seed),
            {"estimator__max_depth": [2, 4]},
        ),
        "boosting": Classifier(
            ensemble.AdaBoostClassifier(weak_xgboost, n_estimators=10, random_state=seed),
            {"estimator__max_depth": [1, 3]},
        ),
        "stacking": Classifier(
            ensemble.StackingClassifier(
                [("forest", forest), ("extra_trees", extra_trees)],
                make_pipeline(FunctionTransformer(_as_on_device), xgboost(learning_rate=0.05)),
                cv=INNER_FOLDS,
            ),
            {"final_estimator__xgbclassifier__max_depth": [1, 3]},
        ),
    }


def _as_on_device(probabilities: Floats) -> Floats:
    """XGBoost splits at values that it has seen, so it must see what the graphs will give it."""
    return probabilities.round(5)


class Standardised(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier that learns from standardised features, less the outliers among its rows."""

    def __init__(self, classifier: Any) -> None:
        self.classifier = classifier

    def fit(self, X: Floats, y: Indices) -> "Standardised":
        self.kept_, self.classes_ = inliers(X, y), np.unique(y)
        self.scaling_, self.classifier_ = standardiser(X[self.kept_]), clone(self.classifier)
        if hasattr(self.classifier_, "n_neighbors"):
            self.classifier_.n_neighbors = min(self.classifier_.n_neighbors, len(self.kept_))
        self.classifier_.fit(self.scaling_(X[self.kept_]), y[self.kept_])
        return self

    def predict_proba(self, X: Floats) -> Floats:
        return np.asarray(self.classifier_.predict_proba(self.scaling_(X)), dtype=float)


class _Probabilities(Operator):
    """Stands in for a fold's graph, which would take longer to build than to fit."""

    kind = "probabilities"

    def __init__(self, fitted: Standardised) -> None:
        self._fitted = fitted

    def __call__(self, rows: Floats) -> Floats:
        return self._fitted.predict_proba(rows)


def fit(data: Dataset, settings: Settings) -> FitResult:
    """Search the grid of the classifier that `settings.method` names, and lower the best."""
    if len(data.targets) > 1 or not data.targets[0].classes:
        raise InputError(f"{settings.method} takes one target, which is a class.")
    if not settings.in_fold:
        _require_enough(data)
    classifier, grid = classifiers(settings.seed)[settings.method]
    X, y = data.X, data.references[:, 0].astype(np.intp)
    search = GridSearchCV(
        Standardised(classifier),
        {f"classifier__{name}": values for name, values in grid.items()},
        scoring=lambda fitted, X, y: np.sum(fitted.predict_proba(X).argmax(axis=1) == y),
        cv=StratifiedGroupKFold(INNER_FOLDS, shuffle=True, random_state=settings.seed),
        error_score="raise",
    ).fit(X, y, groups=data.groups)
    best = search.best_estimator_
    columns = tuple(best.classes_.tolist())
    if settings.in_fold:
        return FitResult([Head((_Probabilities(best),), columns)])
    graph = to_graph(best.classifier_, X.shape[1])
    _require_same_labels(graph, best.classifier_, best.scaling_(X), settings.method)
    chosen = {name.rpartition("__")[2]: value for name, value in search.best_params_.items()}
    return FitResult(
        [Head((best.scaling_, graph), columns)],
        notes={"settings": chosen, "outliers_removed": len(X) - len(best.kept_)},
    )


def _require_enough(data: Dataset) -> None:
    """Refuse a class too small for stratified folds with a grid search inside them."""
    (target,), labels = data.targets, data.references[:, 0]
    for label, grade in enumerate(target.classes):
        if (count := count_samples(data.groups[labels == label])) < MIN_OF_A_CLASS:
            quantity = len(target.classes) > len(data) / MIN_OF_A_CLASS
            raise InputError(
                f"The grade {grade!r} has {count} fruit, and validating takes at least "
                f"{MIN_OF_A_CLASS} of each. Check its spelling, add fruit, or leave it out."
                + (" For a quantity, use --method pls." if quantity else "")
            )


def _require_same_labels(graph: Operator, classifier: Any, scaled: Floats, method: str) -> None:
    random = np.random.default_rng(0)
    nearby = scaled[random.integers(len(scaled), size=1000)]
    rows = np.vstack([scaled, nearby + 0.3 * random.standard_normal(nearby.shape)])
    agreement = np.mean(graph(rows).argmax(axis=1) == classifier.predict(rows))
    if agreement < _MIN_AGREEMENT:
        raise ModelError(
            f"On the device, {method} would give scikit-learn's grade for only {agreement:.1%} of "
            "fruit, which happens when many have equal features. Add a feature, or change method."
        )
