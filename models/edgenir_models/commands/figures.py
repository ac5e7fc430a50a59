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


def print_figures(title: str, figures: Mapping[str, Any], classes: Sequence[str]) -> None:
    rows = []
    for name, label in LABELS.items():
        if figures.get(name) is not None:
            spread = figures.get("over_folds", {}).get(name, {})
            label += f" ({figures['rpd_class']})" if name == "rpd" else ""
            rows.append([label, figures[name], *map(spread.get, ("mean", "low", "high"))])
    if not rows:
        return
    header = ["", "all scans", f"mean of {figures['folds']} folds", "95 % from", "to"]
    print_table(rows, header=header, title=title)
    if classes:
        rates = zip(figures["precision"], figures["recall"], figures["f1"], strict=True)
        print_table(
            [
                [label, *counts, *rate]
                for label, counts, rate in zip(classes, figures["confusion"], rates, strict=True)
            ],
            header=["true \\ called", *classes, "precision", "recall", "F1"],
        )
