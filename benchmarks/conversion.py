"""Converted networks beside the default float conversion: error, size and latency.

Each network is trained on the supplied training split, less a fifth of its samples that serve as
validation. The test split chooses nothing.
"""

import argparse
import logging
from functools import partial
from typing import Any

from benchmarks import common  # isort: skip

import numpy as np

import edgenir
from edgenir.operators import Network, run
from edgenir.timing import interleaved_seconds
from edgenir_converters.calibration.samples import sample_folds
from edgenir_converters.conversion import convert
from edgenir_converters.deep import keras, quiet, tf
from edgenir_converters.labelled import Labelled, label
from edgenir_converters.steps import fit_steps, parse_steps

layers = keras.layers

DATA_SETS = {"tecator": "fat", "grain-micronir": "protein", "grain-flamenir": "protein"}
ONE_D = "snv,savgol:window=11:order=2:deriv=1,autoscale"
CWT = "snv,cwt:scales=1-16,autoscale"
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


def train(body: Any, inputs: Any, wanted: Any, updates: int) -> Any:
    keras.utils.set_random_seed(0)
    spectrum = keras.Input((*inputs.shape[1:], 1))
    standard = layers.Dense(1)(body(spectrum))
    network = keras.Model(spectrum, layers.Rescaling(wanted.std(), wanted.mean())(standard))
    rate = keras.optimizers.schedules.CosineDecay(2e-3, updates)
    network.compile(keras.optimizers.Adam(rate), "mse", steps_per_execution=50)
    rows = np.random.default_rng(0).integers(len(inputs), size=32 * updates)
    batches = tf.data.Dataset.from_tensor_slices(rows).batch(32)
    stored = tf.constant(inputs[..., None]), tf.constant(wanted, tf.float32)
    pairs = batches.map(lambda batch: tuple(tf.gather(each, batch) for each in stored))
    network.fit(pairs, shuffle=False, verbose=0)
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


def split(name: str) -> tuple[Labelled, Labelled, Labelled]:
    data = label(edgenir.read(common.SHARED_DATA / name / "data.csv"), [DATA_SETS[name]])
    in_test = np.array(data.spectra.columns["split"]) == "test"
    # Tecator repeats a few spectra across its split; those stay out of the test.
    untouched = in_test & ~np.isin(data.groups, data.groups[~in_test])
    rest = data[np.flatnonzero(~in_test)]
    fit, held = sample_folds(rest.groups, 5, seed=0)[0]
    return rest[fit], rest[held], data[np.flatnonzero(untouched)]


def compare(name: str, architecture: str, updates: int) -> bool:
    data, validation, test = split(name)
    body, steps = ARCHITECTURES[architecture]
    before = fit_steps(parse_steps(steps), data.spectra)
    inputs, test_inputs = (run(before, part.spectra.values).astype("f4") for part in (data, test))
    network = train(body, inputs, data.references, updates)

    def rmse(outputs: Any) -> float:
        return float(np.sqrt(np.mean((np.asarray(outputs) - test.references) ** 2)))

    float_error, all_met = rmse(network(test_inputs[..., None])), True
    for to in ("tflite", "onnx"):
        options = {"validation": validation.spectra, "steps": steps, "to": to}
        model = convert(network, data.spectra, DATA_SETS[name], **options)
        (ours,) = [each for each in model.manifest.heads[0].chain if isinstance(each, Network)]
        default = default_conversion(network, to)
        times = interleaved_seconds([partial(each, inputs[:1]) for each in (ours, default)], 0.5)
        our_time, default_time = (float(np.median(each)) for each in times)
        error = rmse(model.predict(test.spectra).raw) / float_error
        shrinkage, latency = len(default.graph) / len(ours.graph), our_time / default_time
        targets = {
            "error": error <= MOST_ERROR,
            "size": shrinkage >= LEAST_SHRINKAGE or len(default.graph) <= SMALL_BYTES,
            "latency": latency <= SAME_SPEED,
        }
        missed = ", ".join(target for target, met in targets.items() if not met)
        note = f"misses {missed}" + ("; accuracy wins" if targets["error"] else "")
        all_met &= not missed
        common.print_row(
            *(name, architecture, to, ours.precision, f"{float_error:.3f}", f"{error:.3f}"),
            *(f"{len(ours.graph) / 1000:.0f}", f"{shrinkage:.2f}"),
            *(f"{our_time * 1e6:.0f}", f"{latency:.2f}", note if missed else "all met"),
        )
    return all_met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--updates", type=int, default=1500, help="training steps for each network")
    updates = parser.parse_args().updates
    tf.config.threading.set_intra_op_parallelism_threads(1)
    common.print_header(
        *("data", "network", "format", "precision", "float RMSE", "error / float", "kB"),
        *("times smaller", "µs", "latency / default", "targets"),
    )
    met = [compare(name, each, updates) for name in DATA_SETS for each in ARCHITECTURES]
    raise SystemExit(not all(met))


if __name__ == "__main__":
    main()
