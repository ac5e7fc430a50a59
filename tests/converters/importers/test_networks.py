import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from skl2onnx import to_onnx
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.svm import SVC

from edgenir.description import describe
from edgenir_converters.conversion import convert, export
from edgenir_converters.deep import keras, quiet, tf
from edgenir_converters.importers.tracing import trace_keras
from edgenir_devices.errors import ModelError
from tests.converters.importers import meat
from tests.converters.importers.meat import STEPS, TEST, TRAIN, cnn, numbers, prepared

layers = keras.layers
CWT = "snv,cwt:scales=1-6,autoscale"
pytestmark = pytest.mark.filterwarnings("ignore:.*(__array__|HDF5)")


def in_float(source, targets="fat", steps=STEPS, **options):
    return convert(source, TRAIN, targets, steps=steps, precision="float32", **options)


def assert_answers(model, wanted):
    atol = 1e-5 * np.abs(wanted).max()
    np.testing.assert_allclose(model.predict(TEST).raw, wanted, atol=atol, rtol=0)


def small(shape, *last):
    keras.utils.set_random_seed(0)
    return keras.Sequential([keras.Input(shape), layers.Flatten(), layers.Dense(40, "tanh"), *last])


@pytest.mark.parametrize(
    ("name", "to"),
    [
        ("a.keras", "tflite"),
        ("a.keras", "onnx"),
        ("a.h5", "tflite"),
        ("saved", "tflite"),
        ("saved", "onnx"),
        ("a.onnx", "onnx"),
        ("a.tflite", "tflite"),
        ("a.tflite", "onnx"),
    ],
)
def test_each_kind_of_file_gives_keras_answers(tmp_path, name, to):
    path = tmp_path / name
    with quiet():
        if path.suffix in (".onnx", ".tflite"):
            path.write_bytes(trace_keras(cnn(), path.suffix[1:]).graph)
        elif path.suffix:
            cnn().save(path)
        else:
            cnn().export(path)
    model = in_float(path, to=to)
    assert_answers(model, meat.cnn_answers())
    assert describe(model)["heads"][0][-1] == f"{to} float32"


@pytest.mark.parametrize(
    ("shape", "steps", "arrange"),
    [
        ((100,), STEPS, lambda rows: rows),
        ((1, 100), STEPS, lambda rows: rows[:, None]),
        ((6, 100, 1), CWT, lambda images: images[..., None]),
        ((1, 6, 100), CWT, lambda images: images[:, None]),
        ((100, 6), CWT, lambda images: images.swapaxes(1, 2)),
        ((600,), CWT, lambda images: images.reshape(-1, 600)),
    ],
)
def test_input_shapes_are_adapted(shape, steps, arrange):
    network = small(shape, layers.Dense(1))
    assert_answers(in_float(network, steps=steps), network(arrange(prepared(steps, TEST))))


@pytest.mark.parametrize("to", ["tflite", "onnx"])
def test_an_open_length_and_two_heads(to):
    spectrum = keras.Input((None, 1))
    features = layers.GlobalMaxPooling1D()(layers.Conv1D(4, 5)(spectrum))
    heads = [layers.Dense(1, name="z")(features), layers.Dense(1, name="a")(features)]
    network = keras.Model(spectrum, heads)
    wanted = np.hstack(network(prepared(STEPS, TEST)[..., None]))
    assert_answers(in_float(network, ["fat", "protein"], to=to), wanted)


@pytest.mark.parametrize("name", ["a.keras", "saved", "a.tflite"])
def test_outputs_that_are_named_after_the_targets_may_come_in_any_order(tmp_path, name, recwarn):
    spectrum = keras.Input((100,), name="spectrum")
    heads = {target: layers.Dense(1)(spectrum) for target in ("Moisture", "fat", "protein")}
    network, path = keras.Model({"spectrum": spectrum}, heads), tmp_path / name
    with quiet():
        if path.suffix == ".tflite":
            path.write_bytes(tf.lite.TFLiteConverter.from_keras_model(network).convert())
        else:
            (network.save if path.suffix else network.export)(path)
    outputs = network({"spectrum": prepared(STEPS, TEST)})
    scales = [(2, 0), (1, 0), (1, 5)]
    model = in_float(path, ["fat", "protein", "moisture"], output_scales=scales)
    assert_answers(
        model, np.hstack([2 * outputs["fat"], outputs["protein"], outputs["Moisture"] + 5])
    )
    assert not [warning for warning in recwarn if warning.category is UserWarning]


@pytest.mark.parametrize("to", ["tflite", "onnx"])
def test_attention_with_gelu_converts_and_exports_to_onnx(tmp_path, to):
    keras.utils.set_random_seed(0)
    spectrum = keras.Input((100,))
    patches = layers.Dense(8, "gelu")(layers.Reshape((10, 10))(spectrum))
    mixed = layers.LayerNormalization()(layers.MultiHeadAttention(2, 4)(patches, patches))
    network = keras.Model(spectrum, layers.Dense(1)(layers.GlobalAveragePooling1D()(mixed)))
    model, wanted = in_float(network, to=to), network(prepared(STEPS, TEST))
    assert_answers(model, wanted)
    export(model, tmp_path / "a.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    found = session.run(["raw"], {"spectrum": TEST.values[:1].astype(np.float32)})[0]
    np.testing.assert_allclose(found, wanted[:1], atol=1e-3)


def test_a_recurrent_saved_model_becomes_tflite(tmp_path):
    network = small((100,), layers.Reshape((4, 10)), layers.LSTM(4), layers.Dense(1))
    with quiet():
        network.export(tmp_path)
    assert_answers(in_float(tmp_path), network(prepared(STEPS, TEST)))


def test_a_wrong_shape_or_count_of_targets_is_explained():
    with pytest.raises(ModelError, match=r"32 x 100 x 1.*cwt:scales=1-32"):
        in_float(small((32, 100, 1), layers.Dense(1)))
    with pytest.raises(ModelError, match=r"inputs of 90, and the data give 100"):
        in_float(small((90,), layers.Dense(1)))
    with pytest.raises(ModelError, match="1 outputs, and 2 targets"):
        in_float(cnn(), ["fat", "protein"])


@pytest.mark.parametrize(
    ("target", "width", "activation"),
    [("grade", 3, "softmax"), ("band", 3, None), ("lean", 1, "sigmoid"), ("lean", 1, None)],
)
def test_classes_from_probabilities_or_logits(target, width, activation):
    cells = TRAIN.columns[target]
    labels = sorted(set(cells), key=int if target == "band" else None)
    logits = 6 * (np.array(cells)[:, None] == labels)[:, -width:] - 3
    network = small((100,), layers.Dense(width, activation))
    meat.fit_last_layer(network, prepared(STEPS), logits)
    outputs = np.asarray(network(prepared(STEPS, TEST)))
    wanted = outputs.argmax(axis=1) if width > 1 else outputs[:, 0] > (0.5 if activation else 0)
    results = in_float(network, target, validation=TEST).predict(TEST)
    assert [each.predictions[target].raw for each in results] == [labels[int(at)] for at in wanted]
    np.testing.assert_allclose(results.raw.sum(axis=1), 1, atol=1e-5)


def test_code_in_a_keras_file_is_not_run_and_a_custom_layer_is_named(tmp_path):
    class Doubler(layers.Layer):
        def call(self, rows):
            return 2 * rows

    for layer, named in [(layers.Lambda(lambda rows: 2 * rows), "Lambda"), (Doubler(), "Doubler")]:
        for name in ("a.keras", "a.h5"):
            with quiet():
                small((100,), layer, layers.Dense(1)).save(tmp_path / name)
            with pytest.raises(ModelError, match=rf"{named}.*model\.export"):
                in_float(tmp_path / name)


@pytest.mark.parametrize("to", ["tflite", "onnx"])
def test_an_unsupported_layer_is_named(to):
    odd = layers.Lambda(lambda rows: tf.math.digamma(rows + 2), name="odd_one")
    with pytest.raises(ModelError, match=r"Digamma in \S*odd_one"):
        in_float(small((100,), odd, layers.Dense(1)), to=to)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [([1, 1, 100], "float32"), (["n", 1, "points"], "float32"), ([100], "float64")],
)
def test_onnx_as_other_frameworks_write_it(tmp_path, shape, dtype):
    weights = np.random.default_rng(0).normal(size=(100, 1)).astype(dtype)
    kind = helper.np_dtype_to_tensor_dtype(weights.dtype)
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "w"], ["y"])],
        "linear",
        [helper.make_tensor_value_info("x", kind, shape)],
        [helper.make_tensor_value_info("y", kind, None)],
        [numpy_helper.from_array(weights, "w")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=6)
    onnx.save(model, tmp_path / "a.onnx", save_as_external_data=True, size_threshold=0)
    assert_answers(in_float(tmp_path / "a.onnx"), prepared(STEPS, TEST) @ weights)
    with pytest.raises(ModelError, match="cannot become TFLite"):
        in_float(tmp_path / "a.onnx", to="tflite")


def written(path, shape, body, **constants):
    header = f'<ir_version: 8, opset_import: ["": 17]> net (float{shape} x) => (float[] y)'
    model = onnx.parser.parse_model(f"{header} {{{body}}}")
    model.graph.initializer.extend(map(numpy_helper.from_array, constants.values(), constants))
    onnx.save(model, path)
    return path


def test_onnx_that_folds_patches_into_the_batch_as_pytorch_does(tmp_path):
    weights = np.random.default_rng(0).normal(size=(10, 1)).astype(np.float32)
    body = "a = Mul(x, two) b = Reshape(a, patches) c = MatMul(b, w) y = ReduceMax(c)"
    constants = {"two": np.float32([2]), "patches": np.array([10, 10]), "w": weights}
    model = in_float(written(tmp_path / "a.onnx", "[1, 100]", body, **constants))
    assert_answers(model, (2 * prepared(STEPS, TEST).reshape(-1, 10, 10) @ weights).max(axis=1))


@pytest.mark.parametrize(
    ("shape", "body", "said"),
    [
        ("[8, 100]", "y = MatMul(x, w)", "exactly 8 scans"),
        ("[n, 100]", "a = MatMul(x, w) y = Softmax<axis=0>(a)", "depends on the other scans"),
    ],
)
def test_a_graph_must_answer_each_scan_alone(tmp_path, shape, body, said):
    with pytest.raises(ModelError, match=said):
        in_float(written(tmp_path / "a.onnx", shape, body, w=np.ones((100, 1), np.float32)))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("target", ["lean", "grade", "band"])
@pytest.mark.parametrize(
    "estimator", [SVC(), SVC(decision_function_shape="ovo"), RidgeClassifier()]
)
def test_an_onnx_classifier_with_scores_keeps_its_own_labels(tmp_path, estimator, target):
    labels = np.array(TRAIN.columns[target], dtype=int if target == "band" else str)
    rows, path = prepared(STEPS), tmp_path / "a.onnx"
    onnx.save(to_onnx(estimator.fit(rows, labels), rows[:1]), path)
    results = convert(path, TRAIN, target, steps=STEPS, validation=TEST).predict(TEST)
    called = [result.predictions[target].raw for result in results]
    assert called == list(map(str, estimator.predict(prepared(STEPS, TEST))))
    assert results.raw.min() >= 0
    np.testing.assert_allclose(results.raw.sum(axis=1), 1)


def test_tflite_with_dynamic_ranges_exports_for_one_scan_at_a_time(tmp_path):
    converter = tf.lite.TFLiteConverter.from_keras_model(cnn())
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    with quiet():
        (tmp_path / "a.tflite").write_bytes(converter.convert())
    export(convert(tmp_path / "a.tflite", TRAIN, "fat", steps=STEPS), tmp_path / "a.onnx")
    assert onnxruntime.InferenceSession(tmp_path / "a.onnx").get_inputs()[0].shape == [1, 100]


def test_an_onnx_input_with_no_stated_shape(tmp_path):
    model = onnx.load_from_string(trace_keras(small((100,), layers.Dense(1)), "onnx").graph)
    onnx.save(model, tmp_path / "stated.onnx")
    model.graph.input[0].type.tensor_type.ClearField("shape")
    onnx.save(model, tmp_path / "open.onnx")
    assert_answers(
        in_float(tmp_path / "open.onnx"), in_float(tmp_path / "stated.onnx").predict(TEST).raw
    )


def test_onnx_from_skl2onnx(tmp_path):
    rows, path = prepared(STEPS), tmp_path / "a.onnx"
    pls = PLSRegression(5).fit(rows, numbers("fat"))
    onnx.save(to_onnx(pls, rows[:1]), path)
    assert_answers(in_float(path), pls.predict(prepared(STEPS, TEST))[:, None])
    logistic = LogisticRegression().fit(rows, TRAIN.columns["grade"])
    onnx.save(to_onnx(logistic, rows[:1]), path)
    model = in_float(path, "grade")
    assert list(model.targets[0].classes) == list(logistic.classes_)
    assert_answers(model, logistic.predict_proba(prepared(STEPS, TEST)))
    assert onnx.load(path).graph.output[0].type.tensor_type.elem_type == TensorProto.STRING


def test_an_int8_file_keeps_its_scale_and_flags_inputs_beyond_it(tmp_path):
    rows = prepared(STEPS)[:, None, :, None]
    with quiet():
        converter = tf.lite.TFLiteConverter.from_keras_model(cnn())
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([row] for row in rows)
        converter.inference_input_type = converter.inference_output_type = tf.int8
        (tmp_path / "a.tflite").write_bytes(converter.convert())
    model = convert(tmp_path / "a.tflite", TRAIN, "fat", steps=STEPS)
    assert np.std(model.predict(TRAIN).raw - meat.cnn_answers(TRAIN)) < 0.1 * numbers("fat").std()
    spiked = TRAIN.values[0].copy()
    spiked[50] += 1
    (result,) = model.predict(TRAIN[0].replace(values=spiked))
    assert (result.status, result.predictions["fat"].raw) == ("outlier", None)


def test_a_tflite_file_with_two_outputs(tmp_path):
    spectrum = keras.Input((100,))
    network = keras.Model(spectrum, [layers.Dense(1)(spectrum), layers.Dense(1)(spectrum)])
    with quiet():
        graph = tf.lite.TFLiteConverter.from_keras_model(network).convert()
    (tmp_path / "a.tflite").write_bytes(graph)
    wanted = np.hstack(network(prepared(STEPS, TEST)))
    assert_answers(in_float(tmp_path / "a.tflite", ["fat", "protein"]), wanted)


def test_int8_weights_that_share_a_zero_point(tmp_path):
    random = np.random.default_rng(0)
    first, second = (random.integers(-99, 99, size, np.int8) for size in [(100, 4), (4, 1)])
    constants = {"w1": first, "w2": second, "step": np.float32(0.01), "zero": np.int8(0)}
    nodes = [
        *(helper.make_node("DequantizeLinear", [f"w{n}", "step", "zero"], [f"f{n}"]) for n in "12"),
        helper.make_node("MatMul", ["x", "f1"], ["hidden"]),
        helper.make_node("Tanh", ["hidden"], ["bent"]),
        helper.make_node("MatMul", ["bent", "f2"], ["y"]),
    ]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, None]) for name in "xy")
    stored = [numpy_helper.from_array(np.array(value), name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "shared", [x], [y], stored)
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), tmp_path / "a.onnx")
    model = convert(tmp_path / "a.onnx", TRAIN, "fat", steps=STEPS)
    wanted = np.tanh(prepared(STEPS, TEST) @ first / 100) @ second / 100
    np.testing.assert_allclose(model.predict(TEST).raw, wanted, atol=0.05)
