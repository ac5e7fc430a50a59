"""Commands at a usual size and at ten times that: how their time and peak memory grow."""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks import common
from benchmarks.big_table import measure
from benchmarks.wide import readers
from benchmarks.wide.commands import prepare_prediction


def predicting(style, learner, folder, count, points, **settings):
    return prepare_prediction(folder, [], style, {"learner": learner, **settings}, count, points)


def reading(write, folder, count, points):
    write(folder / "spectra", common.simulated_spectra(count, points, seed=3), count)
    return common.EDGENIR, "read", folder / "spectra", "--format", "csv"


def reading_folder(folder, count, points):
    scans = Path(tempfile.mkdtemp(dir=folder))
    spectra = common.simulated_spectra(count, points, seed=3)
    for row in range(count):
        readers.in_columns(scans / f"{row}.csv", spectra[row], 1)
    return common.EDGENIR, "read", scans, "--format", "csv"


MORE_ROWS = (10_000, 125), (100_000, 125)
MORE_SCANS = (100, 228), (1000, 228)
WORK = {
    "`predict`, PLS, CSV": (partial(predicting, "csv", "pls"), MORE_ROWS),
    "`predict`, PLS, more points": (partial(predicting, "csv", "pls"), ((1000, 410), (1000, 4096))),
    "`predict`, PLS, JSON": (partial(predicting, "json", "pls"), MORE_ROWS),
    "`predict`, PLS, table": (partial(predicting, "table", "pls"), MORE_ROWS),
    "`predict`, PLS, `--group`": (partial(predicting, "csv", "pls", repeats=4), MORE_ROWS),
    "`predict`, kernel ridge": (partial(predicting, "csv", "kernel"), MORE_ROWS),
    "`predict`, kNN": (partial(predicting, "csv", "euclidean"), MORE_ROWS),
    "`read`, spectra in columns": (partial(reading, readers.in_columns), MORE_SCANS),
    "`read`, Excel": (partial(reading, readers.workbook), MORE_SCANS),
    "`read`, JCAMP-DX": (partial(reading, readers.jcamp_dx), MORE_SCANS),
    "`read`, a file for each scan": (reading_folder, MORE_SCANS),
}


def main():
    common.print_header("Command", "Spectra x points", "Seconds", "Peak MB")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for title, (prepare, pair) in WORK.items():
            figures = [measure(prepare(folder, *size), folder / "output") for size in pair]
            common.print_row(
                title,
                " → ".join(f"{count:,} x {points}" for count, points in pair),
                " → ".join(f"{seconds:.2f}" for seconds, _ in figures),
                " → ".join(f"{peak:.0f}" for _, peak in figures),
            )


if __name__ == "__main__":
    main()
