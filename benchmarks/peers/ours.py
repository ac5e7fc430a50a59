"""edgenir, with all of its checks."""

from benchmarks import common  # isort: skip

import numpy as np
from sklearn.kernel_ridge import KernelRidge

import edgenir
from benchmarks.peers.averaging import sample_labels
from edgenir.modelfile.manifest import Head
from edgenir.operators import Dense, Neighbours, run
from edgenir_converters.building.assembly import build_model, run_heads
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.limits import parse_limits
from edgenir_converters.building.targets import HeldOut, calibrate_targets
from edgenir_converters.importers.kernels import lower_kernel_regressor
from edgenir_converters.preprocessing import fit_steps, parse_steps
from edgenir_models.methods.pls import component_path
from edgenir_models.training import train

_models = {}


def step(job):
    calibration = edgenir.Spectra(job.axis, job.train, "nm", job.signal)
    chain = fit_steps(parse_steps(job.step), calibration)
    return {"edgenir": lambda: run(chain, job.rows)}


def predict(job):
    model = _model(job)
    scans = edgenir.Spectra(job.scan_axis, job.rows, "nm", job.signal)
    groups = sample_labels(job) if job.repeats > 1 else None

    def one():
        return model.predict(scans, groups)[0].predictions["y"].raw

    def many():
        results = model.predict(scans, groups)
        return (results.raw, results.statuses, results.verdicts())[0]

    return {"edgenir": one if job.count == job.repeats else many}


def save(job):
    _model(job).save(job.folder / "model.enir")


def read(job):
    return {"edgenir": lambda: edgenir.read(job.path).values}


def _model(job):
    key = job.learner, job.auto, len(job.axis)
    columns = {"y": list(map(str, job.y))}
    spectra = edgenir.Spectra(job.axis, job.train, "nm", "absorbance", columns=columns)
    if key not in _models and job.auto:
        _models[key] = train(spectra, "y", limits=["y<=20"])
    elif key not in _models:
        data = Dataset.from_table(spectra, ["y"])
        chain = fit_steps(parse_steps("snv,savgol:window=11:order=2"), data.spectra)
        heads = [Head((*chain, *_learner(job, run(chain, job.train))), (0,))]
        unseen = Dataset.from_table(common.simulated_spectra(100, len(job.axis), seed=2), ["y"])
        held_out = HeldOut(unseen, run_heads(heads, unseen.X), "simulated")
        targets = calibrate_targets(data, held_out, parse_limits(["y<=20"], {"y": ()}))
        _models[key] = build_model(job.learner, data, heads, targets, {})
    return _models[key]


def _learner(job, features):
    if job.learner == "pls":
        path = component_path(features, job.y, job.components)
        return [Dense(path.matrix[:, -1:], path.offset[-1:])]
    if job.learner == "kernel":
        ridge = KernelRidge(alpha=1e-3, kernel="rbf", gamma=job.gamma)
        return lower_kernel_regressor(ridge.fit(features, job.y))
    power = {"manhattan": 1, "euclidean": 2}[job.learner]
    return [Neighbours(features.astype(np.float32), job.y[:, None], job.neighbours, power)]
