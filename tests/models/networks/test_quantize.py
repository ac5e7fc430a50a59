import numpy as np
import pytest

from edgenir_converters.deep import keras
from edgenir_converters.importers.tracing import trace_keras
from edgenir_converters.quantization.variants import VariantBuilder
from edgenir_devices.errors import ModelError
from edgenir_models.networks import quantize
from edgenir_models.networks.rounding import tuned_for_int8
from edgenir_models.training import train
from tests.helpers import column, mixtures


def test_fine_tuning_lessens_the_drift_of_real_int8_on_new_inputs():
    """Random weights heed directions in which these inputs have nothing but rounding noise."""
    random = np.random.default_rng(0)
    bands = np.cos(np.outer([1, 2, 3], np.linspace(0, np.pi, 60)))
    inputs, new = (random.normal(size=(2, 200, 3)) @ bands).astype(np.float32)
    keras.utils.set_random_seed(0)
    spectrum, hidden = keras.Input((60, 1)), keras.layers.Dense(8, "relu")
    network = keras.Model(spectrum, keras.layers.Dense(1)(hidden(keras.layers.Flatten()(spectrum))))
    noise = random.normal(0, 1, (60, 8))
    hidden.kernel.assign_add(noise - np.linalg.pinv(bands) @ bands @ noise)
    exact = np.asarray(network(new[..., None]))

    def drift(candidate):
        int8 = VariantBuilder(trace_keras(candidate, "tflite"), inputs, lambda _: 0)("int8")
        return np.nanmedian(np.abs(int8(new) - exact))

    assert drift(tuned_for_int8(network, inputs, 0.02, 600)) < 0.7 * drift(network)
    assert (np.asarray(network(new[..., None])) == exact).all()


@pytest.mark.parametrize(
    ("milliseconds", "strain", "expected"),
    [(0.5, 1.1, True), (1.0, 1.1, False), (1.5, 1.1, False), (0.5, 3, False), (0.5, 0.9, False)],
)
def test_fine_tuning_is_tried_only_if_int8_could_win(milliseconds, drift_ratio, expected):
    rows = [
        ("float32", 400, 1, 0),
        ("int8", 100, milliseconds, drift_ratio),
        ("int8-weights", 99, 1, 0),
    ]
    names = ("precision", "bytes", "milliseconds", "strain")
    assert quantize.could_win([dict(zip(names, row, strict=True)) for row in rows]) is expected


def always_tuned(monkeypatch):
    """Rough references make the gate easy. Gives the precision shipped, and each one's verdict."""
    monkeypatch.setattr(quantize, "could_win", lambda table: True)
    data = mixtures(80)
    fat = column(data, "fat") + np.random.default_rng(0).normal(0, 4, len(data))
    data = data.replace(columns={**data.columns, "fat": list(map(str, fat))})
    manifest = train(data, "fat", method="dnn", epochs=30).manifest
    gates = {row["precision"]: row["gate"] for row in manifest.origin["precisions"]}
    assert list(gates.values()).count("chosen") == 1
    return manifest.heads[0].chain[-2].precision, gates


def test_a_fine_tuned_copy_that_passes_ships(monkeypatch):
    precision, gates = always_tuned(monkeypatch)
    assert (precision, gates[quantize.TUNED]) == ("int8", "chosen")


def test_a_copy_is_gated_against_the_original_and_not_itself(monkeypatch):
    def strayed(network, *_):
        return keras.Model(network.input, keras.layers.Rescaling(1, 0.5)(network.output))

    monkeypatch.setattr(quantize, "tuned_for_int8", strayed)
    assert always_tuned(monkeypatch)[1][quantize.TUNED] == "fails"


def test_a_forced_precision_that_fails_the_gate_is_refused(monkeypatch):
    monkeypatch.setattr(quantize.gate, "float_errors", lambda data, outputs: [1e-6])
    with pytest.raises(ModelError, match="As int8, this network fails the precision gate"):
        train(mixtures(24), "fat", method="dnn", epochs=9, precision="int8")
