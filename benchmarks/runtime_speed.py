"""The runtime's targets, beside its peers. Also draws docs/images/speed.svg."""

import tempfile
import timeit
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

from benchmarks import common  # isort: skip

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import edgenir
from benchmarks.peers import ours
from benchmarks.peers.environments import python_of
from benchmarks.peers.jobs import job
from benchmarks.peers.race import Outcome, race, race_commands
from benchmarks.wide.commands import from_csv, prepare_prediction
from benchmarks.wide.steps import race_step

CHART = "images/speed.svg"
PEERS = ("nirs4all_methods", "chemotools", "nirs4all")
READS_SCAN = """
import sys, numpy
scan = numpy.array([open(sys.argv[1]).readlines()[1].split(",")[1:]], float)
"""
SCRIPTS = {
    "chemotools": ("chemotools.joblib", "import joblib; model = joblib.load(sys.argv[2])[-1]"),
    "nirs4all": (
        "model.n4a",
        "from nirs4all.pipeline.bundle import BundleLoader; model = BundleLoader(sys.argv[2])",
    ),
}


class Row(NamedTuple):
    work: str
    target: int
    outcome: Outcome


def pls(count, points):
    return race("predict", PEERS, job(points, count, learner="pls"), tolerance=1e-4, seconds=1)


def auto(count):
    """The default model on the Tecator meat scans, beside PLS, whose answers differ a little."""
    train, test = edgenir.load_tecator("train"), edgenir.load_tecator("test")
    meat = {"axis": train.axis, "train": train.values, "y": np.array(train.columns["fat"], float)}
    meat |= {"scan_axis": test.axis, "rows": test.values}
    given = job(len(train.axis), count, learner="pls", auto=True, **meat)
    return race("predict", ["chemotools"], given, tolerance=0.3, seconds=1)


def on_two_cores(count, points):
    """Wall-clock seconds for a big batch, when NumPy may use one thread and when it may use two."""
    given = job(points, count, learner="pls")
    given["rows"] = np.resize(given["rows"], (count, points))
    (call,) = ours.predict(SimpleNamespace(**given)).values()
    for threads in (1, 2):
        with threadpool_limits(threads):
            yield min(timeit.repeat(call, number=1, repeat=30))


def cold_start(points):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        predicts = prepare_prediction(folder, SCRIPTS, "csv", {"learner": "pls"}, 1, points)
        commands = {"edgenir": (predicts, from_csv)}
        for peer, (model, loads) in SCRIPTS.items():
            script = f"{READS_SCAN}{loads}\nprint(model.predict(scan).item())"
            command = python_of(peer), "-c", script, folder / "scans.csv", folder / model
            commands[peer] = command, float
        return race_commands(commands, tolerance=1e-4, seconds=4)


def measure():
    yield Row("CWT, 1101 points x 64 scales", 25, race_step("cwt", ["pywavelets"], 1, 1101, 1))
    for points, target in ((125, 2), (1101, 5)):
        yield Row(f"PLS, one spectrum of {points} points", target, pls(1, points))
    for points, target in ((125, 12), (1101, 10)):
        yield Row(f"PLS, 1000 spectra of {points} points", target, pls(1000, points))
    yield Row("`auto` beside PLS, one spectrum of 100 points", 12, auto(1))
    yield Row("PLS, process start to exit", 4, cold_start(1101))


def draw(rows):
    figure = Figure(figsize=(7.5, 3.4), layout="constrained")
    axes = figure.subplots()
    places, ratios = np.arange(len(rows)), [row.outcome.ratio for row in rows]
    axes.barh(places, ratios, 0.62, color="#2a7f62")
    targets = [row.target for row in rows]
    axes.vlines(targets, places - 0.42, places + 0.42, "#222", linewidth=2, label="target")
    for place, row in enumerate(rows):
        label = f"  {common.times(row.outcome.ratio)} {row.outcome.fastest}"
        axes.text(max(row.outcome.ratio, row.target), place, label, va="center")
    axes.set_yticks(places, [row.work.replace("`", "") for row in rows])
    axes.set(xlim=(0, 1.6 * max(ratios)), xlabel="Times as fast as the fastest peer")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    with matplotlib.rc_context({"svg.hashsalt": CHART}):
        figure.savefig(common.ROOT / "docs" / CHART, metadata={"Date": None})


def main():
    rows = list(measure())
    draw(rows)
    print(f"![How many times as fast edgenir is as the fastest peer]({CHART})")
    common.print_header("Work", "edgenir", "Peers", "Ratio", "Target")
    for work, target, outcome in rows:
        ranked = sorted(outcome.peers, key=outcome.peers.get)
        peers = ", ".join(f"{name} {common.duration(outcome.peers[name])}" for name in ranked)
        met = "" if outcome.ratio >= target else ", missed"
        figures = common.duration(outcome.ours), peers, f"{outcome.ratio:.1f}x"
        common.print_row(work, *figures, f"{target}x{met}")
    common.print_header("Work", "One core", "Two cores", "Ratio", "Target")
    for count, points in ((100_000, 125), (10_000, 1101)):
        one, two = on_two_cores(count, points)
        figures = common.duration(one), common.duration(two), f"{one / two:.1f}x"
        target = "1.6x" if one / two >= 1.6 else "1.6x, missed"
        common.print_row(f"PLS, {count} spectra of {points} points", *figures, target)


if __name__ == "__main__":
    main()
