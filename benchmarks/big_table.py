"""`edgenir predict` on a big CSV file, beside pandas with chemotools: time and peak memory."""

import argparse
import csv
import os
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import common  # isort: skip

import numpy as np

from benchmarks.peers.environments import python_of

POINTS = 125
DISTINCT_ROWS = 10_000
STEPS = "snv,savgol:window=11:order=2"
PEER_TRAINS = """
import sys, joblib, pandas
from chemotools.scatter import StandardNormalVariate
from chemotools.derivative import SavitzkyGolay
from sklearn.cross_decomposition import PLSRegression
from sklearn.pipeline import make_pipeline
table = pandas.read_csv(sys.argv[1], index_col=0)
steps = StandardNormalVariate(), SavitzkyGolay(11, 2, 0), PLSRegression(10, scale=False)
joblib.dump(make_pipeline(*steps).fit(table.iloc[:, 1:].to_numpy(), table["y"]), sys.argv[2])
"""
PEER_PREDICTS = """
import sys, joblib, pandas
table = pandas.read_csv(sys.argv[2], index_col=0)
predicted = joblib.load(sys.argv[1]).predict(table.iloc[:, 1:].to_numpy())
pandas.DataFrame({"y": predicted}, index=table.index).to_csv(sys.stdout)
"""
# A child's peak memory starts from its parent's, so a small process does the launching.
LAUNCHER = """
import resource, subprocess, sys
with open(sys.argv[1], "w") as output:
    status = subprocess.run(sys.argv[2:], stdout=output).returncode
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


def write_table(path, count, seed):
    """Simulated spectra with six decimals. Returns the reference values."""
    spectra = common.simulated_spectra(min(count, DISTINCT_ROWS), POINTS, seed)
    rows = [
        ",".join([y, *(f"{value:.6f}" for value in values)])
        for y, values in zip(spectra.columns["y"], spectra.values, strict=True)
    ]
    with path.open("w") as file:
        print("sample_id", "y", *spectra.axis.round(3), sep=",", file=file)
        file.writelines(f"S{row},{rows[row % len(rows)]}\n" for row in range(count))
    return np.resize(np.array(spectra.columns["y"], dtype=float), count)


def measure(command, output):
    """Seconds from start to exit, and peak resident megabytes."""
    start = time.perf_counter()
    peak = int(common.run_quietly(sys.executable, "-S", "-c", LAUNCHER, output, *command))
    return time.perf_counter() - start, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def rms_error(output, column, truth):
    """Also shows that every row was answered."""
    with output.open() as file:
        predicted = np.array([row[column] for row in csv.DictReader(file)], dtype=float)
    return np.sqrt(np.mean((predicted - truth) ** 2))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    os.environ.pop("PYTHONUNBUFFERED", None)  # it would cost each program a system call a row
    peer = python_of("chemotools")
    with tempfile.TemporaryDirectory() as name:
        table, model, pipeline, output = (
            Path(name, file) for file in ("table.csv", "model.enir", "peer.joblib", "out.csv")
        )
        write_table(table, 300, seed=0)
        training = ("--target", "y", "--method", "pls", "--steps", STEPS, "-o", model)
        common.run_quietly(common.EDGENIR, "train", table, *training)
        common.run_quietly(peer, "-c", PEER_TRAINS, table, pipeline)
        ours = (common.EDGENIR, "predict", model, table, "--format", "csv")
        programs = {
            "pandas + chemotools": ((peer, "-c", PEER_PREDICTS, pipeline, table), "y"),
            "edgenir": (ours, "y_raw"),
        }

        truth = write_table(table, options.rows, seed=1)
        runs = {program: [] for program in programs}
        for _ in range(options.repeats):
            for program, (command, column) in programs.items():
                runs[program].append((*measure(command, output), rms_error(output, column, truth)))
        medians = {program: np.median(figures, axis=0) for program, figures in runs.items()}

        common.print_header("Program", "Rows", "Seconds", "Speed-up", "Peak MB", "RMSE")
        peer_seconds = medians["pandas + chemotools"][0]
        for program, (seconds, peak, error) in medians.items():
            figures = f"{seconds:.2f}", f"{peer_seconds / seconds:.1f}x", f"{peak:.0f}"
            common.print_row(program, f"{options.rows:,}", *figures, f"{error:.3f}")

        truth = write_table(table, options.rows * 10, seed=1)
        seconds, peak = measure(ours, output)
        figures = f"{seconds:.2f}", "", f"{peak:.0f}", f"{rms_error(output, 'y_raw', truth):.3f}"
        common.print_row("edgenir", f"{len(truth):,}", *figures)


if __name__ == "__main__":
    main()
