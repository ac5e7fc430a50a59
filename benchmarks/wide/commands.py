"""Whole commands, from process start to exit, beside scripts with pandas and chemotools."""

import csv
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import common  # isort: skip

import numpy as np

from benchmarks.peers.environments import python_of
from benchmarks.peers.jobs import job, write_table
from benchmarks.peers.race import race_commands, save_models
from benchmarks.wide import models, sizes

PEER = "pandas + chemotools"
PREDICTS = """
import sys, joblib, pandas
model_path, table_path, style, group = sys.argv[1:]
conversion, interpolator, model = joblib.load(model_path)
table = pandas.read_csv(table_path, index_col=0)
rows = conversion.transform(table.to_numpy()) if conversion else table.to_numpy()
rows = interpolator.transform(rows, table.columns.to_numpy(float)) if interpolator else rows
results = pandas.DataFrame({"y_raw": model.predict(rows)}, index=table.index)
results = (results.groupby(level=0, sort=False).mean() if group else results).reset_index()
if style == "json":
    sys.stdout.write(results.to_json(orient="records", lines=True))
else:
    sys.stdout.write(results.to_csv(index=False) if style == "csv" else results.to_string())
"""
CONVERTS = "import sys, pandas; pandas.read_csv(sys.argv[1], index_col=0).to_csv(sys.stdout)"
LARGE = [(1000, 2001), (100_000, 88)]
MIDDLING = [(1, 228), (10_000, 228)]
PREDICTIONS = {
    "`predict`, PLS, CSV": ("csv", {"learner": "pls"}, [(1, 228), *LARGE]),
    "`predict`, PLS, JSON": ("json", {"learner": "pls"}, LARGE),
    "`predict`, PLS, table": ("table", {"learner": "pls"}, LARGE),
    "`predict`, PLS, `--group`": ("csv", {"learner": "pls", "repeats": 4}, LARGE),
    "`predict`, PLS, another grid and signal": (
        "csv",
        {"learner": "pls", "other_grid": True, "signal": "reflectance"},
        [(1, 228), (1000, 2001)],
    ),
    "`predict`, kernel ridge": ("csv", {"learner": "kernel"}, MIDDLING),
    "`predict`, kNN": ("csv", {"learner": "euclidean"}, MIDDLING),
}


def from_csv(text):
    return np.array([row["y_raw"] for row in csv.DictReader(text.splitlines())], float)


def from_json(text):
    rows = map(json.loads, text.splitlines())
    return np.array([row.get("y_raw") or row["predictions"]["y"]["raw"] for row in rows])


def from_table(text):
    cells = [line.split()[2] for line in text.splitlines()[1:]]
    return np.array(["nan" if cell == "-" else cell for cell in cells], float)


def spectra_in(text):
    return np.array([line.split(",")[1:] for line in text.splitlines()[1:]], float)


def prepare_prediction(folder, peers, style, settings, count, points):
    """Writes the models and the table. Returns edgenir's command."""
    given = job(points, count, folder=folder, **settings)
    save_models(peers, {**given, "count": 1})
    write_table(folder / "scans.csv", given["scan_axis"], given["rows"], count, given["repeats"])
    files = folder / "model.enir", folder / "scans.csv"
    options = ["--format", style, "--signal", given["signal"]]
    options += ["--group", "sample_id"] if given["repeats"] > 1 else []
    return common.EDGENIR, "predict", *files, *options


def race_prediction(folder, style, settings, count, points):
    ours = prepare_prediction(folder, ["chemotools"], style, settings, count, points)
    files = folder / "chemotools.joblib", folder / "scans.csv"
    group = "group" if "repeats" in settings else ""
    theirs = python_of("chemotools"), "-c", PREDICTS, *files, style, group
    read = {"csv": from_csv, "json": from_json, "table": from_table}[style]
    tolerance = max(models.tolerance(settings), 0.002)  # the table is rounded
    return race_commands({"edgenir": (ours, read), PEER: (theirs, read)}, tolerance=tolerance)


def race_conversion(folder, count, points):
    spectra, path = common.simulated_spectra(count, points, seed=3), folder / "scans.csv"
    write_table(path, spectra.axis, spectra.values, count)
    ours = common.EDGENIR, "read", path, "--format", "csv"
    theirs = python_of("chemotools"), "-c", CONVERTS, path
    return race_commands({"edgenir": (ours, spectra_in), "pandas": (theirs, spectra_in)})


def main(words):
    sizes.print_header("Command")
    with tempfile.TemporaryDirectory() as name:
        rows = {
            title: (partial(race_prediction, Path(name), style, settings), tried)
            for title, (style, settings, tried) in PREDICTIONS.items()
        }
        rows["`read`, CSV"] = partial(race_conversion, Path(name)), [(1, 228), (1000, 700)]
        for title, (race_at, tried) in sizes.chosen(rows, words):
            sizes.print_summary(title, {size: race_at(*size) for size in tried})


if __name__ == "__main__":
    main(sys.argv[1:])
