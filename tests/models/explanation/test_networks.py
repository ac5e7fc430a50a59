import numpy as np
import pytest

import edgenir
from edgenir.operators import run
from edgenir_converters.conversion import convert
from edgenir_converters.deep import keras
from edgenir_converters.preprocessing import fit_steps, parse_steps
from edgenir_devices.errors import InputError
from edgenir_models.explanation.explaining import explain
from edgenir_models.explanation.keras_network import KerasNetwork
from tests.helpers import column, edgenir_cli, json_lines, write_table
from tests.models.explanation.planted import peaks, planted

BAND = 1330  # off the middle, so that a mirrored map would miss it
DATA = planted(band=BAND)
STEPS = "polynomial:order=0,centre"
EVERY = dict.fromkeys(["shap", "coefficients", "saliency", "grad-cam"], pytest.approx(BAND, abs=50))


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    """A user's own Sequential network, with its scaling inside, shipped in full int8."""
    keras.utils.set_random_seed(0)
    layers = keras.layers
    network = keras.Sequential(
        [
            keras.Input((101, 1)),
            layers.Rescaling(30.0),
            layers.Conv1D(4, 7, 2, "same", activation="elu"),
            layers.Flatten(),
            layers.Dense(1),
            layers.Rescaling(3.0, 5.0),
        ]
    )
    network.compile(keras.optimizers.Adam(3e-3), "mse", steps_per_execution=30)
    rows = run(fit_steps(parse_steps(STEPS), DATA), DATA.values)[..., None]
    network.fit(np.tile(rows, (40, 1, 1)), np.tile(column(DATA, "level"), 40), 20, verbose=0)
    path = tmp_path_factory.mktemp("network") / "own.keras"
    network.save(path)
    return convert(network, DATA, "level", steps=STEPS, precision="int8", tolerance=20), path


def test_a_converted_network_finds_the_planted_band(converted):
    model, path = converted
    (explained,) = explain(model, DATA, keras=path, count=20).outputs
    assert peaks(explained) == EVERY
    # Finite differences against TensorFlow's own gradients.
    differences, sizes = (explained.findings[name].curve for name in ("coefficients", "saliency"))
    assert np.abs(differences).max() == pytest.approx(sizes.max(), rel=0.02)


def test_an_int8_graph_alone_gives_nearly_the_same(converted):
    model, path = converted
    exact = explain(model, DATA, keras=path, techniques=["coefficients"], count=20).outputs[0]
    (probed,) = explain(model, DATA, count=20).outputs
    curves = [each.findings["coefficients"].curve for each in (exact, probed)]
    assert np.corrcoef(curves)[0, 1] > 0.95
    assert peaks(probed)["shap"] == EVERY["shap"]
    assert "--keras" in probed.skipped["grad-cam"]


def test_another_network_is_not_taken_for_the_models_own(converted, tmp_path):
    model, path = converted
    other = tmp_path / "other.keras"
    keras.models.clone_model(keras.saving.load_model(path)).save(other)
    with pytest.raises(InputError, match="is not the network"):
        explain(model, DATA, keras=other)
    model.save(tmp_path / "other.enir")
    notes = explain(edgenir.load(tmp_path / "other.enir"), DATA, techniques=["vip"]).notes
    assert "beside the model was not used" in " ".join(notes)


def test_before_global_pooling_the_weights_are_grad_cams():
    """There the gradient is the dense layer's weight over the positions, the same at each."""
    image = keras.Input((6, 20, 1))
    features = keras.layers.Conv2D(3, 3, padding="same", activation="relu")(image)
    dense = keras.layers.Dense(1)
    network = keras.Model(image, dense(keras.layers.GlobalAveragePooling2D()(features)))
    rows = np.random.default_rng(0).normal(size=(2, 6, 20))
    ((values, slopes),) = KerasNetwork(network).feature_maps(rows, np.ones((2, 1)))
    np.testing.assert_allclose(values, keras.Model(image, features)(rows[..., None]), atol=1e-6)
    expected = np.broadcast_to(dense.get_weights()[0][:, 0] / 120, slopes.shape)
    np.testing.assert_allclose(slopes, expected, rtol=1e-5)


def test_a_trained_scalogram_network_finds_the_planted_band(tmp_path):
    table, model = write_table(tmp_path / "scans.csv", DATA), tmp_path / "level.enir"
    training = ["--method", "resnet-2d", "--epochs", 40, "--precision", "float32"]
    training += ["--steps", "savgol:window=5,cwt:scales=1-8"]
    assert not edgenir_cli("train", table, "--target", "level", *training, "-o", model).exit_code
    (facts,) = json_lines(edgenir_cli("explain", model, table, "--spectra", 10, "--format", "json"))
    found = facts["outputs"]["level"]
    assert set(EVERY) <= set(found)
    for name in ("shap", "grad-cam"):  # its slopes are as steep beside the band as on it
        assert found[name]["bands"][0]["peak"] == EVERY[name]
    assert "Grad-CAM over scale" in (tmp_path / "level.explain.html").read_text()
