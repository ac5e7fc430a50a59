"""Whether methods differ, from their errors on the same folds. A row of `errors` is a method."""

from itertools import combinations
from string import ascii_letters
from typing import NamedTuple

import numpy as np
from scipy import stats

from edgenir_devices.signals import Floats

ALPHA = 0.05


class Anova(NamedTuple):
    """One-way. Both are None if nothing varies within a method."""

    f: float | None
    p: float | None


class Pair(NamedTuple):
    """Two-sided. `wilcoxon_q` is adjusted over all the pairs, by Benjamini and Hochberg."""

    first: int
    second: int
    paired_t_p: float
    wilcoxon_p: float
    wilcoxon_q: float


def anova(errors: Floats) -> Anova:
    if len(errors) < 2 or not np.ptp(errors, axis=1).any():
        return Anova(None, None)
    found = stats.f_oneway(*errors)
    return Anova(float(found.statistic), float(found.pvalue))


def paired_tests(errors: Floats) -> list[Pair]:
    pairs = list(combinations(range(len(errors)), 2))
    if not pairs:
        return []
    by_t, by_rank = zip(*(_p_values(errors[a] - errors[b]) for a, b in pairs), strict=True)
    adjusted = stats.false_discovery_control(by_rank).tolist()
    return [Pair(*pair, *p) for pair, *p in zip(pairs, by_t, by_rank, adjusted, strict=True)]


def _p_values(differences: Floats) -> tuple[float, float]:
    if not differences.any():
        return 1.0, 1.0
    by_t = stats.ttest_1samp(differences, 0).pvalue if np.ptp(differences) else 0.0
    return float(by_t), float(stats.wilcoxon(differences).pvalue)


def duncan_groups(errors: Floats) -> list[str]:
    """Duncan's multiple range test: methods that share a letter are not told apart."""
    methods, folds = errors.shape
    order = np.argsort(errors.mean(axis=1), kind="stable")
    means = errors.mean(axis=1)[order]
    standard_error = np.sqrt(errors.var(axis=1, ddof=1).mean() / folds)
    freedom = methods * (folds - 1)
    min_ranges = [0.0] + [
        standard_error * stats.studentized_range.ppf((1 - ALPHA) ** steps, steps + 1, freedom)
        for steps in range(1, methods)
    ]
    letters, reached, names = [""] * methods, -1, iter(ascii_letters)
    for first in range(methods):
        alike = means[first:] - means[first] <= min_ranges[: methods - first]
        last = first + int(np.flatnonzero(alike)[-1])
        if last > reached:  # a run inside an earlier one is not tested again
            reached, letter = last, next(names)
            for method in order[first : last + 1]:
                letters[method] += letter
    return letters
