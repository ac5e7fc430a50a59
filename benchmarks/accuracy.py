"""A method's error beside tuned PLS's, under the protocol of the reference data's baseline."""

import argparse
import csv
import time

from benchmarks import common  # isort: skip

import numpy as np
from sklearn.model_selection import GroupKFold

import edgenir
from edgenir_devices.readers import to_floats
from edgenir_models.training import train

TASKS = [
    ("tecator", "fat", None),
    ("tecator", "protein", None),
    ("sugarcane-nirscan-nano", "crude_protein", None),
    ("coffee-moisture-ftnir", "moisture", None),
    ("corn", "protein", "mp5"),
    ("grain-micronir", "protein", None),
    ("grain-flamenir", "protein", None),
    ("sugarcane-micronir", "crude_protein", None),
    ("milk-coconut-powder", "milk_powder_pct", None),
]
PUBLISHED_TECATOR_FAT = 0.36


def baseline_rmse(name, target, instrument):
    rows = f"instrument == '{instrument}'" if instrument else "all"
    with (common.SHARED_DATA / "baselines.csv").open() as file:
        found = {(r["dataset"], r["target"], r["rows"]): r["rmse"] for r in csv.DictReader(file)}
    return float(found[name, target, rows])


def outer_folds(spectra):
    """The supplied split, as published, or else five folds by sample."""
    if "split" in spectra.columns:
        part = np.array(spectra.columns["split"])
        return [(np.flatnonzero(part == "train"), np.flatnonzero(part == "test"))]
    numbers = {}
    groups = [numbers.setdefault(name, len(numbers)) for name in spectra.columns["sample_id"]]
    return list(GroupKFold(5, shuffle=True, random_state=0).split(groups, groups=groups))


def rms(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def score(name, target, instrument, options):
    """Prints the task's row. Every test scan is scored, also one that the checks refuse."""
    spectra = edgenir.read(common.SHARED_DATA / name / "data.csv")
    if instrument:
        spectra = spectra[np.array(spectra.columns["instrument"]) == instrument]
    errors, covered, refused, repeated, models = [], [], [], [], []
    began = time.monotonic()
    for fit_rows, test_rows in outer_folds(spectra):
        model, tests = train(spectra[fit_rows], target, **options), spectra[test_rows]
        results = model.predict(tests)
        missed = results.raw[:, 0] - to_floats(tests.columns[target])
        errors += [*missed]
        half_widths = results.columns()[f"{target}_high"] - results.raw[:, 0]
        covered += [*(np.abs(missed) <= half_widths)[results.trusted(model.targets[0])]]
        refused += [*(results.statuses != "ok")]
        known = {scan.tobytes() for scan in spectra.values[fit_rows]}
        repeated += [scan.tobytes() in known for scan in tests.values]
        models.append(model)
    ratio = rms(errors) / baseline_rmse(name, target, instrument)
    common.print_row(
        f"{name} {target}",
        f"{rms(errors):.3f}",
        f"{ratio:.3f}",
        f"{rms([model.targets[0].metrics['rmse'] for model in models]):.3f}",
        f"{np.mean(covered):.1%} of {len(covered)}",
        f"{np.mean(refused):.1%}",
        min(model.manifest.origin.get("candidates", 0) for model in models),
        f"{(time.monotonic() - began) / len(models):.0f}",
        max(len(model.content) for model in models) // 1000,
    )
    return ratio, np.array(errors)[~np.array(repeated)], np.mean(covered)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--candidates", type=int)
    parser.add_argument("--only", default="", help="the start of a data set's name")
    parser.add_argument(
        "--cpu-clock", action="store_true", help="spend the budget in CPU time, as if alone"
    )
    arguments = parser.parse_args()
    if arguments.cpu_clock:
        time.monotonic = time.process_time
    options = {"method": arguments.method, "candidates": arguments.candidates}
    common.print_header(
        "Task", "RMSE", "Over PLS's", "RMSE stated", "Covered", "Refused", "Candidates", "s", "kB"
    )
    scores = {task: score(*task, options) for task in TASKS if task[0].startswith(arguments.only)}
    ratios, _, coverages = zip(*scores.values(), strict=True)
    mean = np.exp(np.mean(np.log(ratios)))
    print(f"\nOver tuned PLS's error: geometric mean {mean:.3f}, worst {max(ratios):.3f}.")
    print(f"Mean coverage of the 95 % intervals {np.mean(coverages):.1%}.")
    if TASKS[0] in scores:
        fresh = scores[TASKS[0]][1]
        print(
            f"The best published RMSE for Tecator's fat is {PUBLISHED_TECATOR_FAT}. On the "
            f"{len(fresh)} test spectra that repeat no training spectrum, ours is {rms(fresh):.3f}."
        )


if __name__ == "__main__":
    main()
