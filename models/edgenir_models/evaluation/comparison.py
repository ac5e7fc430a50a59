"""Runs methods by preprocessings on the same folds, and says which differences are real."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from edgenir_converters.building.dataset import Dataset, Notify, label, rising_wavelengths
from edgenir_converters.building.targets import calibrate_targets
from edgenir_converters.preprocessing import parse_steps
from edgenir_devices.errors import EdgenirError, InputError
from edgenir_devices.readers.source import notify as log_warning
from edgenir_devices.spectra import Spectra
from edgenir_models.evaluation import robustness, significance
from edgenir_models.evaluation.crossvalidation import (
    CVResult,
    cross_validate,
    parts_of,
    share_of_budget,
)
from edgenir_models.evaluation.scores import error_of, fold_intervals, fold_metrics, metrics_of
from edgenir_models.evaluation.splits import Split, parse_split
from edgenir_models.methods import budget_for, find_method
from edgenir_models.methods.base import Progress, Settings
from edgenir_models.training import require_enough

MAX_ENTRIES = 52  # one for each of Duncan's letters
_PARTS = 10  # of a single test set; with fewer than six, Wilcoxon's test can never reach 5 %


class Entry(NamedTuple):
    """`steps` is None where the method chose its own. `figures` are on all held-out scans."""

    method: str
    steps: str | None
    tested: CVResult
    metrics: dict[str, Any]
    by_fold: list[dict[str, Any]]
    useless: bool

    @property
    def name(self) -> str:
        return f"{self.method} after {self.steps}" if self.steps else self.method


class Comparison(NamedTuple):
    """`entries` run from best to worst. `groups` and `pairs` follow that order.

    The tests are on each fold's `error_of`. The last three are for the best entry, if asked for.
    """

    data: Dataset
    protocol: str
    entries: list[Entry]
    anova: significance.Anova
    groups: list[str]
    pairs: list[significance.Pair]
    y_randomisation: dict[str, Any] | None = None
    noise_stress: list[dict[str, Any]] | None = None
    learning_curve: list[dict[str, Any]] | None = None

    def facts(self) -> dict[str, Any]:
        """Plain data, fit for JSON."""
        names = [entry.name for entry in self.entries]
        return {
            "target": self.data.targets[0].name,
            "protocol": self.protocol,
            "entries": [
                {
                    "method": entry.method,
                    "steps": entry.steps,
                    "useless": entry.useless,
                    "figures": entry.metrics,
                    "by_fold": entry.by_fold,
                    "duncan_group": group,
                }
                for entry, group in zip(self.entries, self.groups, strict=True)
            ],
            "anova": self.anova._asdict(),
            "pairs": [
                {**pair._asdict(), "first": names[pair.first], "second": names[pair.second]}
                for pair in self.pairs
            ],
            "y_randomisation": self.y_randomisation,
            "noise_stress": self.noise_stress,
            "learning_curve": self.learning_curve,
        }


def compare(
    spectra: Spectra,
    target: str,
    methods: Sequence[str],
    steps: Sequence[str] = (),
    *,
    group: str | None = None,
    classes: bool = False,
    split: str | None = None,
    y_randomisation: int = 0,
    noise_stress: bool = False,
    learning_curve: bool = False,
    seed: int = 0,
    notify: Notify = log_warning,
    progress: Progress = lambda task, done, total: None,
    **options: Any,
) -> Comparison:
    """`options` are further fields of `Settings`. A budget is for one entry, over all its folds."""
    texts: Sequence[str | None] = steps or [None]
    wanted = list(dict.fromkeys(product(methods, texts)))
    if not 1 <= len(wanted) <= MAX_ENTRIES:
        raise InputError(f"That is {len(wanted)} entries, and 1 to {MAX_ENTRIES} are allowed.")
    fits = {method: find_method(method) for method in methods}
    parsed = {text: parse_steps(text) for text in steps}
    classes = classes or "pls-da" in methods
    data = rising_wavelengths(label(spectra, [target], group=group, classes=classes, notify=notify))
    require_enough(data)
    folds = parse_split(split or "kfold", data, seed, notify)

    def run(method: str, text: str | None, data: Dataset, folds: Split) -> CVResult:
        settings = Settings(seed=seed, **options)._replace(
            steps=None if text is None else parsed[text],
            budget=budget_for(method, options.get("budget")),
            progress=lambda task, *share: progress(f"{method} {text or ''}: {task}", *share),
        )
        return cross_validate(
            fits[method], data, share_of_budget(settings, len(folds.folds)), folds
        )

    entries = []
    for method, text in wanted:
        try:
            entries.append(_entry(method, text, run(method, text, data, folds)))
        except EdgenirError as error:  # one unsuitable pairing must not lose a long run
            if not entries and (method, text) == wanted[-1]:
                raise
            notify(f"Left out {method} after {text or 'its own steps'}. {error}")
    entries.sort(key=lambda entry: error_of(entry.metrics))
    errors = np.array([list(map(error_of, entry.by_fold)) for entry in entries])
    best = entries[0]
    if data.targets[0].classes and "balanced_accuracy" not in best.metrics["over_folds"]:
        notify("Some folds lack a class, so the tests between rows say little about rare classes.")
    rerun = partial(run, best.method, best.steps)
    return Comparison(
        data,
        folds.protocol,
        entries,
        significance.anova(errors),
        significance.duncan_groups(errors),
        significance.paired_tests(errors),
        robustness.y_randomisation(rerun, data, folds, best.tested, y_randomisation, seed)
        if y_randomisation
        else None,
        robustness.noise_stress(data, folds, best.tested, seed) if noise_stress else None,
        robustness.learning_curve(rerun, data, folds, best.tested, seed)
        if learning_curve
        else None,
    )


def _entry(method: str, steps: str | None, tested: CVResult) -> Entry:
    held_out = tested.held_out
    if len(tested.fits) == 1:
        tested = tested._replace(folds=parts_of(held_out.data, _PARTS))
    by_fold = fold_metrics(held_out, 0, tested.folds)
    if len(by_fold) < 2 or not all(by_fold):
        raise InputError("A comparison takes two test samples, and an answer in every fold.")
    (target,) = calibrate_targets(held_out.data, held_out, {})
    # The target's own figures may leave out extreme samples, and rows must be ranked on the same.
    metrics = {
        **{name: target.metrics[name] for name in ("protocol", "samples", "scans")},
        **metrics_of(held_out, 0),
        **fold_intervals(held_out, 0, tested.folds),
    }
    return Entry(method, steps, tested, metrics, by_fold, target.useless)
