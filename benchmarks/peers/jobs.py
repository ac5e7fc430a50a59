"""What the contestants are given: simulated spectra, and the settings that all of them use."""

from functools import cache

from benchmarks import common  # isort: skip

import numpy as np

_DISTINCT_SPECTRA = 101  # a bigger batch repeats them
_simulated = cache(common.simulated_spectra)


def job(
    points, count, *, calibration_spectra=300, other_grid=False, signal="absorbance", **settings
):
    """`train` and `y` calibrate on `axis`. `count` `rows` on `scan_axis` are to be answered."""
    calibration = _simulated(calibration_spectra, points, seed=0)
    scan_points = points * 5 // 4 if other_grid else points
    scans = _simulated(min(count, _DISTINCT_SPECTRA), scan_points, seed=3)
    rows = np.repeat(scans.values, settings.get("repeats", 1), axis=0)
    return {
        "axis": calibration.axis,
        "train": calibration.values,
        "y": np.array(calibration.columns["y"], dtype=float),
        "scan_axis": scans.axis,
        "other_grid": other_grid,
        "signal": signal,
        "rows": rows if signal == "absorbance" else 10**-rows,
        "count": count,
        "repeats": 1,
        "auto": False,  # edgenir trains its default model, whatever the peers' learner is
        "components": 10,
        "neighbours": 5,
        "gamma": 1 / points,
        **settings,
    }


def write_table(path, axis, rows, count, repeats=1, separator=",", mark="."):
    """`rows` over and over, with six decimals. Each `repeats` rows share a sample's name."""

    def line(numbers, style):
        return separator.join(style % number for number in numbers).replace(".", mark)

    lines = [line(row, "%.6f") for row in rows[:count].tolist()]
    with path.open("w") as file:
        print("sample_id", line(axis, "%.4f"), sep=separator, file=file)
        for row in range(count):
            file.write(f"S{row // repeats}{separator}{lines[row % len(lines)]}\n")
