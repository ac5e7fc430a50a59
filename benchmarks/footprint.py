"""The base install, made afresh: its size, and the memory and start-up of `edgenir predict`."""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks import common  # isort: skip

import numpy as np

import edgenir
from benchmarks.big_table import measure
from benchmarks.peers.environments import install
from edgenir_models.training import train


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        python = install(folder / "base", common.ROOT)
        files = (path for path in (folder / "base/lib").rglob("*") if path.is_file())
        megabytes = sum(path.stat().st_size for path in files) / 1e6
        print(f"The base install takes {megabytes:.0f} MB without pip; the target is 170 MB.")

        linear = train(
            common.simulated_spectra(100, 1101, 0), "y", method="pls", steps="snv,savgol"
        )
        common.print_header(
            "`edgenir predict`, one scan", "Peak MB", "ms", "Times `import numpy`", "Targets"
        )
        for title, model, targets in (
            ("PLS, 1101 points", linear, "45 MB, 1.6 times"),
            ("Demo network", edgenir.load("demo"), "70 MB"),
        ):
            scan = model.probe_scan()
            model.save(folder / "model.enir")
            np.savetxt(folder / "scan.csv", [scan.axis, scan.values[0]], delimiter=",", fmt="%.7g")
            command = (
                python.with_name("edgenir"),
                "predict",
                folder / "model.enir",
                folder / "scan.csv",
            )
            _, peak = measure(command, folder / "output")
            calls = [command, (python, "-c", "import numpy")]
            runs = [partial(common.run_quietly, *call) for call in calls]
            ours, floor = common.median_seconds(runs, seconds_each=3)
            common.print_row(
                title, f"{peak:.1f}", f"{ours * 1e3:.0f}", f"{ours / floor:.2f}", targets
            )


if __name__ == "__main__":
    main()
