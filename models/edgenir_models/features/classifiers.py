"""The classifiers on offer, each with the grid that is searched for it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats

INNER_FOLDS = 3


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


def find_classifier(name: str, seed: int) -> Classifier:
    known = classifiers(seed)
    if name not in known:
        raise InputError(
            f"There is no method {name!r} for named features. They are: {', '.join(known)}."
        )
    return known[name]
