"""Prints a target's validation figures for a person."""

from collections.abc import Mapping, Sequence
from typing import Any

from edgenir.cli.report import print_table

LABELS = {
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
    "mape": "MAPE, %",
    "bias": "bias (model - reference)",
    "sep": "SEP",
    "slope": "slope",
    "rpd": "RPD",
    "rer": "RER",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
}


def print_metrics(title: str, metrics: Mapping[str, Any], classes: Sequence[str]) -> None:
    rows = []
    for name, label in LABELS.items():
        if metrics.get(name) is not None:
            spread = metrics.get("over_folds", {}).get(name, {})
            label += f" ({metrics['rpd_class']})" if name == "rpd" else ""
            rows.append([label, metrics[name], *map(spread.get, ("mean", "low", "high"))])
    if not rows:
        return
    header = ["", "all scans", f"mean of {metrics['folds']} folds", "95 % from", "to"]
    print_table(rows, header=header, title=title)
    if classes:
        rates = zip(metrics["precision"], metrics["recall"], metrics["f1"], strict=True)
        print_table(
            [
                [label, *counts, *rate]
                for label, counts, rate in zip(classes, metrics["confusion"], rates, strict=True)
            ],
            header=["true \\ called", *classes, "precision", "recall", "F1"],
        )
