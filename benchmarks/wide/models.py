"""Whole models through Python: SNV, Savitzky-Golay and a learner."""

import sys
from functools import partial

from benchmarks.peers.jobs import job
from benchmarks.peers.race import race
from benchmarks.wide import sizes

PEERS = ("nirs4all_methods", "chemotools")
MODELS = {
    "PLS": {"learner": "pls"},
    "PLS, from reflectance": {"learner": "pls", "signal": "reflectance"},
    "PLS, from another grid": {"learner": "pls", "other_grid": True},
    "PLS, groups of 4 scans": {"learner": "pls", "repeats": 4},
    "Kernel ridge": {"learner": "kernel"},
    "kNN, Euclidean": {"learner": "euclidean"},
    "kNN, Manhattan": {"learner": "manhattan"},
}
SLOW_BATCH = {"manhattan": 10}  # divides the size of a batch


def tolerance(settings):
    """Splines pass noise on otherwise than local cubics, and a near tie swaps one neighbour."""
    if settings["learner"] in ("euclidean", "manhattan"):
        return 0.05
    return 0.03 if "other_grid" in settings else 1e-4


def race_model(settings, peers, count, points):
    given = job(points, count, **settings)
    return race("predict", peers, given, tolerance=tolerance(settings), seconds=0.05)


def main(words):
    sizes.print_header("Model")
    for title, settings in sizes.chosen(MODELS, words):
        fewest, share = settings.get("repeats", 1), SLOW_BATCH.get(settings["learner"], 1)
        tried = [(max(count // share, fewest), points) for count, points in sizes.SIZES]
        sizes.print_summary(title, sizes.sweep(partial(race_model, settings), PEERS, tried))


if __name__ == "__main__":
    main(sys.argv[1:])
