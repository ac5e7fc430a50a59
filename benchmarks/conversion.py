"""Converted networks beside the default float conversion: error, size and latency.

The test samples choose nothing. Trained networks are kept in build/; delete them to train afresh.
"""

import logging
from collections.abc import Sequence
from functools import partial
from typing import Any

from benchmarks import common  # isort: skip

import numpy as np

import edgenir
from edgenir.model import Model
from edgenir.operators import Network, Operator, run
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.building.samples import group_kfold
from edgenir_converters.conversion import convert
from edgenir_converters.deep import keras, quiet, tf
from edgenir_converters.preprocessing import fit_steps, parse_steps

layers = keras.layers

DATA_SETS = {"tecator": "fat", "grain-micronir": "protein", "corn": "protein"}
ONE_D = "snv,savgol:window=11:order=2:deriv=1,autoscale"
CWT = "snv,cwt:scales=1-16,autoscale"
UPDATES = 1500
CACHE = common.ROOT / "build" / "conversion"
MOST_ERROR, LEAST_SHRINKAGE, SMALL_BYTES = 1.03, 3.0, 100_000
SAME_SPEED = 1.05  # two copies of one graph differ by about this much


def dense(features: Any) -> Any:
    for width in (256, 128, 64):
        features = layers.Dense(width, activation="elu")(layers.Flatten()(features))
    return features


def cnn(features: Any) -> Any:
    for filters, window in ((16, 9), (32, 5)):
        features = layers.MaxPooling1D()(
            layers.Conv1D(filters, window, activation="relu")(features)
        )
    return layers.Dense(64, activation="relu")(layers.Flatten()(features))


def resnet_2d(features: Any) -> Any:
    features = layers.Conv2D(16, (4, 5), (4, 2), "same", activation="relu")(features)
    for filters in (32, 64):
        change = layers.Conv2D(filters, 3, 2, "same", activation="relu")(features)
        change = layers.Conv2D(filters, 3, 1, "same")(change)
        features = layers.ReLU()(change + layers.Conv2D(filters, 1, 2)(features))
    return layers.Dense(32, activation="relu")(layers.Flatten()(features))


ARCHITECTURES = {"dense": (dense, ONE_D), "1D CNN": (cnn, ONE_D), "CWT ResNet": (resnet_2d, CWT)}


def trained(name: str, body: Any, inputs: Any, wanted: Any) -> Any:
    path = CACHE / f"{name}-{body.__name__}.keras"
    if path.exists():
        return keras.saving.load_model(path, compile=False)
    keras.utils.set_random_seed(0)
    spectrum = keras.Input((*inputs.shape[1:], 1))
    unscale = layers.Rescaling(float(wanted.std()), float(wanted.mean()))
    network = keras.Model(spectrum, unscale(layers.Dense(1)(body(spectrum))))
    rate = keras.optimizers.schedules.CosineDecay(2e-3, UPDATES)
    network.compile(keras.optimizers.Adam(rate), "mse", steps_per_execution=50)
    rows = np.random.default_rng(0).integers(len(inputs), size=32 * UPDATES)
    batches = tf.data.Dataset.from_tensor_slices(rows).batch(32)
    stored = tf.constant(inputs[..., None]), tf.constant(wanted, tf.float32)
    pairs = batches.map(lambda batch: tuple(tf.gather(each, batch) for each in stored))
    network.fit(pairs, shuffle=False, verbose=0)
    CACHE.mkdir(parents=True, exist_ok=True)
    network.save(path)
    return network


def default_conversion(network: Any, to: str) -> Network:
    """What each converter's documentation gives, with no options."""
    with quiet():
        if to == "tflite":
            return Network(to, tf.lite.TFLiteConverter.from_keras_model(network).convert())
        import tf2onnx

        logging.getLogger("tf2onnx").setLevel(logging.ERROR)
        function = tf.function(lambda batch: network(batch))
        model, _ = tf2onnx.convert.from_function(function, [tf.TensorSpec(network.input_shape)])
        return Network(to, model.SerializeToString())


def split(name: str) -> tuple[Dataset, Dataset, Dataset]:
    """Calibration, validation and test. Without a supplied split, the test is a fifth."""
    data = Dataset.from_table(
        edgenir.read(common.SHARED_DATA / name / "data.csv"), [DATA_SETS[name]]
    )
    if "split" in data.spectra.columns:
        in_test = np.array(data.spectra.columns["split"]) == "test"
    else:
        in_test = np.isin(np.arange(len(data)), group_kfold(data.groups, 5, seed=0)[0][1])
    # Tecator repeats a few spectra across its split; those stay out of the test.
    untouched = in_test & ~np.isin(data.groups, data.groups[~in_test])
    rest = data[np.flatnonzero(~in_test)]
    fit, held = group_kfold(rest.groups, 5, seed=0)[0]
    return rest[fit], rest[held], data[np.flatnonzero(untouched)]


def latency(
    ours: Sequence[Operator], default: Sequence[Operator], scan: Any
) -> tuple[float, float]:
    """Our graph's seconds, and the worse ratio: of the graphs alone, or with preprocessing."""
    calls = []
    for chain in (ours, default):
        (at,) = [at for at, operator in enumerate(chain) if isinstance(operator, Network)]
        inputs = np.ascontiguousarray(run(chain[:at], scan), np.float32)
        calls += [partial(chain[at], inputs), partial(run, chain, scan)]
    our_graph, our_chain, default_graph, default_chain = common.median_seconds(calls, 0.3)
    return our_graph, max(our_graph / default_graph, our_chain / default_chain)


def compare(name: str, architecture: str) -> None:
    data, validation, test = split(name)
    body, steps = ARCHITECTURES[architecture]
    before = fit_steps(parse_steps(steps), data.spectra)
    inputs, test_inputs = (run(before, part.spectra.values).astype("f4") for part in (data, test))
    network = trained(name, body, inputs, data.references)

    def rmse(outputs: Any) -> float:
        return float(np.sqrt(np.mean((np.asarray(outputs) - test.references) ** 2)))

    float_error = rmse(network(test_inputs[..., None]))
    for to in ("tflite", "onnx"):
        options = {"validation": validation.spectra, "steps": steps, "to": to}
        model = convert(network, data.spectra, DATA_SETS[name], **options)
        chain = (*model.manifest.front, *model.manifest.heads[0].chain)
        (ours,) = [operator for operator in chain if isinstance(operator, Network)]
        default = default_conversion(network, to)
        seconds, slowness = latency(chain, (*before, default), data.X[:1])
        error = rmse(model.predict(test.spectra).raw) / float_error
        shrinkage = len(default.graph) / len(ours.graph)
        aims = {
            "error": error <= MOST_ERROR,
            "size": shrinkage >= LEAST_SHRINKAGE or len(default.graph) <= SMALL_BYTES,
            "latency": slowness <= SAME_SPEED,
        }
        missed = ", ".join(aim for aim, met in aims.items() if not met)
        for_accuracy = missed == "size" and too_coarse(model)
        note = "no precision gives all three: accuracy wins" if for_accuracy else f"misses {missed}"
        common.print_row(
            *(name, architecture, to, ours.precision, f"{float_error:.3f}", f"{error:.3f}"),
            *(f"{len(ours.graph) / 1000:.0f}", f"{shrinkage:.2f}"),
            *(f"{seconds * 1e6:.0f}", f"{slowness:.2f}", note if missed else "all met"),
        )


def too_coarse(model: Model) -> bool:
    """Whether each precision that is small enough failed the gate, or was slower."""
    exact, *others = (row for row in model.manifest.origin["precisions"] if row["bytes"])
    small = [row for row in others if LEAST_SHRINKAGE * row["bytes"] <= exact["bytes"]]
    return all(row["gate"] in ("fails", "passes, slower") for row in small)


def main() -> None:
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    common.print_header(
        *("data", "network", "format", "precision", "float RMSE", "error / float", "kB"),
        *("times smaller", "µs", "latency / default", "aims"),
    )
    for name in DATA_SETS:
        for architecture in ARCHITECTURES:
            compare(name, architecture)


if __name__ == "__main__":
    main()
