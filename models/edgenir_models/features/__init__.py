"""Training a grader on named features, such as length, weight and defect area."""

METHODS = (
    *("knn", "decision-tree", "random-forest", "extra-trees"),
    *("adaboost", "gradient-boosting", "xgboost", "svm"),
    *("bagging", "boosting", "stacking"),
)
DEFAULT = "random-forest"
