"""Runs methods by preprocessings on the same folds, and says which differences are real."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from edgenir.model import Model
from edgenir.modelfile.facts import Metrics, Provenance
from edgenir.timing import interleaved_seconds
from edgenir_converters.arguments import as_list
from edgenir_converters.building.assembly import build_model
from edgenir_converters.building.dataset import Dataset, require_enough
from edgenir_converters.building.targets import calibrate_targets
from edgenir_converters.notices import collected, log
from edgenir_converters.preprocessing import parse_steps
from edgenir_devices.errors import EdgenirError, InputError
from edgenir_devices.features import Features
from edgenir_models import inputs
from edgenir_models.evaluation import robustness, significance
from edgenir_models.evaluation.crossvalidation import (
    CVResult,
    cross_validate,
    parts_of,
    share_of_budget,
)
from edgenir_models.evaluation.scores import error_of, fold_intervals, fold_metrics, metrics_of
from edgenir_models.evaluation.splits import Split, comparison_split, make_split
from edgenir_models.methods import classifies, find_method, method_name
from edgenir_models.methods.base import (
    FitResult,
    Progress,
    Settings,
    check_options,
    no_progress,
)

MAX_ENTRIES = 52  # one for each of Duncan's letters
_TIMING_S = 0.02  # for each entry
_PARTS = 10  # of a single test set; with fewer than six, Wilcoxon's test can never reach 5 %


class Entry(NamedTuple):
    """One method after one preprocessing. `steps` is None where the method chose its own.

    `metrics` are of all held-out scans. The size and latency are of the first fold's model.
    """

    method: str
    steps: str | None
    tested: CVResult
    metrics: Metrics
    by_fold: list[Metrics]
    useless: bool
    size_bytes: int | None = None
    latency_ms: float | None = None

    @property
    def chosen_steps(self) -> dict[str, int]:
        """Each preprocessing that was used, with its number of folds. The commonest is first."""
        chosen = (self.steps or _steps_of(fit.notes) for fit in self.tested.fits)
        return dict(Counter(filter(None, chosen)).most_common())

    @property
    def kernel_labels(self) -> bool:
        """Whether a network also learned from mixed spectra that kernel ridge had labelled."""
        return "mix" in self.tested.fits[0].notes.get("augmentation", "").split(",")

    @property
    def name(self) -> str:
        return f"{self.method} after {self.steps}" if self.steps else self.method


class Comparison(NamedTuple):
    """`entries` run from best to worst. `groups` and `pairs` follow that order.

    The tests are on each fold's `error_of`. The last three are for the best entry, if asked for.
    """

    data: Dataset
    given: int
    notices: list[str]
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
                    "chosen_steps": entry.chosen_steps,
                    "kernel_labels": entry.kernel_labels,
                    "size_bytes": entry.size_bytes,
                    "latency_ms": entry.latency_ms,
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
    X: Any,
    y: Any,
    methods: Sequence[Any] = ("pls", "knn"),
    steps: Sequence[str] = (),
    *,
    group: Any = None,
    classes: bool = False,
    features: Sequence[str] = (),
    split: Any = None,
    y_randomisation: int = 0,
    noise_stress: bool = False,
    learning_curve: bool = False,
    seed: int = 0,
    progress: Progress = no_progress,
    **options: Any,
) -> Comparison:
    """Cross-validate each method after each preprocessing, on the same folds.

    Parameters
    ----------
    X, y, group
        As for `Calibrator.fit`, with one target.
    methods, steps
        Names or scikit-learn estimators, and the preprocessings to try before each.
    classes, features, split, seed
        `Calibrator`'s `classes`, `features`, `cv` and `random_state`.
    y_randomisation, noise_stress, learning_curve
        Stress tests of the best entry. The first is a number of rounds.
    **options
        `n_components`, `candidates`, `epochs` or `augment`, for the methods that take them, and
        `budget`, which is for one entry over all its folds.

    Examples
    --------
    >>> import edgenir
    >>> found = compare(edgenir.load_tecator(), "fat", ["pls"], ["raw", "snv"], split=5)
    >>> [entry.name for entry in found.entries]
    ['pls after snv', 'pls after raw']
    """
    methods, steps = as_list(methods), as_list(steps)
    texts: Sequence[str | None] = list(dict.fromkeys(steps)) or [None]
    if not 1 <= (count := len(methods) * len(texts)) <= MAX_ENTRIES:
        raise InputError(f"That is {count} entries, and 1 to {MAX_ENTRIES} are allowed.")
    table, names = inputs.with_targets(inputs.as_table(X), y, "y")
    table, group = inputs.with_groups(table, group)
    if len(names) != 1:
        raise InputError("Compare one target at a time.")
    named = isinstance(table, Features)
    # An estimator goes by its repr, since several may be of one class.
    given = {
        method_name(each, named) if isinstance(each, str) else " ".join(repr(each).split()): each
        for each in methods
    }
    fits = {name: find_method(each, named) for name, each in given.items()}
    parsed = {text: parse_steps(text) for text in steps}
    usual = Settings(", ".join(fits), seed=seed, **options)
    check_options(usual, fits.values())
    classes = classes or any(classifies(each, named) for each in methods)

    def run(method: str, text: str | None, data: Dataset, folds: Split) -> CVResult:
        settings = usual._replace(
            method=method,
            steps=None if text is None else parsed[text],
            progress=lambda task, *share: progress(f"{method} {text or ''}: {task}", *share),
        )
        return cross_validate(
            fits[method], data, share_of_budget(settings, len(folds.folds)), folds
        )

    with collected() as notices:
        data = inputs.dataset(table, names, group, {}, classes, features).by_rising_wavelength()
        require_enough(data)
        folds = comparison_split(data, seed) if split is None else make_split(split, data, seed)
        entries, wanted = [], list(product(fits, texts))
        for method, text in wanted:
            try:
                entries.append(_entry(method, text, run(method, text, data, folds)))
            except EdgenirError as error:  # one unsuitable pairing must not lose a long run
                if not entries and (method, text) == wanted[-1]:
                    raise
                log.warning(f"Left out {method} after {text or 'its own steps'}. {error}")
    first_fold = data[folds.folds[0][0]]

    def deployable(entry: Entry) -> FitResult:
        """A classifier of features builds no graph within a fold, so it is fitted once more."""
        if not named:
            return entry.tested.fits[0]
        return fits[entry.method](first_fold, usual._replace(method=entry.method))

    entries = _with_costs(entries, first_fold, deployable)
    entries.sort(key=lambda entry: error_of(entry.metrics))
    errors = np.array([list(map(error_of, entry.by_fold)) for entry in entries])
    best = entries[0]
    if data.targets[0].classes and "balanced_accuracy" not in best.metrics["over_folds"]:
        log.warning(
            "Some folds lack a class, so the tests between rows say little about rare classes."
        )
    rerun = partial(run, best.method, best.steps)
    return Comparison(
        data,
        len(table),
        notices,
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


def _steps_of(notes: Provenance) -> str:
    """Return a fit's preprocessing or, of an ensemble, its heaviest member."""
    if members := notes.get("members"):
        heaviest = max(members, key=lambda member: member["weight"])["candidate"]
        return f"{heaviest}, and others" if members[1:] else str(heaviest)
    tuned = next(iter(notes.get("hyperparameters", {}).values()), None)
    return tuned.get("steps", "") if tuned else notes.get("steps", "")


def _with_costs(
    entries: list[Entry], data: Dataset, deployable: Callable[[Entry], FitResult]
) -> list[Entry]:
    """Build each entry's model file from its fit to `data`, and time one scan through each."""
    models: dict[int, Model] = {}
    for at, entry in enumerate(entries):
        with suppress(EdgenirError):  # its figures stand, and its size and time show as missing
            fitted = deployable(entry)
            targets = calibrate_targets(data, entry.tested.held_out, {})
            models[at] = build_model(entry.method, data, fitted.heads, targets, fitted.notes)
    scan = data[np.arange(1)].table
    calls = [partial(lambda model: model.predict(scan)[0], model) for model in models.values()]
    costs = {
        at: (len(model.content), 1e3 * float(np.median(seconds)))
        for (at, model), seconds in zip(
            models.items(), interleaved_seconds(calls, _TIMING_S), strict=True
        )
    }
    return [
        entry._replace(size_bytes=costs[at][0], latency_ms=costs[at][1]) if at in costs else entry
        for at, entry in enumerate(entries)
    ]


def _entry(method: str, steps: str | None, tested: CVResult) -> Entry:
    held_out = tested.held_out
    if len(tested.fits) == 1:
        tested = tested._replace(folds=parts_of(held_out.data, _PARTS))
    by_fold = fold_metrics(held_out, 0, tested.folds)
    if len(by_fold) < 2 or not all(by_fold):
        raise InputError("A comparison takes two test samples, and an answer in every fold.")
    (target,) = calibrate_targets(held_out.data, held_out, {})
    # The target's own figures may leave out extreme samples, and rows must be ranked on the same.
    metrics: Metrics = {
        "protocol": held_out.protocol,
        "samples": target.metrics["samples"],
        "scans": target.metrics["scans"],
        **metrics_of(held_out, 0),
        **fold_intervals(held_out, 0, tested.folds),
    }
    return Entry(method, steps, tested, metrics, by_fold, target.useless)
