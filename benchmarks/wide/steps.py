"""Each preprocessing step on its own, beside the fastest library that has it."""

import sys
from functools import partial

from benchmarks.wide import sizes  # isort: skip

import numpy as np

from benchmarks.peers.jobs import job
from benchmarks.peers.race import race
from edgenir_converters.preprocessing.library import STEPS

PEERS = ("nirs4all_methods", "chemotools", "pywavelets")
GRID = np.linspace(900, 1700, 200)
LOW, HIGH = 1000, 1500
OPTIONS = {
    "crop": f":low={LOW}:high={HIGH}",
    "resample": f":points={len(GRID)}",
    "offset": ":at=900",
}
# These take a thousand times as long as the others, for each spectrum.
SMALLER_BATCHES = {"asls": 100, "cwt": 10}
# The peers' splines are not edgenir's local cubics, and their baselines stop at a tolerance.
TOLERANCES = {"resample": 5e-3, "asls": 5e-3}


def step_job(name, count, points):
    signal = "reflectance" if name == "absorbance" else "absorbance"
    given = job(
        points,
        count,
        calibration_spectra=20,
        signal=signal,
        name=name,
        step=name + OPTIONS.get(name, ""),
    )
    kept = np.searchsorted(given["axis"], LOW), np.searchsorted(given["axis"], HIGH, "right")
    return {**given, "grid": GRID, "kept": tuple(map(int, kept))}


def race_step(name, peers, count, points, seconds=0.03):
    tolerance = TOLERANCES.get(name, 1e-5)
    return race("step", peers, step_job(name, count, points), tolerance=tolerance, seconds=seconds)


def main(names):
    sizes.print_header("Step")
    for name in names or [name for name in STEPS if name != "transmittance"]:
        tried = sizes.SIZES
        if batch := SMALLER_BATCHES.get(name):
            tried = [(min(count, batch), points) for count, points in tried if count <= 1000]
            tried.append((1000, 88))
        sizes.print_summary(f"`{name}`", sizes.sweep(partial(race_step, name), PEERS, tried))


if __name__ == "__main__":
    main(sys.argv[1:])
