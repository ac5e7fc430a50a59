"""The commands as a user runs them, and what validation may hold."""

import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import skops.io
from chemotools.scatter import StandardNormalVariate
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import dump_svmlight_file
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from xgboost import XGBRegressor

import edgenir
from edgenir_converters.conversion import convert
from edgenir_devices.errors import InputError
from tests.converters.importers.meat import cnn
from tests.helpers import column, edgenir_cli, mixtures, with_spoilt_scan, write_table

DATA, UNSEEN = mixtures(60, scans=2), mixtures(30, seed=1)


def fit(estimator, wanted=None):
    return estimator.fit(DATA.values, column(DATA, "fat") if wanted is None else wanted)


PLS = fit(PLSRegression(5))


@pytest.fixture
def run_convert(tmp_path):
    data = write_table(tmp_path / "data.csv", DATA)

    def run(name, *more):
        arguments = ["--data", data, "--target", "fat", "-o", tmp_path / "fat.enir", *more]
        return edgenir_cli("convert", tmp_path / name, *arguments)

    return run


def test_convert_then_export(tmp_path, run_convert):
    pipeline = fit(make_pipeline(StandardNormalVariate(), PLSRegression(5)))
    skops.io.dump(pipeline, tmp_path / "a.skops")
    unseen = write_table(tmp_path / "unseen.csv", UNSEEN)
    run = run_convert("a.skops", "--validation", unseen, "--limit", "fat<=20", "--format", "json")
    (target,) = json.loads(run.stdout)["targets"]
    predicted, interval = pipeline.predict(UNSEEN.values), target["interval"]
    scales = np.maximum(1 + interval["level_slope"] * (predicted - interval["level_centre"]), 0.6)
    errors = np.sort(np.abs(predicted - column(UNSEEN, "fat")) / scales)
    assert target["interval"]["margin"] == pytest.approx(errors[-1])  # the 30th of 30
    assert target["limit"] == "fat <= 20"
    for name in ("fat.onnx", "fat.tflite"):
        assert edgenir_cli("export", tmp_path / "fat.enir", "-o", tmp_path / name).exit_code == 0
        assert (tmp_path / name).stat().st_size


@pytest.mark.parametrize("name", ["forest.skops", "boosted.skops", "boosted.json", "boosted.ubj"])
def test_saved_trees(tmp_path, run_convert, name):
    trees = fit(RandomForestRegressor(5) if "forest" in name else XGBRegressor(n_estimators=5))
    if name.endswith("skops"):
        skops.io.dump(trees, tmp_path / name)
    else:
        trees.save_model(tmp_path / name)
    assert run_convert(name).exit_code == 0
    found = edgenir.load(tmp_path / "fat.enir").predict(UNSEEN).raw[:, 0]
    np.testing.assert_allclose(found, trees.predict(UNSEEN.values), atol=1e-4)


def test_without_validation_there_is_no_interval_or_limit_and_it_says_so(tmp_path, run_convert):
    skops.io.dump(PLS, tmp_path / "a.skops")
    run = run_convert("a.skops", "--limit", "fat<=20")
    assert "Without --validation" in run.stderr
    assert "no interval and no limit" in run.stdout
    result = edgenir.load(tmp_path / "fat.enir").predict(UNSEEN)[0]
    assert (result.status, result.verdict, result.predictions["fat"].low) == ("ok", None, None)


def test_a_pickle_is_opened_only_on_request(tmp_path, run_convert):
    class Marks:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    for name in ("a.pkl", "a.skops", "a.onnx", "a.json"):
        (tmp_path / name).write_bytes(pickle.dumps(Marks()))
        assert run_convert(name).exit_code == 1
    assert "runs any code" in run_convert("a.pkl").stderr
    assert not (tmp_path / "ran").exists()
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(PLS))
    assert run_convert("a.pkl", "--allow-pickle-to-run-code").exit_code == 0


def test_skops_brings_in_only_the_libraries_classes(tmp_path, run_convert):
    skops.io.dump(make_pipeline(FunctionTransformer(json.dumps), PLS), tmp_path / "a.skops")
    assert "uses json.dumps" in run_convert("a.skops").stderr
    skops.io.dump(make_pipeline(FunctionTransformer(dump_svmlight_file), PLS), tmp_path / "a.skops")
    assert "dump_svmlight_file" in run_convert("a.skops").stderr
    steps = make_pipeline(SelectKBest(f_regression, k=40), Ridge())
    search = GridSearchCV(steps, {"ridge__alpha": [0.01, 1]}, cv=2, scoring="r2")
    skops.io.dump(fit(search), tmp_path / "a.skops")
    assert run_convert("a.skops").exit_code == 0


@pytest.mark.parametrize("content", [b"", b"not a model", b"\0\0\0\0TFL3" + b"\xff" * 40])
@pytest.mark.parametrize("suffix", ["onnx", "tflite", "skops", "keras", "h5", "pt", "json"])
def test_a_damaged_source_gives_a_message_and_no_file(tmp_path, run_convert, suffix, content):
    (tmp_path / f"a.{suffix}").write_bytes(content)
    run = run_convert(f"a.{suffix}")
    assert (run.exit_code, run.stderr[:6]) == (1, "Error:")
    assert not (tmp_path / "fat.enir").exists()


def joined(*parts):
    columns = {
        name: [cell for part in parts for cell in part.columns[name]] for name in DATA.columns
    }
    values = np.vstack([part.values for part in parts])
    return DATA.replace(values=values, columns=columns, samples=None)


def test_samples_found_in_both_are_left_out_and_counted(heard):
    copies = DATA[[0, 2, 4]]
    copies = copies.replace(
        values=copies.values.round(5), columns={**copies.columns, "sample_id": ["x", "y", "z"]}
    )
    rescans = DATA[[6, 8]].replace(values=DATA.values[[6, 8]] + 0.01)
    model = convert(PLS, DATA, "fat", validation=joined(UNSEEN, copies, rescans))
    assert "Left 5 of 35 scans out of the validation, as their samples" in heard[0]
    assert model.targets == convert(PLS, DATA, "fat", validation=UNSEEN).targets
    assert model.manifest.origin["left_out_of_validation"] == 5
    with pytest.raises(InputError, match="All 120 validation scans"):
        convert(PLS, DATA, "fat", validation=DATA)


def test_validation_may_reuse_the_names_and_come_on_another_axis():
    renamed = UNSEEN.replace(columns={**UNSEEN.columns, "sample_id": DATA.samples[:60:2]})
    in_wavenumbers = renamed.replace(axis=1e7 / renamed.axis, axis_unit="cm-1")
    metrics = convert(PLS, DATA, "fat", validation=in_wavenumbers).targets[0].metrics
    errors = PLS.predict(UNSEEN.values) - column(UNSEEN, "fat")
    assert (metrics["samples"], metrics["rmse"]) == (30, pytest.approx(np.sqrt(np.mean(errors**2))))
    with pytest.raises(InputError, match="validation spectra do not suit"):
        convert(PLS, DATA, "fat", validation=mixtures(30, axis=np.linspace(900, 1300, 101)))


def test_a_model_of_scaled_targets_is_useless_until_its_scale_is_given(heard):
    scaled = fit(PLSRegression(5), (column(DATA, "fat") - 20) / 8)
    assert convert(scaled, DATA, "fat").targets[0].useless
    assert "--output-scale" in heard[-1]
    model = convert(scaled, DATA, "fat", output_scales=[(8, 20)])
    np.testing.assert_allclose(model.predict(UNSEEN).raw[:, 0], PLS.predict(UNSEEN.values))


def test_the_commands_load_without_the_desk_libraries():
    code = "import sys, edgenir_models.cli.convert; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "edgenir_models.cli.convert" in loaded
    assert not {"sklearn", "scipy", "onnx", "tensorflow"} & set(loaded.split())


WATCHED = """
import os, sys

def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print("telemetry off:", os.environ.get("ORT_DISABLE_TELEMETRY"), file=sys.stderr)

sys.addaudithook(watch)
from edgenir.cli.main import main
main()
"""


def test_a_fresh_process_turns_telemetry_off_in_time_and_keeps_tensorflow_quiet(tmp_path):
    cnn().save(tmp_path / "a.keras")
    data, unseen = (write_table(tmp_path / f"{len(each)}.csv", each) for each in (DATA, UNSEEN))
    arguments = ["--data", data, "--validation", unseen, "--target", "fat", "--to", "onnx"]
    arguments += ["--steps", "resample:points=100", "--format", "json", "-o", "a.enir"]
    run = subprocess.run(
        [sys.executable, "-c", WATCHED, "convert", "a.keras", *arguments],
        env={name: text for name, text in os.environ.items() if name[:4] not in ("ORT_", "TF_C")},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    telemetry, untrained, saved = run.stderr.splitlines()
    assert (telemetry, saved) == ("telemetry off: 1", "Saved a.enir")
    assert untrained.startswith("The source itself does not predict")
    assert json.loads(run.stdout)["targets"]


def test_a_spoilt_validation_scan_counts_in_no_figure():
    ridge = Ridge(1e-3).fit(DATA.values, column(DATA, "fat"))
    spoilt, clean = (
        convert(ridge, DATA, "fat", validation=each).targets[0]
        for each in (with_spoilt_scan(UNSEEN, 0), UNSEEN[1:])
    )
    assert (spoilt.interval, spoilt.metrics) == (clean.interval, clean.metrics)
