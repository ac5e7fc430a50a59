"""A target's figures on held-out scans: all together, fold by fold, and over the folds."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from edgenir.modelfile.facts import Metrics, Spread, metric
from edgenir.modelfile.manifest import Target, target_columns
from edgenir_converters.building.metrics import classification_metrics, regression_metrics
from edgenir_converters.building.samples import Indices
from edgenir_converters.building.targets import HeldOut

_SIGNED = ("r2", "bias", "slope")
_MIN_LEVELS = 3
_MIN_VARIANCE = 0.1  # of all reference values'
_NO_RANGE = Metrics(r2=None, slope=None, rpd=None, rer=None, rpd_class=None)
_AT_MOST_ONE = ("r2", "accuracy", "balanced_accuracy")


def metrics_of(held_out: HeldOut, position: int, rows: Indices | None = None) -> Metrics:
    """Scans that the model gave no number for are left out, as the device would refuse them."""
    targets = held_out.data.targets
    rows = np.arange(len(held_out.data)) if rows is None else rows
    outputs = held_out.outputs[rows, target_columns(targets)[position]]
    answered = np.isfinite(outputs).all(axis=1)
    if not answered.any():
        return {}
    outputs, reference = outputs[answered], held_out.data.references[rows[answered], position]
    if classes := targets[position].classes:
        return classification_metrics(
            reference.astype(np.intp), outputs.argmax(axis=1), len(classes)
        )
    metrics = regression_metrics(reference, outputs[:, 0])
    return metrics if np.ptp(reference) else metrics | _NO_RANGE


def fold_metrics(held_out: HeldOut, position: int, folds: Sequence[Indices]) -> list[Metrics]:
    """Return each fold's figures, less those that need a range of values which the fold lacks."""
    values = held_out.data.references[:, position]

    def of_fold(rows: Indices) -> Metrics:
        metrics = metrics_of(held_out, position, rows)
        narrow = (
            len(np.unique(values[rows])) < _MIN_LEVELS
            or values[rows].var() < _MIN_VARIANCE * values.var()
        )
        return metrics | _NO_RANGE if "r2" in metrics and narrow else metrics

    return list(map(of_fold, folds))


def over_folds(by_fold: Sequence[Metrics]) -> dict[str, Spread]:
    """Each figure's mean, with Student's 95 % interval, if every fold can give that figure."""
    summary: dict[str, Spread] = {}
    for name in by_fold[0] if len(by_fold) > 1 else ():
        values = [metrics.get(name) for metrics in by_fold]
        if name == "balanced_accuracy" and not _same_classes(by_fold):
            continue
        if all(isinstance(value, float) for value in values):
            numbers = np.array(values)
            mean = float(numbers.mean())
            margin = stats.t.ppf(0.975, len(values) - 1) * numbers.std(ddof=1) / len(values) ** 0.5
            summary[name] = {
                "mean": mean,
                "low": float(max(mean - margin, -np.inf if name in _SIGNED else 0)),
                "high": float(min(mean + margin, 1 if name in _AT_MOST_ONE else np.inf)),
            }
    return summary


def _same_classes(by_fold: Sequence[Metrics]) -> bool:
    """A fold that lacks the rare class scores well by never calling it."""
    return len({tuple(map(any, metrics.get("confusion", ()))) for metrics in by_fold}) == 1


def fold_intervals(held_out: HeldOut, position: int, folds: Sequence[Indices]) -> Metrics:
    """Return each metric's mean over the folds, with its interval.

    It reaches the figure for all scans, since a mean of folds forgives one very bad fold.
    """
    whole = metrics_of(held_out, position)
    summary = over_folds(fold_metrics(held_out, position, folds))
    for name, spread in summary.items():
        if (figure := metric(whole, name)) is not None:
            spread["low"], spread["high"] = min(spread["low"], figure), max(spread["high"], figure)
    return {"folds": len(folds), "over_folds": summary}


def with_fold_intervals(
    targets: Sequence[Target], held_out: HeldOut, folds: Sequence[Indices]
) -> tuple[Target, ...]:
    def metrics(position: int, target: Target) -> Metrics:
        if target.screen:
            return target.metrics
        found: Metrics = {**target.metrics, **fold_intervals(held_out, position, folds)}
        # The folds hold any extreme samples, so they say nothing of figures taken without those.
        return {**found, "over_folds": {}} if "extremes" in found else found

    return tuple(target._replace(metrics=metrics(at, target)) for at, target in enumerate(targets))


def error_of(metrics: Metrics) -> float:
    """Return one figure to rank by: RMSE, or for classes the balanced share of wrong calls."""
    if "balanced_accuracy" in metrics:
        return float(1 - metrics["balanced_accuracy"])
    return np.inf if metrics.get("rmse") is None else float(metrics["rmse"])
