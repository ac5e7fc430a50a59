"""nirs4all, through BundleLoader: the quickest of its ways to predict with a saved model."""

import tempfile
import warnings
from pathlib import Path

import nirs4all
from nirs4all.operators.transforms import SavitzkyGolay, StandardNormalVariate
from nirs4all.pipeline.bundle import BundleLoader
from sklearn.cross_decomposition import PLSRegression

warnings.simplefilter("ignore")  # that the model is fitted without a test set
_folder = tempfile.TemporaryDirectory()


def predict(job):
    path = Path(_folder.name, f"{len(job.axis)}.n4a")
    if not path.exists():
        _export(job, path)
    bundle = BundleLoader(path)
    return {"nirs4all": lambda: bundle.predict(job.rows)}


def save(job):
    _export(job, job.folder / "model.n4a")


def _export(job, path):
    steps = [StandardNormalVariate(), SavitzkyGolay(window_length=11, polyorder=2)]
    pipeline = [*steps, {"model": PLSRegression(job.components, scale=False)}]
    quietly = {"verbose": 0, "save_charts": False, "workspace_path": _folder.name}
    nirs4all.run(pipeline, (job.train, job.y), **quietly).export(path)
