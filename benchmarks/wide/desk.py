"""The desk's work on PLS models, from Python and as commands, at usual size and ten times that."""

import logging
import os
import sys
import tempfile
import time
from contextlib import chdir
from functools import partial

from benchmarks import common  # isort: skip

import numpy as np

from benchmarks.wide import sizes
from edgenir_models import (
    Calibrator,
    adjust,
    compare,
    explain,
    join,
    select,
    transfer,
    update,
    validate,
)

POINTS = 228
SCANS, VALUES, PAIRS = 200, 30, 20


def simulated(count, seed):
    """Named scans with two laboratory values. The second is only there to be joined."""
    spectra = common.simulated_spectra(count, POINTS, seed)
    names = [f"S{seed}-{row}" for row in range(count)]
    y = np.array(spectra.columns["y"], float) + np.random.default_rng(seed).normal(0, 0.3, count)
    columns = {"sample_id": names, "y": list(map(str, y)), "z": list(map(str, 50 - y))}
    return spectra.replace(samples=names, columns=columns)


def tasks(scale):
    """Write the files, and return each task's scans, Python call and command."""
    data, later = simulated(scale * SCANS, 0), simulated(scale * SCANS, 1)
    sent, old = later[: scale * VALUES], later[: scale * PAIRS]
    new = old.replace(values=1.1 * old.values + old.axis / 1e4)
    for name, spectra in {
        "data": data,
        "later": later,
        "sent": sent,
        "old": old,
        "new": new,
    }.items():
        spectra.to_csv(f"{name}.csv")

    def fit(target="y"):
        return Calibrator("pls").fit(data, target)

    y, z = fit().model_, fit("z").model_
    y.save("y.enir")
    z.save("z.enir")
    train = "train data.csv --target y --method pls -o out.enir"
    return {
        "`train`, no report": (data, fit, f"{train} --no-report"),
        "`train` and its report": (data, lambda: fit().report().html(), train),
        "`compare`, PLS and kNN": (
            data,
            partial(compare, data, "y", ["pls", "knn"]),
            "compare data.csv --target y --method pls,knn",
        ),
        "`validate`": (later, partial(validate, y, later), "validate y.enir later.csv"),
        "`explain`": (data, partial(explain, y, data), "explain y.enir data.csv"),
        "`select`, 20 samples": (
            later,
            partial(select, later, 20, model=y),
            "select later.csv --count 20 --model y.enir",
        ),
        "`update`": (sent, partial(update, y, sent), "update y.enir sent.csv -o out.enir"),
        "`adjust`": (sent, partial(adjust, y, sent), "adjust y.enir sent.csv -o out.enir"),
        "`transfer`": (
            old,
            partial(transfer, y, old, new),
            "transfer y.enir old.csv new.csv -o out.enir",
        ),
        "`join`": ((), partial(join, y, z), "join y.enir z.enir -o out.enir"),
    }


def cpu_seconds(call):
    """The time of one call, with that of the processes that it started."""
    start = time.process_time() + sum(os.times()[2:4])
    call()
    return time.process_time() + sum(os.times()[2:4]) - start


def main(words):
    logging.disable(logging.WARNING)
    cells = {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for scale in (1, 10):
            for title, (scans, call, command) in sizes.chosen(tasks(scale), words):
                if scale == 1:
                    call()  # imports what it needs
                run = partial(common.run_quietly, common.EDGENIR, *command.split())
                seconds = (common.duration(cpu_seconds(each)) for each in (call, run))
                cells.setdefault(title, []).extend([len(scans) or "", *seconds])
    common.print_header("Task", *("Scans", "Python", "Command") * 2)
    for title, row in cells.items():
        common.print_row(title, *row)


if __name__ == "__main__":
    main(sys.argv[1:])
