"""On real data, with whole samples held out at random: false alarms, coverage and garbage."""

import argparse

from benchmarks import common  # isort: skip

import numpy as np

import edgenir
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import group_kfold
from edgenir_models.training import train

# Every regression set with 60 samples or more, then the smaller ones, for garbage only.
LARGE = {
    "coffee-cup-ftnir": "cup_score",
    "corn": "protein",
    "grain-flamenir": "protein",
    "grain-micronir": "protein",
    "mango-ftnir": "ssc",
    "sugarcane-micronir": "crude_protein",
    "sugarcane-nirscan-nano": "crude_protein",
    "tecator": "fat",
    "wheat-idrc2016": "protein",
}
SMALL = {
    "coffee-moisture-ftnir": "moisture",
    "honey-adulteration": "adulterant_pct",
    "milk-coconut-powder": "milk_powder_pct",
}


def garbage(good, random):
    middle = np.arange(good.shape[1]) == good.shape[1] // 2
    yield random.normal(good.mean(), good.std(), good.shape)
    yield np.repeat(good.mean(axis=1, keepdims=True), good.shape[1], axis=1)
    yield good[:, ::-1]
    yield 10.0**-good
    yield np.where(middle, np.nan, good)
    yield np.where(middle, 1e20, good)


def tally(name, target, options):
    """Held-out scans, those flagged, those covered, garbage, and garbage called ok."""
    path = next((common.SHARED_DATA / name).glob("data.csv*"))
    data = Dataset.from_table(
        edgenir.read(path, axis_unit="nm" if "honey" in name else None), [target]
    )
    counts = np.zeros(5, dtype=int)
    for seed in range(100, 100 + options.repeats):
        for fit, held_out in group_kfold(data.groups, 5, seed)[: options.folds]:
            effort = {"candidates": options.candidates, "epochs": options.epochs}
            model = train(data[fit].spectra, target, method=options.method, seed=seed, **effort)
            scans = data[held_out].spectra
            results = model.predict(scans)
            ok = results.statuses == "ok"
            errors = np.abs(results.raw[:, 0] - data.references[held_out, 0])
            inside = errors <= model.targets[0].interval.margin
            counts[:3] += len(ok), np.sum(~ok), np.sum(ok & inside)
            for values in garbage(scans.values, np.random.default_rng(seed)):
                passed = model.predict(scans.replace(values=values)).statuses == "ok"
                counts[3:] += len(passed), passed.sum()
    return counts


def show(name, counts):
    scans, flagged, covered, spoilt, passed = counts
    shares = f"{flagged / scans:.1%}", f"{covered / (scans - flagged):.1%}"
    common.print_row(name, scans, *shares, f"{passed} of {spoilt}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", default="pls")
    parser.add_argument("--repeats", type=int, default=3, help="of a 5-fold split")
    parser.add_argument("--folds", type=int, default=5, help="how many of the five to run")
    parser.add_argument("--candidates", type=int, help="for auto")
    parser.add_argument("--epochs", type=int, help="for a network")
    parser.add_argument("--pooled", action="store_true", help="leave out each set's own row")
    options = parser.parse_args()
    common.print_header("Data", "Scans", "Flagged", "Covered", "Garbage called ok")
    for sets, title in ((LARGE, "60 samples or more"), (SMALL, "fewer")):
        total = 0
        for name, target in sets.items():
            counts = tally(name, target, options)
            if not options.pooled:
                show(name, counts)
            total = total + counts
        show(f"**Pooled, {title}**", total)


if __name__ == "__main__":
    main()
