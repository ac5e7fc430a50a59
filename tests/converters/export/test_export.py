"""Exported files are run on the bare runtimes, with nothing of edgenir's."""

import json
from functools import cache

import numpy as np
import onnx
import onnxruntime
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier, VotingRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.svm import SVC, SVR
from xgboost import XGBRegressor

import edgenir
from edgenir import Spectra, operators
from edgenir.modelfile.manifest import Head
from edgenir.operators import Activation, Dense, run
from edgenir.operators.learners import ACTIVATIONS
from edgenir_converters.building.assembly import build_model
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.conversion import convert, export
from edgenir_converters.deep import keras
from edgenir_converters.export.emitters import emit
from edgenir_converters.preprocessing import fit_steps, parse_steps
from edgenir_devices.errors import InputError, ModelError
from edgenir_models.training import train
from tests.converters.importers.meat import STEPS, TEST, TRAIN, cnn, numbers

both_formats = pytest.mark.parametrize("suffix", ["onnx", "tflite"])


def bare(path, scans):
    rows = scans.astype(np.float32)[:, None]
    if path.suffix == ".onnx":
        onnx.checker.check_model(path, full_check=True)
        assert {node.domain for node in onnx.load(path).graph.node} <= {"", "ai.onnx.ml"}
        session = onnxruntime.InferenceSession(path)
        names = [output.name for output in session.get_outputs()]
        assert names[:4] == ["predictions", "distance", "residual", "signal"]
        answers = [dict(zip(names, session.run(None, {"spectrum": r}), strict=True)) for r in rows]
    else:
        runner = Interpreter(str(path)).get_signature_runner()
        answers = [runner(spectrum=row) for row in rows]
    return {name: np.vstack([answer[name] for answer in answers]) for name in answers[0]}


def assert_exports(model, path):
    export(model, path)
    found, results = bare(path, TEST.values), model.predict(TEST)
    tolerance = model.manifest.probe.tolerance[2 : 2 + results.raw.shape[1]]
    assert (np.abs(found["raw"] - results.raw) <= tolerance).all()
    for name, checks in {**results.checks, "widening": results.widening}.items():
        np.testing.assert_allclose(found[name][:, 0], checks, rtol=0.02, atol=0.01)
    assert (found["signal"] < 1).all()
    # Spoilt scans too: the graph gives a value exactly where the device does.
    scans = np.vstack([TEST.values, TEST.values[:3, ::-1], np.ones(100), 1e5 * TEST.values[0]])
    found = bare(path, scans)
    first = [
        each.predictions[model.targets[0].name] for each in model.predict(Spectra(TEST.axis, scans))
    ]
    shown = [each.value not in (None, "none of these") for each in first]
    assert np.isfinite(found["predictions"][:, 0]).tolist() == shown
    for each, half_width in zip(first, found["half_widths"][:, 0], strict=True):
        if each.value is not None and each.high:
            assert half_width == pytest.approx(each.high - each.raw, rel=0.03)


def test_of_classes_that_tie_only_the_named_one_is_screened(tmp_path):
    fat = numbers("fat")
    grade = np.where(fat < 10, 3, np.where(fat < 25, 2, 1))
    forest = make_pipeline(PCA(8, whiten=True), RandomForestClassifier(10, random_state=0))
    data = Spectra(TRAIN.axis, TRAIN.values, columns={"grade": grade})
    assert_exports(convert(forest.fit(TRAIN.values, grade), data, "grade"), tmp_path / "m.onnx")


def fitted(estimator, steps, target="fat"):
    data = TRAIN.replace(signal="absorbance")
    rows = run(fit_steps(parse_steps(steps), data), data.values).reshape(len(data), -1)
    estimator.fit(rows, numbers("fat") if target == "fat" else TRAIN.columns[target])
    return convert(estimator, data, target, steps=steps, validation=TEST)


@both_formats
@pytest.mark.parametrize(
    ("estimator", "steps"),
    [
        (PLSRegression(20), "raw"),
        (PLSRegression(8), "savgol:window=11:order=2:deriv=2,snv"),
        (PLSRegression(8), "resample:points=60,emsc,minmax"),
        (PLSRegression(8), "reflectance,meannorm,crop:low=880:high=1000,offset"),
        (PLSRegression(8), "transmittance,absorbance"),
        (make_pipeline(Normalizer(), PLSRegression(8)), "raw"),
        (KernelRidge(1e-7, kernel="rbf", gamma=1e-3), "snv"),
        (KernelRidge(0.1, kernel="rbf", gamma=1), STEPS),
        (KernelRidge(1e-5, kernel="poly", degree=3), "snv,centre"),
        (SVR(kernel="sigmoid", gamma=1e-3, C=100), STEPS),
        (SVR(C=100), "snv,cwt:wavelet=gaus1:scales=2+5+30,autoscale"),
        (VotingRegressor([("a", SVR()), ("b", Ridge())]), STEPS),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_operators(tmp_path, estimator, steps, suffix):
    assert_exports(fitted(estimator, steps), tmp_path / f"a.{suffix}")


@both_formats
@pytest.mark.parametrize("estimator", [LogisticRegression(), SVC()], ids=repr)
def test_classes(tmp_path, estimator, suffix):
    assert_exports(fitted(estimator, STEPS, "grade"), tmp_path / f"a.{suffix}")


@both_formats
@pytest.mark.parametrize("method", ["pls", "auto", "knn", "simca"])
def test_models_trained_here(tmp_path, method, suffix):
    assert_exports(trained(method), tmp_path / f"a.{suffix}")


@cache
def trained(method):
    return train(TRAIN[:60], [] if method == "simca" else "fat", method=method, steps="snv")


@both_formats
@pytest.mark.parametrize("function", ACTIVATIONS)
def test_the_layers_of_the_ann(tmp_path, function, suffix):
    random = np.random.default_rng(0)
    hidden, last = (
        Dense(random.normal(size=size), random.normal(size=size[1])) for size in [(100, 8), (8, 1)]
    )
    head = Head((*fit_steps(parse_steps(STEPS), TRAIN), hidden, Activation(function), last), (0,))
    targets = fitted(PLSRegression(5), "raw").targets
    model = build_model("a", Dataset.from_table(TRAIN, ["fat"]), [head], targets, {})
    assert_exports(model, tmp_path / f"a.{suffix}")


def test_boosted_trees_keep_their_answers_on_their_own_thresholds(tmp_path):
    """XGBoost splits at training values, so the least rounding would change the branch."""
    centred = TRAIN.replace(values=TRAIN.values - 3)
    boosted = XGBRegressor(n_estimators=20, n_jobs=1).fit(centred.values, numbers("fat"))
    export(convert(boosted, centred, "fat"), tmp_path / "a.onnx")
    found = bare(tmp_path / "a.onnx", centred.values)["raw"][:, 0]
    np.testing.assert_allclose(found, boosted.predict(centred.values), atol=1e-4)


def test_every_operator_but_the_iterated_baseline_has_an_emitter():
    kinds = [getattr(operators, name) for name in operators.__all__]
    missing = [kind for kind in kinds if hasattr(kind, "kind") and kind not in emit.registry]
    assert missing == [operators.AsymmetricBaseline]


@both_formats
def test_the_demo_model_with_its_cwt_and_network(tmp_path, suffix):
    assert_exports(edgenir.load("demo"), tmp_path / f"a.{suffix}")


def test_int8_weights_from_tflite_stay_small_and_exact_in_onnx(tmp_path):
    model = convert(cnn(), TRAIN, "fat", steps=STEPS, precision="int8-weights")
    export(model, tmp_path / "a.onnx")
    found = bare(tmp_path / "a.onnx", TEST.values)["raw"]
    np.testing.assert_allclose(found, model.predict(TEST).raw, atol=5e-3)
    assert (tmp_path / "a.onnx").stat().st_size < 2 * cnn().count_params()
    assert b"DequantizeLinear" not in (tmp_path / "a.onnx").read_bytes()


@both_formats
def test_an_int8_network_gives_nan_beyond_its_range(tmp_path, suffix):
    model = convert(cnn(), TRAIN, "fat", steps=STEPS, to=suffix, precision="int8", tolerance=5)
    assert_exports(model, tmp_path / f"a.{suffix}")
    spiked = TEST.values[:1] + (np.arange(100) == 50)
    assert np.isnan(bare(tmp_path / f"a.{suffix}", spiked)["raw"][0, 0])


@both_formats
def test_a_convolution_folded_into_the_cwt(tmp_path, suffix):
    random = np.random.default_rng(0)
    *before, cwt = fit_steps(parse_steps("snv,centre,cwt:scales=1-4"), TRAIN)
    stem = operators.StridedScalogram(cwt, random.normal(size=(2, 9, 3)).astype("f4"), 6)
    weights = operators.Dense(random.normal(size=(np.prod(stem.shape), 1)), np.zeros(1))
    heads = [Head((*before, stem, operators.Activation("tanh"), weights), (0,))]
    data = Dataset.from_table(TRAIN, ["fat"])
    assert_exports(build_model("stem", data, heads, data.targets, {}), tmp_path / f"a.{suffix}")


@pytest.mark.parametrize(("to", "suffixes"), [("onnx", ["onnx"]), ("tflite", ["tflite", "onnx"])])
def test_a_recurrent_network_on_a_transposed_scalogram(tmp_path, to, suffixes):
    keras.utils.set_random_seed(0)
    network = keras.Sequential([keras.Input((100, 3)), keras.layers.GRU(4), keras.layers.Dense(1)])
    model = convert(network, TRAIN, "fat", steps="cwt:scales=1-3", to=to, precision="int8-weights")
    for suffix in suffixes:
        assert_exports(model, tmp_path / f"a.{suffix}")


def test_onnx_takes_a_batch_and_both_carry_the_axis_and_units(tmp_path):
    pls = PLSRegression(8).fit(TRAIN.values, numbers("fat"))
    model = convert(pls, TRAIN, "fat", units={"fat": "%"})
    export(model, tmp_path / "a.onnx")
    export(model, tmp_path / "a.TFLITE")
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    scans = np.vstack([TEST.values, np.ones(100), 1e5 * TEST.values[0]]).astype(np.float32)
    found, signal = session.run(["raw", "signal"], {"spectrum": scans})
    np.testing.assert_allclose(found[:-2, 0], pls.predict(TEST.values), atol=2e-3)
    assert (signal[-2:] > 1).all()
    lite = schema.ModelT.InitFromPackedBuf((tmp_path / "a.TFLITE").read_bytes())
    notes = {each.name.decode(): bytes(lite.buffers[each.buffer].data) for each in lite.metadata}
    metadata = session.get_modelmeta().custom_metadata_map
    assert {name: text.decode() for name, text in notes.items()} == metadata
    assert (json.loads(metadata["axis"]), metadata["axis_unit"]) == (TRAIN.axis.tolist(), "nm")
    assert json.loads(metadata["targets"])[0]["unit"] == "%"


def test_what_cannot_be_expressed_is_named_and_nothing_is_written(tmp_path):
    with pytest.raises(ModelError, match="asymmetric-baseline"):
        export(fitted(PLSRegression(5), "asls"), tmp_path / "a.onnx")
    with pytest.raises(ModelError, match="more regularisation"):
        export(fitted(KernelRidge(1e-10, kernel="poly"), "snv,centre"), tmp_path / "a.onnx")
    forest = fitted(RandomForestClassifier(10, random_state=0), STEPS, "grade")
    with pytest.raises(ModelError, match=r"Export it as \.onnx"):
        export(forest, tmp_path / "a.tflite")
    with pytest.raises(InputError, match=r"\.onnx or \.tflite"):
        export(forest, tmp_path / "a.csv")
    assert not list(tmp_path.iterdir())
    assert_exports(forest, tmp_path / "a.onnx")
