import numpy as np
import onnxruntime
import pytest

from edgenir.description import describe
from edgenir.modelfile.manifest import Target
from edgenir.operators import Network, run
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.conversion import convert
from edgenir_converters.deep import keras
from edgenir_converters.importers.tracing import trace_keras
from edgenir_converters.preprocessing import fit_steps, parse_steps
from edgenir_converters.quantization import PRECISIONS, gate
from edgenir_converters.quantization.input_scaling import lift_scaling
from edgenir_converters.quantization.selection import select_precision
from edgenir_converters.quantization.variants import VariantBuilder
from edgenir_devices.errors import ModelError
from tests.converters.importers import meat
from tests.converters.importers.meat import STEPS, TEST, TRAIN, cnn, numbers, prepared

both_formats = pytest.mark.parametrize("to", ["tflite", "onnx"])
FAT, GRADE = (Target("fat"),), (Target("grade", classes=("a", "b")),)


def rms(values):
    return np.sqrt(np.mean(values**2))


def quantized(to="tflite", **options):
    before = fit_steps(parse_steps(STEPS), TRAIN)
    return select_precision(
        trace_keras(cnn(), to),
        before,
        [],
        TRAIN.values,
        Dataset.from_table(TRAIN, ["fat"]),
        **options,
    )


@both_formats
def test_every_precision_is_measured_and_the_chosen_one_keeps_the_error(to):
    model = convert(cnn(), TRAIN, "fat", steps=STEPS, to=to)
    table = {row["precision"]: row for row in model.manifest.origin["precisions"]}
    assert tuple(table) == PRECISIONS
    assert all(row["milliseconds"] and row["fat RMSE"] for row in table.values())
    assert table["int8-weights"]["strain"] < 1
    assert table["float32"]["bytes"] > 3.5 * table["int8-weights"]["bytes"]
    assert table["float32"]["bytes"] > 1.9 * table["float16"]["bytes"]
    assert table["int16-activations"]["strain"] < table["int8"]["strain"]
    (chosen,) = [name for name, row in table.items() if row["gate"] == "chosen"]
    assert describe(model)["heads"][0][-1] == f"{to} {chosen}"
    exact = meat.cnn_answers()[:, 0]
    drift = rms(model.predict(TEST).raw[:, 0] - exact)
    assert drift < 0.2 * rms(exact - numbers("fat", of=TEST))


def test_training_reads_no_clock_and_skips_precisions_that_cannot_win(monkeypatch):
    monkeypatch.delattr("edgenir_converters.quantization.selection.interleaved_seconds")
    tried = {row["precision"] for row in quantized().table}
    assert "int8-weights" in tried
    assert not tried & {"float16", "int16-activations"}


def test_a_forced_precision_is_refused_until_the_tolerance_is_widened():
    with pytest.raises(ModelError, match=r"int8 fails the precision gate.*--tolerance") as refusal:
        quantized(precision="int8", tolerance=0.01)
    offered = float(str(refusal.value).split()[-1].rstrip("."))
    assert quantized(precision="int8", tolerance=offered).network.precision == "int8"


@both_formats
def test_an_input_beyond_the_integers_is_flagged_and_never_clipped(to):
    network = quantized(to=to, precision="int8", tolerance=5).network
    rows = prepared(STEPS)[:3].copy()
    rows[1, 40] = 1.01 * network.input_range[1]
    assert np.isnan(network(rows)[:, 0]).tolist() == [False, True, False]


def test_int8_onnx_does_not_rest_on_the_engines_settings():
    network, rows = quantized(to="onnx", precision="int8", tolerance=5).network, prepared(STEPS)
    (bare,) = onnxruntime.InferenceSession(network.graph).run(None, {"input": rows[..., None]})
    np.testing.assert_array_equal(bare, network(rows))


@both_formats
def test_scaling_inside_a_network_is_lifted_out(to):
    keras.utils.set_random_seed(0)
    rows = prepared("snv")
    scaling = keras.layers.Normalization(mean=rows.mean(axis=0), variance=rows.var(axis=0))
    dense = [keras.layers.Dense(40, "relu"), keras.layers.Dense(1)]
    network = keras.Sequential([keras.Input((100,)), scaling, *dense])
    meat.fit_last_layer(network, rows, numbers("fat"))
    model = convert(network, TRAIN, "fat", steps="snv", to=to, precision="int8-mixed", tolerance=1)
    assert describe(model)["heads"] == [["snv", "affine", f"{to} int8-mixed"]]
    exact = np.asarray(network(rows))
    unlifted = VariantBuilder(trace_keras(network, to), rows, lambda _: 0)("int8-mixed")
    assert rms(model.predict(TRAIN).raw - exact) < 0.8 * rms(unlifted(rows) - exact)
    whole = trace_keras(network, to)
    scaling, lifted = lift_scaling(whole, rows)
    assert len(lifted.graph) < len(whole.graph) - rows[0].nbytes
    wide = VariantBuilder(lifted, run(scaling, rows), lambda _: 0)("int16-activations")
    assert rms(run([*scaling, wide], rows) - exact) < 0.05 * exact.std()


@both_formats
@pytest.mark.parametrize("recurrent", ["LSTM", "GRU"])
def test_a_recurrent_layers_weights_shrink_too(to, recurrent):
    keras.utils.set_random_seed(0)
    layer = getattr(keras.layers, recurrent)(128)
    network = keras.Sequential([keras.Input((5, 20)), layer, keras.layers.Dense(1)])
    rows, exact = prepared(STEPS), trace_keras(network, to)
    small = VariantBuilder(exact, rows, lambda _: 0)("int8-weights")
    assert len(exact.graph) > 3 * len(small.graph)
    wanted = np.asarray(network(rows.reshape(-1, 5, 20)))
    assert rms(small(rows) - wanted) < 0.02 * wanted.std()


@both_formats
def test_mixed_precision_finds_the_sensitive_layer(to):
    """The first layer has one huge weight, on a point that is always zero."""
    keras.utils.set_random_seed(0)
    sizes = [keras.layers.Dense(size, "relu") for size in (16, 128, 64)]
    network = keras.Sequential([keras.Input((100,)), *sizes, keras.layers.Dense(1)])
    weights, bias = sizes[0].get_weights()
    weights[0] = 100
    sizes[0].set_weights([weights, bias])
    rows = prepared(STEPS) * (np.arange(100) > 0)
    exact = np.asarray(network(rows))
    build = VariantBuilder(
        trace_keras(network, to),
        rows,
        lambda variant: rms(variant(rows) - exact) / (0.1 * exact.std()),
    )
    assert rms(build("int8")(rows) - exact) > 0.3 * exact.std()
    for precision in ("int8-mixed", "int8-weights"):
        assert rms(build(precision)(rows) - exact) < 0.1 * exact.std()
        assert len(build(precision).graph) < len(build("float16").graph) + 4000


def test_the_gates_edges():
    exact = np.linspace(0, 1, 1000)[:, None]
    assert gate.drift_ratio(exact, exact + 0.1, FAT, [0.5]) == pytest.approx(1)
    assert gate.drift_ratio(exact, np.full_like(exact, 0.5), FAT, [100]) == np.inf
    assert gate.drift_ratio(exact, np.where(exact > 0.99, np.nan, exact), FAT, [100]) == np.inf
    chances = np.hstack([exact, 1 - exact])
    changed = np.vstack([chances[:5, ::-1], chances[5:]])
    assert gate.drift_ratio(chances, changed, GRADE, [0]) == pytest.approx(1)


@pytest.mark.parametrize(
    ("engine", "others", "winner"),
    [
        ("tflite", {"int8-weights": (25, 0.5), "float16": (50, 0.1)}, "int8-weights"),
        ("tflite", {"int8-weights": (25, 1.1), "float16": (50, 0.1)}, "float16"),
        ("tflite", {"int16-activations": (25, 0.5), "float16": (50, 0.1)}, "float16"),
        ("tflite", {"int8-weights": (25, 0.1), "int8": (28, 0.4)}, "int8"),
        ("tflite", {"int8-weights": (25, 0.1), "int8": (28, 0.9)}, "int8-weights"),
        ("onnx", {"int8-weights": (25, 0.1), "int8": (24, 0.9)}, "int8-weights"),
        ("tflite", {"int8": (25, 0.9), "int8-mixed": (26, 0.3)}, "int8-mixed"),
        ("tflite", {"int8": (90, 0.1)}, "float32"),
        ("tflite", {"int8": (25, 3.0)}, "float32"),
    ],
)
def test_the_choice(engine, others, winner):
    exact, *variants = (
        gate.QuantizedVariant(Network(engine, bytes(size), precision=name), drift_ratio)
        for name, (size, drift_ratio) in {"float32": (100, 0.0), **others}.items()
    )
    assert gate.choose(exact, variants, two_dimensional=False).network.precision == winner


def test_a_network_on_a_scalogram_takes_any_int8_that_passes():
    exact, *variants = (
        gate.QuantizedVariant(Network("tflite", bytes(size), precision=name), drift_ratio)
        for name, size, drift_ratio in [("float32", 99, 0), ("float16", 25, 0), ("int8", 28, 0.9)]
    )
    assert gate.choose(exact, variants, two_dimensional=True).network.precision == "int8"


@both_formats
def test_int8_does_not_clip_an_answer_just_past_the_calibrations(to):
    network = keras.Sequential([keras.Input((20,)), keras.layers.Dense(1, use_bias=False)])
    network.set_weights([np.ones((20, 1))])
    calibration = np.random.default_rng(0).uniform(-1, 1, (200, 20))
    highest = np.abs(calibration.sum(axis=1)).max()
    int8 = VariantBuilder(trace_keras(network, to), calibration, lambda _: 0)("int8")
    beyond = np.outer([-1.6, 1.6], np.full(20, highest / 20))
    np.testing.assert_allclose(int8(beyond)[:, 0], beyond.sum(axis=1), rtol=0.03)
