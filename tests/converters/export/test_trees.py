"""An exported tree model answers as the model does, or is not written."""

import numpy as np
import onnxruntime
import pytest
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor, VotingRegressor
from sklearn.linear_model import Ridge
from xgboost import XGBRegressor

from edgenir import Spectra
from edgenir.operators import run
from edgenir_converters.conversion import convert, export
from edgenir_converters.importers.proof import mixed
from edgenir_converters.preprocessing import fit_steps, parse_steps
from edgenir_devices.errors import ModelError
from tests.converters.importers.meat import STEPS, TEST, TRAIN, numbers

FOREST = RandomForestRegressor(20, max_features=0.2, random_state=0)


def converted(estimator, steps):
    rows = run(fit_steps(parse_steps(steps), TRAIN), TRAIN.values).reshape(len(TRAIN), -1)
    return convert(estimator.fit(rows, numbers("fat")), TRAIN, "fat", steps=steps)


@pytest.mark.parametrize(
    ("estimator", "steps"),
    [
        (FOREST, "snv"),
        (FOREST, "savgol:window=11:order=2:deriv=2"),
        (GradientBoostingRegressor(n_estimators=20, max_features=0.2, random_state=0), "msc"),
        (VotingRegressor([("trees", FOREST), ("line", Ridge())]), STEPS),
    ],
)
def test_every_scan_takes_the_same_branches(tmp_path, estimator, steps):
    model = converted(estimator, steps)
    export(model, tmp_path / "a.onnx")
    scans = np.vstack([TRAIN.values, TEST.values, mixed(TEST.values)]).astype(np.float32)
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    (found,) = session.run(["raw"], {"spectrum": scans})
    results = model.predict(Spectra(TRAIN.axis, scans))
    answered = np.isfinite(found)
    assert answered.mean() > 0.8
    np.testing.assert_allclose(found[answered], results.raw[answered], atol=1e-3)


@pytest.mark.parametrize(
    ("estimator", "steps", "cause"),
    [
        (XGBRegressor(n_estimators=5, n_jobs=1), "snv", "thresholds on training values"),
        (FOREST, "cwt:scales=1-2", "CWT"),
    ],
)
def test_trees_that_would_answer_otherwise_are_not_written(tmp_path, estimator, steps, cause):
    with pytest.raises(ModelError, match=cause):
        export(converted(estimator, steps), tmp_path / "a.onnx")
    assert not list(tmp_path.iterdir())
