"""Transfer between real instruments, beside the simple methods, on samples that nothing saw."""

import argparse
import itertools
import logging

from benchmarks import common  # isort: skip

import numpy as np
from scipy.signal import savgol_filter
from sklearn.cross_decomposition import PLSRegression

import edgenir
from edgenir.operators import Snv
from edgenir_converters.building.samples import group_kfold
from edgenir_models import train, transfer

PAIRS = 20


def read(name):
    return edgenir.read(next((common.SHARED_DATA / name).glob("data.csv*")))


def among(scans, names):
    return scans[np.isin(scans.samples, names)]


def cases(word):
    """Yield a title, a target, and the old and new instruments' scans."""
    if word in "grain":
        grain = {name: read(f"grain-{name}") for name in ("flamenir", "micronir")}
        for old, new in itertools.permutations(grain):
            yield f"grain, {old} to {new}", "protein", grain[old], grain[new]
    for name, column, routes, targets in [
        ("corn", "instrument", ["m5 mp5", "m5 mp6", "mp5 mp6", "mp6 m5"], ["protein", "oil"]),
        ("wheat-idrc2016", "instrument", ["A1 A2", "A1 A3", "A1 A4"], ["protein"]),
        ("cassava-portable", "form", ["mashed intact"], ["dry_matter"]),
    ]:
        if word in name:
            scans = read(name)
            labels = np.array(scans.columns[column])
            for (old, new), target in itertools.product(map(str.split, routes), targets):
                title = f"{name.split('-')[0]} {target}, {old} to {new}"
                yield title, target, scans[labels == old], scans[labels == new]


def pls_by_pairs(X, y, names, test):
    """scikit-learn's PLS, with the number of components chosen by left-out pairs."""

    def path(fit, rows):
        pls = PLSRegression(10, scale=False).fit(X[fit], y[fit])
        return y[fit].mean() + np.cumsum(pls.transform(rows) * pls.y_loadings_, axis=1)

    folds = group_kfold(np.unique(names, return_inverse=True)[1], 10, 0)
    losses = sum(((path(fit, X[held]) - y[held, None]) ** 2).sum(axis=0) for fit, held in folds)
    return path(slice(None), test)[:, losses.argmin()]


def simple_methods(model, old, new, test):
    """Return each simple method's answers for `test`."""
    same = np.array(new.samples)[:, None] == np.array(old.samples)
    means = same / same.sum(axis=1, keepdims=True)
    y, found = means @ model.predict(old).raw[:, 0], {}
    for name, prepare in {
        "PLS": lambda X: X,
        "SNV, PLS": Snv(),
        "derivative, PLS": lambda X: savgol_filter(Snv()(X), 11, 2, deriv=1),
    }.items():
        found[name] = pls_by_pairs(prepare(new.values), y, new.samples, prepare(test.values))
    if (align := model.aligner_for(new)).refusal:
        return found

    def answers(rows):
        return model.pipeline.table(rows)[-1]

    X, rows, wanted = (
        align(new.values),
        align(test.values),
        means @ model.aligner_for(old)(old.values),
    )
    found["bias"] = answers(rows) + np.mean(y - answers(X))
    found["slope and bias"] = np.polyval(np.polyfit(answers(X), y, 1), answers(rows))
    found["mean difference"] = answers(rows + np.mean(wanted - X, axis=0))
    centred, mapped = X - X.mean(axis=0), np.tile(wanted.mean(axis=0), (len(rows), 1))
    for point in range(X.shape[1]):
        window = slice(max(0, point - 2), point + 3)
        weights = np.linalg.lstsq(centred[:, window], wanted[:, point], rcond=0.01)[0]
        mapped[:, point] += (rows[:, window] - X[:, window].mean(axis=0)) @ weights
    return found | {"PDS": answers(mapped)}


def row(title, target, old, new, repeats):
    """A third of the samples is tested at a time. The pairs are drawn from the rest."""
    both, errors, found, refusals = np.intersect1d(old.samples, new.samples), {}, [], 0
    accepted = []
    for seed in range(repeats):
        random = np.random.default_rng(seed)
        for tested in np.array_split(random.permutation(both), 3):
            training = old[~np.isin(old.samples, tested)]
            model = train(training, target, method="pls", split="kfold:3")
            paired = random.choice(np.setdiff1d(both, tested), PAIRS, replace=False)
            pairs, test = (among(old, paired), among(new, paired)), among(new, tested)
            try:
                moved = transfer(model, *pairs)
            except edgenir.InputError:
                refusals += 1
                continue
            values, results = np.array(test.columns[target], float), moved.predict(test)
            ok = results.statuses == "ok"
            for name, answers in simple_methods(model, *pairs, test).items():
                errors.setdefault(name, []).extend((answers - values)[ok])
            covered = results.covers(moved.targets[0], values)
            found.append(np.array([results.raw[:, 0], values, covered])[:, ok])
            accepted.extend(ok)
    if not found:
        common.print_row(title, *"------", f"{refusals} of {3 * repeats}")
        return
    answers, values, covered = np.hstack(found)
    rmse = {name: np.sqrt(np.mean(np.square(each))) for name, each in errors.items()}
    ours, best = np.sqrt(np.mean((answers - values) ** 2)), min(rmse, key=rmse.get)
    common.print_row(
        title,
        f"{ours:.3f}",
        f"{rmse[best]:.3f} ({best})",
        f"{ours / rmse[best]:.2f}",
        f"{np.polyfit(answers, values, 1)[0]:.2f}",
        f"{covered.mean():.0%}",
        f"{1 - np.mean(accepted):.1%}",
        f"{refusals} of {3 * repeats}",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("word", nargs="?", default="", help="Only the sets with this in the name.")
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    common.print_header(
        *("Transfer", "RMSE", "Best simple method", "Ratio", "Slope", "Covered"),
        *("Scans refused", "Transfers refused"),
    )
    for case in cases(given.word):
        row(*case, given.repeats)
