"""Validation statistics. An error is prediction minus reference."""

from typing import cast

import numpy as np
from scipy import stats

from edgenir.modelfile.facts import Metrics
from edgenir_converters.building.samples import Indices, count_samples, sample_means, scan_weights
from edgenir_devices.signals import Floats

MIN_USEFUL_R2 = 0.5
_MAX_EXTREMES = 3  # and at most a tenth of the samples
_VARIANCE_LEFT = 0.25
# Williams' classes, each with the RPD that it starts from.
_RPD_CLASSES = (
    (8.1, "any use"),
    (6.5, "process control"),
    (5.0, "quality control"),
    (3.1, "screening"),
    (2.0, "poor"),
    (0.0, "too weak to quantify"),
)


def regression_metrics(reference: Floats, predicted: Floats) -> Metrics:
    """Return RMSE, R², bias, SEP, RPD and the rest. One that these data cannot give is None."""
    errors = predicted - reference
    with np.errstate(all="ignore"):
        sep = np.sqrt(np.sum((errors - errors.mean()) ** 2) / np.float64(len(errors) - 1))
        centred = predicted - predicted.mean()
        metrics = {
            "rmse": np.sqrt(np.mean(errors**2)),
            "r2": 1 - np.mean(errors**2) / reference.var(),
            "mae": np.mean(np.abs(errors)),
            "mape": 100 * np.mean(np.abs(errors / reference)),
            "bias": errors.mean(),
            "sep": sep,
            "slope": centred @ reference / (centred @ centred),
            "rpd": np.sqrt(reference.var() * len(errors) / np.float64(len(errors) - 1)) / sep,
            "rer": np.ptp(reference) / sep,
        }
    found = {name: float(value) if np.isfinite(value) else None for name, value in metrics.items()}
    return cast(Metrics, {**found, "rpd_class": rpd_class(found["rpd"])})


def metrics_without_extremes(reference: Floats, predicted: Floats, groups: Indices) -> Metrics:
    """Return the regression metrics, without the extreme samples if those alone carry the model.

    Two neat syrups among honeys give any model an R² near 1, though it cannot tell honeys apart.
    """
    metrics = regression_metrics(reference, predicted)
    means = sample_means(reference[:, None], groups)[:, 0]
    farthest = np.unique(groups)[np.argsort(-np.abs(means - np.median(means)))]
    for count in range(1, min(_MAX_EXTREMES, count_samples(groups) // 10) + 1):
        rows = ~np.isin(groups, farthest[:count])
        if reference[rows].var() < _VARIANCE_LEFT * reference.var():
            rest = regression_metrics(reference[rows], predicted[rows])
            carried = is_useless(rest) and not is_useless(metrics)
            return {**rest, "extremes": count} if carried else metrics
    return metrics


def is_useless(metrics: Metrics) -> bool:
    return bool((metrics["r2"] or 0) < MIN_USEFUL_R2)


def rpd_class(rpd: float | None) -> str | None:
    return None if rpd is None else next(name for least, name in _RPD_CLASSES if rpd >= least)


def classification_metrics(reference: Indices, predicted: Indices, classes: int) -> Metrics:
    """Return the metrics of a classifier. The confusion matrix has a row for each true class."""
    confusion = np.zeros((classes, classes), dtype=int)
    np.add.at(confusion, (reference, predicted), 1)
    right, true, called = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    recall = right / np.maximum(true, 1)
    return {
        "accuracy": float(right.sum() / len(reference)),
        "balanced_accuracy": float(recall[true > 0].mean()),
        "precision": (right / np.maximum(called, 1)).tolist(),
        "recall": recall.tolist(),
        "f1": (2 * right / np.maximum(true + called, 1)).tolist(),
        "confusion": confusion.tolist(),
    }


def beats_chance(reference: Indices, predicted: Indices, groups: Indices) -> bool:
    """Whether balanced accuracy is above guessing's, one-sided at 5 %, counting samples."""
    present = np.unique(reference)
    if len(present) < 2:
        return False
    recalls, guess_variance = [], 0.0
    for label in present:
        rows = reference == label
        recalls.append(np.average(predicted[rows] == label, weights=scan_weights(groups[rows])))
        guess_variance += (1 / len(present)) * (1 - 1 / len(present)) / count_samples(groups[rows])
    return bool(sum(recalls) - 1 > stats.norm.ppf(0.95) * np.sqrt(guess_variance))
