"""Training and the trained ensemble beside their peers, on simulated spectra and one thread."""

import argparse
import resource
import time

from benchmarks import common  # isort: skip

import numpy as np
from chemotools.scatter import StandardNormalVariate
from chemotools.smooth import SavitzkyGolayFilter
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

from edgenir.operators import run
from edgenir_converters.labelled import label
from edgenir_converters.steps import fit_steps
from edgenir_models.methods import pls
from edgenir_models.methods.base import Settings
from edgenir_models.methods.tuning import usual_steps
from edgenir_models.training import train


def cpu_seconds(work):
    began = time.process_time()
    work()
    return time.process_time() - began


def pls_search():
    """Five preprocessings by 51 component counts by five folds. The peer's come preprocessed."""
    common.print_header("PLS", "GridSearchCV, s", "Search, s", "Ratio", "All of train, s", "Ratio")
    for count, points in ((200, 125), (110, 1101)):
        spectra = common.simulated_spectra(count, points, seed=0)
        data = label(spectra, ["y"])
        views = [run(fit_steps(steps, spectra), spectra.values) for steps in usual_steps(data)]
        grid = {"n_components": range(1, pls.MOST_COMPONENTS + 1)}
        peer = GridSearchCV(
            PLSRegression(scale=False), grid, cv=KFold(5), scoring="neg_mean_squared_error"
        )
        y = data.references[:, 0]
        theirs = cpu_seconds(lambda p=peer, v=views, y=y: [p.fit(x / x.std(), y) for x in v])
        search = cpu_seconds(lambda data=data: pls.fit(data, Settings()))
        whole = cpu_seconds(lambda spectra=spectra: train(spectra, "y", method="pls"))
        figures = (theirs, search, theirs / search, whole, theirs / whole)
        common.print_row(f"{count} x {points}", *(f"{figure:.3g}" for figure in figures))


def ensemble():
    common.print_header("auto, one spectrum", "Members", "kB", "ms", "chemotools' PLS, ms", "Ratio")
    for points in (125, 1101):
        spectra = common.simulated_spectra(60, points, seed=0)
        model, scan = train(spectra, "y", candidates=40), spectra[0]
        peer = make_pipeline(
            StandardNormalVariate(),
            SavitzkyGolayFilter(window_length=11, polyorder=2, mode="interp"),
            PLSRegression(10, scale=False),
        ).fit(spectra.values, np.array(spectra.columns["y"], dtype=float))
        ours, theirs = common.median_seconds(
            [lambda m=model, s=scan: m.predict(s)[0], lambda p=peer, s=scan: p.predict(s.values)]
        )
        size = len(model.manifest.heads), len(model.content) // 1000
        times = f"{ours * 1e3:.3g}", f"{theirs * 1e3:.3g}", f"{theirs / ours:.1f}x"
        common.print_row(f"{points} points", *size, *times)


def large_table():
    common.print_header("auto, 60 s budget", "s", "Candidates", "Peak GB", "kB", "RMSE")
    spectra = common.simulated_spectra(10_000, 1101, seed=0)
    began = time.monotonic()
    model = train(spectra, "y")
    common.print_row(
        "10,000 x 1101",
        f"{time.monotonic() - began:.1f}",
        model.manifest.origin["candidates"],
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f}",
        len(model.content) // 1000,
        f"{model.targets[0].figures['rmse']:.3g}",
    )


def main():
    parts = {"pls": pls_search, "ensemble": ensemble, "large": large_table}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    for name in parser.parse_args().parts:
        parts[name]()


if __name__ == "__main__":
    main()
