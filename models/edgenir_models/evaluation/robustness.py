"""Three ways to doubt a good score: shuffled references, added noise, and fewer samples."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from edgenir.modelfile.facts import Metrics, metric
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import Indices, count_samples
from edgenir_models.evaluation.crossvalidation import CVResult, fold_outputs
from edgenir_models.evaluation.scores import error_of, metrics_of
from edgenir_models.evaluation.splits import MIN_TO_FIT, Split

NOISE_LEVELS = (0.0, 0.001, 0.01, 0.05, 0.1)
SHARES = (0.25, 0.5, 0.75, 1.0)
_SHOWN = ("rmse", "r2", "accuracy", "balanced_accuracy")

Rerun: TypeAlias = Callable[[Dataset, Split], CVResult]


def y_randomisation(
    rerun: Rerun, data: Dataset, split: Split, tested: CVResult, rounds: int, seed: int
) -> dict[str, Any]:
    """References move between whole samples, so repeat scans still share theirs."""
    _, first, sample = np.unique(data.groups, return_index=True, return_inverse=True)
    random = np.random.default_rng(seed)
    shuffled = []
    for _ in range(rounds):
        references = data.references[random.permutation(first)[sample]]
        shuffled.append(metrics_of(rerun(replace(data, references=references), split).held_out, 0))
    true_error = error_of(metrics_of(tested.held_out, 0))
    as_good = sum(error_of(metrics) <= true_error for metrics in shuffled)
    p = (as_good + 1) / (rounds + 1)
    return {"rounds": list(map(_brief, shuffled)), "as_good": as_good, "p": p}


def noise_stress(data: Dataset, split: Split, tested: CVResult, seed: int) -> list[dict[str, Any]]:
    """Score the folds' models on noisier scans. A level is a share of the scans' spread."""
    values = data.X
    spread = np.sqrt(values.var(axis=0).mean())
    noise = np.random.default_rng(seed).normal(0, spread, values.shape)
    table = []
    for level in NOISE_LEVELS:
        outputs = fold_outputs(tested.fits, split, data, values + level * noise)
        metrics = metrics_of(tested.held_out._replace(outputs=outputs), 0)
        table.append({"level": level, "noise": float(level * spread), **_brief(metrics)})
    return table


def learning_curve(
    rerun: Rerun, data: Dataset, split: Split, tested: CVResult, seed: int
) -> list[dict[str, Any]]:
    """Score the method on growing shares of the samples.

    The test rows stay the same, and each share of the samples contains the smaller ones.
    """
    rank = np.random.default_rng(seed).permutation(data.groups.max() + 1)[data.groups]

    def fewer(rows: Indices, share: float) -> Indices:
        ranks = np.unique(rank[rows])
        return rows[np.isin(rank[rows], ranks[: max(MIN_TO_FIT, round(share * len(ranks)))])]

    table = []
    for share in SHARES:
        folds = [(fewer(fit_rows, share), held) for fit_rows, held in split.folds]
        smaller = tested if share == 1 else rerun(data, split._replace(folds=folds))
        samples = round(np.mean([count_samples(data.groups[rows]) for rows, _ in folds]))
        metrics = _brief(metrics_of(smaller.held_out, 0))
        table.append({"share": share, "samples": samples, **metrics})
    return table


def _brief(metrics: Metrics) -> dict[str, Any]:
    return {name: metric(metrics, name) for name in _SHOWN if name in metrics}
