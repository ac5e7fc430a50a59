"""A method's error beside tuned PLS's on every regression task, and beside TabPFN's on three."""

import argparse
import csv
import runpy
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from benchmarks import common  # isort: skip

import numpy as np

import edgenir
from benchmarks.field_cases import rows_with, table
from edgenir_devices.readers import to_floats
from edgenir_models.evaluation.splits import kennard_stone
from edgenir_models.training import train


def rms(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


@cache
def baseline():
    """The reference data's own PLS, which is scikit-learn's."""
    return runpy.run_path(str(common.SHARED_DATA / "baseline.py"))


def sample_numbers(spectra):
    numbers = {}
    return np.array([numbers.setdefault(n, len(numbers)) for n in spectra.columns["sample_id"]])


def holding_out(test):
    return [(np.flatnonzero(~test), np.flatnonzero(test))]


def supplied_or_folds(spectra, y):
    if "split" in spectra.columns:
        return [tuple(np.flatnonzero(rows_with(spectra, "split", p)) for p in ("train", "test"))]
    return baseline()["folds"](sample_numbers(spectra))


def later(column, values, spectra, y):
    return holding_out(rows_with(spectra, column, *values))


def every_fifth(spectra, y):
    """In order of the reference value, the middle one of each five is for the test."""
    return holding_out(y.argsort(kind="stable").argsort() % 5 == 2)


def farthest(count, spectra, y):
    return holding_out(~np.isin(np.arange(len(y)), kennard_stone(spectra.values, count)))


class Task(NamedTuple):
    """`published` has the RMSE of PLS and of TabPFN in the study of TabPFN."""

    name: str
    target: str
    instrument: str = ""
    split: Callable = supplied_or_folds
    pls: float | None = None
    published: tuple[float, float] | None = None

    @property
    def label(self):
        return " ".join(filter(None, self[:3]))

    def spectra(self):
        honey = self.name == "honey-adulteration"
        path = common.SHARED_DATA / self.name / "data.csv"
        spectra = edgenir.read(path, axis_unit="nm") if honey else table(self.name)
        if self.instrument:
            spectra = spectra[rows_with(spectra, "instrument", self.instrument)]
        y = to_floats(spectra.columns[self.target])
        kept = np.isfinite(y)
        if honey:  # as the baseline has it
            kept, near = kept & (y != 100), spectra.axis <= 2500
            spectra = spectra.replace(axis=spectra.axis[near], values=spectra.values[:, near])
        return spectra[kept], y[kept]


def baseline_tasks():
    with (common.SHARED_DATA / "baselines.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["rmse"]]
    return [
        Task(r["dataset"], r["target"], "".join(r["rows"].split("'")[1:2]), pls=float(r["rmse"]))
        for r in rows
    ]


LATER_WEEKS = partial(later, "week", ("5", "6", "7", "8"))
LATER_TRIAL = partial(later, "trial", ("validation",))
OTHER_TASKS = [
    *(Task("milk-weeks", target, split=LATER_WEEKS) for target in ("fat", "lactose")),
    *(Task("cassava-portable", t, split=LATER_TRIAL) for t in ("dry_matter", "carotenoids")),
    *(Task("mixtures-temperature", target) for target in ("ethanol", "water", "isopropanol")),
]
# From benchmarks/pls/cohort_regression.csv of github.com/GBeurier/nirs4all-aom, at b5d9938.
TABPFN_TASKS = [
    Task("corn", "oil", "m5", every_fifth, published=(0.02348, 0.02473)),
    Task("corn", "starch", "m5", every_fifth, published=(0.08441, 0.06403)),
    Task("milk-weeks", "lactose", split=partial(farthest, 856), published=(0.05546, 0.04768)),
]


def pls_error(spectra, y, folds):
    variants, predict = baseline()["variants"](spectra.values), baseline()["select_and_predict"]
    groups = sample_numbers(spectra)
    return rms(np.hstack([predict(variants, y, groups, a, b, False)[0] - y[b] for a, b in folds]))


def score(task, options):
    """Print the task's row. Every test scan is scored, also one that the checks refuse."""
    (spectra, y), target = task.spectra(), task.target
    folds = task.split(spectra, y)
    errors, covered, refused, models = [], [], [], []
    for fit_rows, test_rows in folds:
        models.append(model := train(spectra[fit_rows], target, **options))
        results = model.predict(spectra[test_rows])
        missed = results.raw[:, 0] - y[test_rows]
        errors += [*missed]
        half_widths = results.columns()[f"{target}_high"] - results.raw[:, 0]
        covered += [*(np.abs(missed) <= half_widths)[results.trusted(model.targets[0])]]
        refused += [*(results.statuses != "ok")]
    error, pls = rms(errors), task.pls or pls_error(spectra, y, folds)
    if task.published:
        ratio = error / task.published[1]
        cells = [f"{each:.3g}" for each in (pls, *task.published, error)] + [f"{ratio:.2f}"]
    else:
        ratio = error / pls
        cells = [
            f"{error:.3g}",
            f"{ratio:.3f}",
            f"{rms([model.targets[0].metrics['rmse'] for model in models]):.3g}",
            f"{np.mean(covered):.0%} of {len(covered)}" if covered else "-",
            f"{np.mean(refused):.0%}",
            max(len(model.content) for model in models) // 1000,
        ]
    common.print_row(task.label, *cells)
    return ratio


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--candidates", type=int)
    parser.add_argument("--only", nargs="+", default=[""], help="how tasks' names start")
    parser.add_argument("--tabpfn", action="store_true", help="run the tasks with a TabPFN figure")
    arguments = parser.parse_args()
    options = {"method": arguments.method, "candidates": arguments.candidates}
    if arguments.tabpfn:
        tasks, peer = TABPFN_TASKS, "TabPFN"
        header = "PLS here", "Their PLS", "Their TabPFN", "Ours", "Over TabPFN's"
    else:
        tasks, peer = baseline_tasks() + OTHER_TASKS, "tuned PLS"
        header = "RMSE", "Over PLS's", "RMSE stated", "Covered", "Refused", "kB"
    common.print_header("Task", *header)
    ratios = [score(t, options) for t in tasks if t.label.startswith(tuple(arguments.only))]
    print(
        f"\nOver {peer}'s error in {len(ratios)} tasks: geometric mean "
        f"{np.exp(np.mean(np.log(ratios))):.3f}, median {np.median(ratios):.3f}, "
        f"worst {max(ratios):.3f}."
    )


if __name__ == "__main__":
    main()
