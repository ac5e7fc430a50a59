"""Keras 2 files, and networks with several outputs."""

import json
import zipfile

import h5py
import numpy as np
import pytest

from edgenir_converters.conversion import convert
from edgenir_converters.deep import keras, quiet, tf
from edgenir_converters.importers.sources import load_source
from edgenir_devices.errors import ModelError
from tests.converters.importers.meat import STEPS, TEST, TRAIN, cnn, cnn_answers, prepared

with quiet():
    import tf_keras

pytestmark = pytest.mark.filterwarnings("ignore:.*(__array__|HDF5)")


def assert_converts_to(source, target, wanted):
    model = convert(source, TRAIN, target, steps=STEPS, precision="float32")
    np.testing.assert_allclose(model.predict(TEST).raw, wanted, atol=1e-4)


def keras_2_network():
    layers, scans = tf_keras.layers, tf_keras.Input((100,))
    bands = layers.SeparableConv1D(3, 5, kernel_regularizer="l2")(tf.expand_dims(scans, -1))
    hidden = layers.Dense(4, tf_keras.activations.tanh)(layers.Flatten()(layers.LeakyReLU()(bands)))
    network = tf_keras.Model(scans, layers.Dense(1)(hidden + 2 * scans[:, :4]))
    network.compile("adam", "mse")
    return network


@pytest.mark.parametrize("name", ["a.h5", "a.keras", None])
def test_a_keras_2_network_gives_its_answers(tmp_path, name):
    source = network = keras_2_network()
    if name:
        network.save(source := tmp_path / name)
    assert_converts_to(source, "fat", network(prepared(STEPS, TEST)))


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"class_name": "Lambda", "config": {}}, "Lambda"),
        ({"class_name": "TFOpLambda", "config": {"function": "io.write_file"}}, "io.write_file"),
        ({"class_name": "TensorFlowOpLayer", "config": {"node_def": {"op": "PyFunc"}}}, "PyFunc"),
        ({"class_name": "function", "module": "builtins", "config": "print"}, "print"),
        ({"class_name": "Dense", "module": "this", "config": {}}, "custom layer"),
        ({"class_name": "StringLookup", "config": {}}, "StringLookup"),
        ({"class_name": "Attention2", "config": {}}, "custom layer or function Attention2"),
    ],
)
def test_a_keras_2_file_that_names_code_is_not_opened(tmp_path, monkeypatch, entry, cause):
    monkeypatch.delattr(tf_keras.models, "load_model")
    config = json.dumps({"class_name": "Sequential", "config": {"layers": [entry]}})
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.attrs.update(keras_version="2.4.0", model_config=config)
    with zipfile.ZipFile(tmp_path / "a.keras", "w") as archive:
        archive.writestr("metadata.json", '{"keras_version": "2.15.0"}')
        archive.writestr("config.json", config)
        archive.write(tmp_path / "a.h5", "model.weights.h5", zipfile.ZIP_DEFLATED)
    for name in ("a.h5", "a.keras"):
        with pytest.raises(ModelError, match=cause):
            load_source(tmp_path / name)


def test_weights_in_another_file_are_refused(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.attrs.update(keras_version="2.4.0", model_config="{}")
        file["model_weights"] = h5py.ExternalLink(tmp_path / "other.h5", "/")
    with pytest.raises(ModelError, match="other files"):
        load_source(tmp_path / "a.h5")


def two_outputs(class_name, number_name, classes=3):
    keras.utils.set_random_seed(0)
    scans = keras.Input((100,))
    activation = "softmax" if classes > 1 else "sigmoid"
    kind = keras.layers.Dense(classes, activation, name=class_name)(scans)
    return keras.Model(scans, [kind, keras.layers.Dense(1, name=number_name)(scans)])


@pytest.mark.parametrize("names", [("grade", "Fat"), ("first", "second")])
def test_either_of_a_class_output_and_a_number_output_converts(names):
    network = two_outputs(*names)
    chances, number = network(prepared(STEPS, TEST))
    assert_converts_to(network, "fat", number)
    assert_converts_to(network, "grade", chances)


def test_outputs_that_cannot_be_told_apart_are_named():
    with pytest.raises(ModelError, match=r"its outputs \(a, b\)"):
        convert(two_outputs("a", "b", classes=1), TRAIN, "fat", steps=STEPS)


@pytest.mark.parametrize("suffix", ["onnx", "tflite"])
def test_a_graph_file_s_number_output_converts(tmp_path, suffix):
    network, path = two_outputs("kind", "fat"), tmp_path / f"a.{suffix}"
    with quiet():
        if suffix == "tflite":
            path.write_bytes(tf.lite.TFLiteConverter.from_keras_model(network).convert())
        else:
            from tf2onnx.convert import from_function

            from_function(tf.function(network), [tf.TensorSpec((None, 100))], output_path=path)
    assert_converts_to(path, "fat", network(prepared(STEPS, TEST))[1])


@pytest.mark.parametrize(
    ("log", "undo"), [("ln", np.exp), ("log10", lambda logs: 10**logs), ("log1p", np.expm1)]
)
def test_a_network_on_a_scaled_logarithm_answers_in_the_target_s_unit(log, undo):
    options = {"output_scales": [(0.02, 1)], "output_log": log}
    model = convert(cnn(), TRAIN, "fat", steps=STEPS, precision="float32", **options)
    np.testing.assert_allclose(model.predict(TEST).raw, undo(0.02 * cnn_answers() + 1), 1e-4)
