"""The base install, made afresh: its size, and the memory and start-up of `edgenir predict`."""

import sys
import tempfile
import venv
from functools import partial
from pathlib import Path

from benchmarks import common  # isort: skip

import numpy as np

import edgenir
from benchmarks.big_table import measure
from edgenir_models.training import train


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        venv.create(folder / "base")
        python = folder / "base/bin/python"
        pinned = ("--constraint", common.ROOT / "constraints.txt")
        common.run_quietly(
            sys.executable, "-m", "pip", "--python", python, "install", *pinned, common.ROOT
        )
        files = (path for path in (folder / "base/lib").rglob("*") if path.is_file())
        print(
            f"Base install, without pip: {sum(path.stat().st_size for path in files) / 1e6:.0f} MB"
        )

        linear = train(
            common.simulated_spectra(100, 1101, 0), "y", method="pls", steps="snv,savgol"
        )
        common.print_header("`edgenir predict`, one scan", "Peak MB", "ms", "Times `import numpy`")
        for title, model in (("PLS, 1101 points", linear), ("demo network", edgenir.load("demo"))):
            scan = model.probe_scan()
            model.save(folder / "model.enir")
            np.savetxt(folder / "scan.csv", [scan.axis, scan.values[0]], delimiter=",", fmt="%.9g")
            command = (
                python.with_name("edgenir"),
                "predict",
                folder / "model.enir",
                folder / "scan.csv",
            )
            _, peak = measure(command, folder / "output")
            calls = [command, (python, "-c", "import numpy")]
            ours, floor = common.median_seconds(
                [partial(common.run_quietly, *call) for call in calls]
            )
            common.print_row(title, f"{peak:.1f}", f"{ours * 1e3:.0f}", f"{ours / floor:.2f}")


if __name__ == "__main__":
    main()
