"""How many errors that are planted in the reference values `train` names, and how many others."""

import logging
from dataclasses import replace

from benchmarks import common  # isort: skip

import numpy as np

import edgenir
from edgenir_converters.building.dataset import Dataset
from edgenir_models.products.suspects import robust_fit

TRIALS = 30


def plant(data, seed):
    """Return the data with five wrong values, and the names of their samples."""
    alone = np.flatnonzero(np.bincount(data.groups)[data.groups] == 1)
    zero, one, other, high, low = rows = np.random.default_rng(seed).choice(alone, 5, replace=False)
    values = data.references.copy()
    values[[one, other]] = values[[other, one]]
    values[zero] = 0
    values[high] += 3
    values[low] -= 2.5
    return replace(data, references=values), set(map(data.name_of, rows))


def named(data):
    return {suspect.sample for suspect in robust_fit(data).suspects()}


def main():
    logging.disable(logging.WARNING)
    data = Dataset.from_table(edgenir.load_tecator(), ["fat"])
    found, others = [], []
    for seed in range(TRIALS):
        spoilt, planted = plant(data, seed)
        names = named(spoilt)
        found.append(len(names & planted))
        others.append(len(names - planted))
    common.print_header("Trials", "At least 4 of 5 named", "Named, mean", "Others named, mean")
    common.print_row(
        TRIALS, np.sum(np.array(found) >= 4), f"{np.mean(found):.1f}", f"{np.mean(others):.1f}"
    )


if __name__ == "__main__":
    main()
