"""Training and the trained ensemble beside their peers, on simulated spectra and one thread."""

import argparse
import resource
import tempfile
import time
from pathlib import Path

from benchmarks import common  # isort: skip

import numpy as np
from chemotools.scatter import StandardNormalVariate
from chemotools.smooth import SavitzkyGolayFilter
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from edgenir import load
from edgenir.operators import run
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.preprocessing import fit_steps
from edgenir_models.methods import pls
from edgenir_models.methods.examples import examples_of
from edgenir_models.methods.tuning import usual_steps
from edgenir_models.training import train


def timed(work, *arguments):
    began = time.process_time()
    return work(*arguments), time.process_time() - began


def search_and_fit(examples):
    tuned = pls.choose_components(examples)
    tuned.fit()
    return tuned.loss / len(examples.y)


def pls_search():
    """Five preprocessings by 51 component counts, on the same five folds."""
    common.print_header("PLS search", "GridSearchCV, s", "Ours, s", "Ratio")
    for count, points in ((200, 125), (110, 1101)):
        data, theirs, ours = (
            Dataset.from_table(common.simulated_spectra(count, points, seed=0), ["y"]),
            0,
            0,
        )
        for steps in usual_steps(data):
            features = run(fit_steps(steps, data.spectra), data.X)
            examples = examples_of(data, 0, features / features.std(), seed=0)
            peer = GridSearchCV(
                PLSRegression(scale=False),
                {"n_components": range(1, pls.MAX_COMPONENTS + 1)},
                cv=examples.folds(),
                scoring="neg_mean_squared_error",
            )
            theirs += timed(peer.fit, examples.features, examples.y)[1]
            error, seconds = timed(search_and_fit, examples)
            ours += seconds
            np.testing.assert_allclose(error, -peer.best_score_, rtol=0.011)  # a near tie
        cells = f"{theirs:.3g}", f"{ours:.2g}", f"{theirs / ours:.0f}x"
        common.print_row(f"{count} x {points}", *cells)


def ensemble():
    common.print_header("auto, one spectrum", "Members", "kB", "ms", "chemotools' PLS, ms", "Ratio")
    for points in (125, 1101):
        spectra = common.simulated_spectra(60, points, seed=0)
        model, scan = train(spectra, "y"), spectra[0]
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


def commands():
    """From launch to exit, with the CSV file read and the report written."""
    common.print_header("`edgenir train`", "Spectra", "s", "CPU s", "Candidates", "Peak GB", "kB")
    runs = [
        ("--method pls", 200, 125),
        ("--method auto", 200, 1101),
        ("--budget 10", 200, 1101),
        ("--method auto", 10_000, 1101),
    ]
    with tempfile.TemporaryDirectory() as folder:
        table, path = Path(folder, "data.csv"), Path(folder, "model.enir")
        for options, count, points in runs:
            spectra = common.simulated_spectra(count, points, seed=0)
            rows = np.column_stack([np.array(spectra.columns["y"], dtype=float), spectra.values])
            header = ",".join(["y", *map(str, spectra.axis)])
            np.savetxt(table, rows, "%.6f", ",", header=header, comments="")
            before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
            common.run_quietly(
                common.EDGENIR, "train", table, "--target", "y", "-o", path, *options.split()
            )
            seconds, after = time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
            common.print_row(
                f"`{options}`",
                f"{count:,} x {points}",
                f"{seconds:.1f}",
                f"{after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime:.1f}",
                load(path).manifest.origin.get("candidates", ""),
                f"{after.ru_maxrss / 1e6:.2f}",
                path.stat().st_size // 1000,
            )


def main():
    parts = {"pls": pls_search, "ensemble": ensemble, "commands": commands}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    for name in parser.parse_args().parts:
        parts[name]()


if __name__ == "__main__":
    main()
