"""nirs4all-methods, a C++ engine. Its EMSC fits no offset, so it is not the same step."""

from n4m.roles import RolePipeline, StandardScale
from n4m.transform import baseline, resampling, scaling, scatter, signal_conversion, smoothing

from benchmarks.peers.averaging import by_sample

NAME = "nirs4all-methods"
_CUBIC = 2
_SMOOTHING = {"window_length": 11, "polyorder": 2, "deriv": 0, "mode": "interp"}
_STEPS = {
    "absorbance": signal_conversion.ToAbsorbance,
    "reflectance": signal_conversion.FromAbsorbance,
    "savgol": lambda: smoothing.SavitzkyGolay(**_SMOOTHING),
    "snv": scatter.SNV,
    "msc": scatter.MSC,
    "centre": scaling.BaselineCenter,
    "autoscale": StandardScale,
    "polynomial": lambda: baseline.Detrend(2),
    "asls": lambda: baseline.AsLS(lam=1e4, p=0.01),
}


def step(job):
    if job.name == "resample":
        resampler = _resampler(job.axis, job.grid)
        return {NAME: lambda: resampler.transform(job.rows)}
    if job.name == "meannorm":
        area = scatter.AreaNormalization("sum").fit(job.train)
        return {NAME: lambda: area.transform(job.rows) * len(job.axis)}
    steps = {**_STEPS, "crop": lambda: resampling.CropTransformer(*job.kept)}
    if job.name not in steps:
        return {}
    fitted = steps[job.name]().fit(job.train)
    return {NAME: lambda: fitted.transform(job.rows)}


def predict(job):
    if job.learner != "pls":
        return {}
    model = RolePipeline(
        [
            ["preprocessing.scatter.snv", {}],
            ["preprocessing.derivatives.savitzky_golay", _SMOOTHING],
            ["models.pls.pls_regression", {"n_components": job.components, "scale_x": False}],
        ]
    )
    model.fit(job.train, job.y)
    aligner = [_STEPS["absorbance"]().fit(job.rows)] if job.signal != "absorbance" else []
    aligner += [_resampler(job.scan_axis, job.axis)] if job.other_grid else []

    def answer():
        rows = job.rows
        for stage in aligner:
            rows = stage.transform(rows)
        return model.predict(rows)

    return {NAME: by_sample(answer, job)}


def _resampler(source, target):
    return resampling.Resampler(target, method=_CUBIC).fit(source_wavelengths=source)
