"""The runtime beside its peers: one thread, interleaved in one run, checks included."""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks import common  # isort: skip

import joblib
import numpy as np
import pywt
from chemotools.scatter import StandardNormalVariate
from chemotools.smooth import SavitzkyGolayFilter
from n4m.roles import RolePipeline
from sklearn.cross_decomposition import PLSRegression
from sklearn.pipeline import make_pipeline

from edgenir.modelfile.manifest import Head
from edgenir.operators import Dense, run
from edgenir_converters.assembly import assemble, run_heads
from edgenir_converters.calibration.limits import parse_limits
from edgenir_converters.calibration.targets import HeldOut, calibrate_targets
from edgenir_converters.labelled import label
from edgenir_converters.steps import fit_steps, parse_steps
from edgenir_models.methods.pls import component_path

SCALES = np.arange(1, 65)
COMPONENTS = 10
CHEMOTOOLS_SCRIPT = """
import sys, joblib, numpy
scan = numpy.loadtxt(sys.argv[2], delimiter=",", skiprows=1, ndmin=2)
print(joblib.load(sys.argv[1]).predict(scan)[0])
"""


def compare(work, ours, baselines, seconds=1.0):
    *theirs, mine = common.median_seconds([*baselines.values(), ours], seconds)
    best, name = min(zip(theirs, baselines, strict=True))
    common.print_row(work, f"{mine * 1e3:.3g}", name, f"{best * 1e3:.3g}", f"{best / mine:.1f}x")


def pywt_calls(then, row):
    return {
        f"pywt.cwt ({method})": lambda method=method: then(
            pywt.cwt(row, SCALES, "mexh", method=method)[0]
        )
        for method in ("conv", "fft")
    }


def cwt(points):
    scan = common.simulated_spectra(1, points, seed=1)
    (scalogram,) = fit_steps(parse_steps("cwt"), scan)
    exact = pywt.cwt(scan.values[0], SCALES, "mexh")[0]
    assert np.abs(scalogram(scan.values)[0] - exact).max() < 1e-5 * np.abs(exact).max()
    baselines = pywt_calls(lambda image: image, scan.values[0])
    compare(f"CWT, {points} points x 64 scales", lambda: scalogram(scan.values), baselines)


def pls_models(points):
    """The same SNV, smoothing and 10-component PLS in each library."""
    data = label(common.simulated_spectra(300, points, seed=0), ["y"])
    x, y = data.spectra.values, data.references[:, 0]
    chain = fit_steps(parse_steps("snv,savgol:window=11:order=2"), data.spectra)
    path = component_path(run(chain, x), y, COMPONENTS)
    heads = [Head((*chain, Dense(path.matrix[:, -1:], path.offset[-1:])), (0,))]
    unseen = label(common.simulated_spectra(100, points, seed=2), ["y"])
    held_out = HeldOut(unseen, run_heads(heads, unseen.spectra.values), "simulated")
    targets = calibrate_targets(data, held_out, parse_limits(["y<=20"], {"y": ()}))
    smoothing = {"window_length": 11, "polyorder": 2, "deriv": 0, "mode": "interp"}
    native = RolePipeline(
        [
            ["preprocessing.scatter.snv", {}],
            ["preprocessing.derivatives.savitzky_golay", smoothing],
            ["models.pls.pls_regression", {"n_components": COMPONENTS, "scale_x": False}],
        ]
    )
    native.fit(x, y)
    chemotools = make_pipeline(
        StandardNormalVariate(),
        SavitzkyGolayFilter(window_length=11, polyorder=2, mode="interp"),
        PLSRegression(COMPONENTS, scale=False),
    )
    return assemble("pls", data, heads, targets, {}), native, chemotools.fit(x, y)


def pls(points, folder):
    model, native, chemotools = pls_models(points)
    batch = common.simulated_spectra(1000, points, seed=3)
    scan = batch[0]
    for peer in (native, chemotools):
        answers = np.ravel(peer.predict(batch.values))
        np.testing.assert_allclose(model.predict(batch).raw[:, 0], answers, atol=1e-3)

    def answer_batch():
        results = model.predict(batch)
        return results.raw, results.statuses, results.verdicts()

    work = f"SNV + Savitzky-Golay + PLS, {points} points"
    one = {"nirs4all-methods": lambda: native.predict(scan.values)}
    compare(f"{work}, one spectrum", lambda: model.predict(scan)[0], one)
    many = {
        "nirs4all-methods": lambda: native.predict(batch.values),
        "chemotools": lambda: chemotools.predict(batch.values),
    }
    compare(f"{work}, 1000 spectra", answer_batch, many)

    ours, theirs, table = (folder / name for name in (f"pls-{points}.enir", "p.joblib", "scan.csv"))
    model.save(ours)
    joblib.dump(chemotools, theirs)
    np.savetxt(table, [scan.axis, scan.values[0]], delimiter=",", fmt="%.8g")
    script = (sys.executable, "-c", CHEMOTOOLS_SCRIPT, theirs, table)
    compare(
        f"`edgenir predict`, {points} points, process start to exit",
        lambda: common.run_quietly(common.EDGENIR, "predict", ours, table),
        {"chemotools script": lambda: common.run_quietly(*script)},
        seconds=0.1,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, nargs="+", default=[125, 1101])
    lengths = parser.parse_args().points
    common.print_header("Work", "edgenir, ms", "Fastest baseline", "ms", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        for points in lengths:
            cwt(points)
            pls(points, Path(folder))


if __name__ == "__main__":
    main()
