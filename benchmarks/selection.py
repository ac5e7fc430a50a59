"""How many laboratory values `select` needs to match random choice, on real data."""

from benchmarks import common  # isort: skip

import logging

import numpy as np
from scipy.signal import savgol_filter

import edgenir
from edgenir.operators import Snv
from edgenir_converters.building.samples import sample_means
from edgenir_models import select, train

SPLITS, DRAWS, RANDOM_COUNT = 8, 10, 30
COUNTS = np.arange(6, 49, 2)
SETS = {
    "milk-weeks": ["fat", "lactose"],
    "grain-flamenir": ["protein"],
    "grain-micronir": ["protein"],
    "wheat-idrc2016": ["protein"],
    "corn": ["protein", "moisture"],
    "tecator": ["fat"],
    "cassava-portable": ["dry_matter"],
}


def ridge_error(X, y, fit, test):
    """The mean squared error of a ridge regression, with its penalty chosen by leave-one-out."""
    centre, mean = X[fit].mean(axis=0), y[fit].mean()
    U, singular, directions = np.linalg.svd(X[fit] - centre, full_matrices=False)
    shrunk = singular**2 + np.sum(singular**2) * 10.0 ** np.arange(-1, -6.1, -0.5)[:, None]
    shares, along = singular**2 / shrunk, (y[fit] - mean) @ U
    left_out = (y[fit] - mean - shares * along @ U.T) / (1 - 1 / len(fit) - shares @ U.T**2)
    coefficients = singular / shrunk[np.sum(left_out**2, axis=1).argmin()] * along @ directions
    return np.mean(((X[test] - centre) @ coefficients + mean - y[test]) ** 2)


def share(scans, target, with_model):
    """With a model, the first quarter of the samples calibrates it, and stays in every fit."""
    order = {name: at for at, name in enumerate(dict.fromkeys(scans.samples))}
    groups = np.array([order[name] for name in scans.samples])
    X = sample_means(savgol_filter(Snv()(scans.values), 11, 2, deriv=1), groups)
    y = sample_means(np.array(scans.columns[target], float)[:, None], groups)[:, 0]
    known = np.arange(min(40, len(y) // 4) if with_model else 0)
    model = None
    if with_model:
        model = train(scans[groups < len(known)], target, method="pls", split="kfold:3")
    chosen, drawn = [], []
    for seed in range(SPLITS):
        random = np.random.default_rng(seed)
        test, pool = np.split(random.permutation(np.arange(len(known), len(y))), [len(y) // 5])
        offered = scans[np.isin(groups, pool)].replace(columns={})
        ranked = [order[each.sample] for each in select(offered, COUNTS[-1], model=model)]
        chosen.append([ridge_error(X, y, [*known, *ranked[:count]], test) for count in COUNTS])
        draws = (random.choice(pool, RANDOM_COUNT, replace=False) for _ in range(DRAWS))
        drawn.append([ridge_error(X, y, [*known, *each], test) for each in draws])
    # Means of logarithms, so that one disastrous random draw does not flatter `select`.
    behind = np.flatnonzero(np.log(chosen).mean(axis=0) > np.log(drawn).mean())
    return (COUNTS[behind[-1]] + 2 if len(behind) else COUNTS[0]) / RANDOM_COUNT


def main():
    logging.disable(logging.WARNING)
    common.print_header("Set", "A new collection", "With --model")
    shares = []
    for name, targets in SETS.items():
        scans = edgenir.read(next((common.SHARED_DATA / name).glob("data.csv*")))
        for column in {"instrument", "form"} & set(scans.columns):
            scans = scans[np.array(scans.columns[column]) == scans.columns[column][0]]
        for target in targets:
            shares.append([share(scans, target, with_model) for with_model in (False, True)])
            common.print_row(f"{name}, {target}", *(f"{each:.2f}" for each in shares[-1]))
    means = np.exp(np.log(shares).mean(axis=0))
    common.print_row("Geometric mean", *(f"{each:.2f}" for each in means))


if __name__ == "__main__":
    main()
