"""XGBoost's own models, as the scikit-learn estimators that its ONNX converter can read."""

import json
from typing import Any


def wrap_booster(booster: Any) -> Any:
    """After early stopping a Booster predicts with every tree, and an estimator with the best."""
    if booster.attr("scikit_learn") is None:
        booster = booster.copy()
        booster.set_attr(best_iteration=None, best_score=None)
    return _as_estimator(booster)


def _as_estimator(booster: Any) -> Any:
    import xgboost

    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    classifies = objective.startswith(("binary", "multi"))
    estimator = xgboost.XGBClassifier() if classifies else xgboost.XGBRegressor()
    estimator.load_model(booster.save_raw())
    return estimator


def one_target(estimator: Any, target: int) -> Any:
    """Return the trees of one target of several, which the converter would add together."""
    import xgboost

    document = json.loads(estimator.get_booster().save_raw("json"))
    settings = document["learner"]["learner_model_param"]
    forest = document["learner"]["gradient_booster"]["model"]
    owned = zip(forest["trees"], forest["tree_info"], strict=True)
    trees = [tree for tree, owner in owned if owner == target]
    forest["trees"] = [{**tree, "id": position} for position, tree in enumerate(trees)]
    forest["tree_info"] = [0] * len(trees)
    forest["gbtree_model_param"]["num_trees"] = str(len(trees))
    targets = int(settings["num_target"])
    forest["iteration_indptr"] = [start // targets for start in forest["iteration_indptr"]]
    starts = settings["base_score"].strip("[]").split(",")  # before 3.1, one for all targets
    settings.update(num_target="1", base_score=starts[target % len(starts)])
    return _as_estimator(xgboost.Booster(model_file=bytearray(json.dumps(document).encode())))
