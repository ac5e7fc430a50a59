"""PyWavelets and SciPy."""

from functools import partial

import numpy as np
import pywt
from scipy.interpolate import CubicSpline
from scipy.signal import savgol_filter


def step(job):
    def cwt(method):
        return pywt.cwt(job.rows, np.arange(1, 65), "mexh", method=method)[0].swapaxes(0, 1)

    return {
        "cwt": {f"PyWavelets ({method})": partial(cwt, method) for method in ("conv", "fft")},
        "savgol": {"SciPy": lambda: savgol_filter(job.rows, 11, 2)},
        "resample": {"SciPy": lambda: CubicSpline(job.axis, job.rows, axis=1)(job.grid)},
    }.get(job.name, {})
