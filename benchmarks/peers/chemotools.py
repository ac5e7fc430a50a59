"""chemotools, with scikit-learn's learners and scalers."""

import joblib
import numpy as np
from chemotools import baseline, scale, scatter
from chemotools.adaptation import XAxisInterpolator
from chemotools.derivative import SavitzkyGolay
from chemotools.feature_selection import RangeCut
from chemotools.physics import IntensityConversion
from sklearn.cross_decomposition import PLSRegression
from sklearn.kernel_ridge import KernelRidge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.peers.averaging import by_sample

_STEPS = {
    "absorbance": lambda: IntensityConversion("transmittance", "absorbance"),
    "reflectance": lambda: IntensityConversion("absorbance", "transmittance"),
    # The smoother in chemotools.smooth gives the same, but takes one row at a time.
    "savgol": lambda: SavitzkyGolay(11, 2, deriv=0, mode="interp"),
    "snv": scatter.StandardNormalVariate,
    "msc": scatter.MultiplicativeScatterCorrection,
    "emsc": lambda: scatter.ExtendedMultiplicativeScatterCorrection(order=2),
    "centre": lambda: StandardScaler(with_std=False),
    "autoscale": StandardScaler,
    "minmax": scale.MinMaxScaler,
    "offset": lambda: baseline.ConstantBaselineCorrection(0, 0),
    "polynomial": lambda: baseline.PolynomialCorrection(order=2),
    "asls": lambda: baseline.AsLs(lam=1e4, penalty=0.01),
}


def step(job):
    if job.name == "resample":
        interpolator = XAxisInterpolator(job.grid).fit(job.train)
        return {"chemotools": lambda: interpolator.transform(job.rows, job.axis)}
    if job.name == "meannorm":
        norm = scale.NormScaler(l_norm=1).fit(job.train)
        return {"chemotools": lambda: norm.transform(job.rows) * len(job.axis)}
    steps = {**_STEPS, "crop": lambda: RangeCut(*job.kept)}
    if job.name not in steps:
        return {}
    fitted = steps[job.name]().fit(job.train)
    return {"chemotools": lambda: fitted.transform(job.rows)}


def predict(job):
    model, (conversion, interpolator) = _model(job), _aligner(job)

    def answer():
        rows = conversion.transform(job.rows) if conversion else job.rows
        return model.predict(interpolator.transform(rows, job.scan_axis) if interpolator else rows)

    return {"chemotools": by_sample(answer, job)}


def save(job):
    joblib.dump((*_aligner(job), _model(job)), job.folder / "chemotools.joblib")


def _aligner(job):
    example = np.ones((2, len(job.scan_axis)))
    return (
        job.signal != "absorbance" and _STEPS["absorbance"]().fit(example),
        job.other_grid and XAxisInterpolator(job.axis).fit(example),
    )


def _model(job):
    if job.learner == "pls":
        learner = PLSRegression(job.components, scale=False)
    elif job.learner == "kernel":
        learner = KernelRidge(alpha=1e-3, kernel="rbf", gamma=job.gamma)
    else:
        learner = KNeighborsRegressor(job.neighbours, metric=job.learner)
    return make_pipeline(_STEPS["snv"](), _STEPS["savgol"](), learner).fit(job.train, job.y)
