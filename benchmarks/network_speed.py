"""A CWT network, from spectrum to checked result, beside PyWavelets with the same float network.

The trained networks are kept in build/. Delete them there to train afresh.
"""

import argparse
from functools import partial

from benchmarks import common  # isort: skip

import numpy as np
import onnxruntime
import pywt
from ai_edge_litert.interpreter import Interpreter

import edgenir
from edgenir.operators import Network, Scalogram, run
from edgenir.operators.strided import to_whole_scalogram
from edgenir_converters.conversion import convert
from edgenir_converters.deep import keras, tf
from edgenir_converters.importers.tracing import trace_keras
from edgenir_models.networks.keras_file import SUFFIX
from edgenir_models.training import train

KEPT = common.ROOT / "build" / "network-speed"
SCALES = np.arange(1, 65)


def trained_here(points, model_file, keras_file):
    data = common.simulated_spectra(200, points, seed=0)
    model = train(data, "y", method="resnet-2d", steps="snv", epochs=30, limits=["y<=20"])
    model.save(model_file)


def converted(points, model_file, keras_file):
    """The usual image ResNet, whose first layer has a stride of only 2."""
    layers = keras.layers

    def unit(features, filters, stride=1, kernel=3):
        features = layers.Conv2D(filters, kernel, stride, "same", use_bias=False)(features)
        return layers.BatchNormalization(momentum=0.8)(features)

    keras.utils.set_random_seed(0)
    image = keras.Input((len(SCALES), points, 1))
    features = layers.MaxPooling2D(2)(layers.ELU()(unit(image, 16, 2)))
    for filters, stride in ((16, 1), (32, 2), (64, 2)):
        change = unit(layers.ELU()(unit(features, filters, stride)), filters)
        shortcut = unit(features, filters, stride, 1) if stride > 1 else features
        features = layers.ELU()(layers.Add()([shortcut, change]))
    features = layers.Dense(32, "elu")(layers.GlobalAveragePooling2D()(features))
    network = keras.Model(image, layers.Rescaling(7, 17.5)(layers.Dense(1)(features)))

    data, validation = (common.simulated_spectra(n, points, seed=n) for n in (128, 60))
    standard = (data.values - data.values.mean(1)[:, None]) / data.values.std(1)[:, None]
    images = pywt.cwt(standard - standard.mean(0), SCALES, "mexh", method="fft")[0].swapaxes(0, 1)
    network.compile(keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(4e-3, 96)), "mse")
    network.fit(images[..., None], references(data), 16, epochs=12, verbose=0)
    network.save(keras_file)
    options = {"validation": validation, "steps": "snv,centre,cwt", "limits": ["y<=20"]}
    convert(network, data, "y", **options).save(model_file)


def references(spectra):
    return np.array(spectra.columns["y"], float)


def float_engines(network):
    """Each takes one float32 image."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(trace_keras(network, "onnx").graph, options)
    interpreter = Interpreter(model_content=trace_keras(network, "tflite").graph, num_threads=1)
    interpreter.allocate_tensors()
    given = interpreter.get_input_details()[0]["index"]
    answer = interpreter.get_output_details()[0]["index"]

    def litert(image):
        interpreter.set_tensor(given, image)
        interpreter.invoke()
        return interpreter.get_tensor(answer)

    compiled = tf.function(partial(network, training=False))
    return {
        "ONNX Runtime": lambda image: session.run(None, {"input": image})[0],
        "LiteRT": litert,
        "Keras": lambda image: compiled(image).numpy(),
    }


def peer_routes(model, network):
    """For each engine, a function of one spectrum and of the CWT's method."""
    chain = to_whole_scalogram(model.manifest.heads[0].chain)
    cwt, graph = (
        next(at for at, each in enumerate(chain) if isinstance(each, kind))
        for kind in (Scalogram, Network)
    )
    example = run(chain[:cwt], common.simulated_spectra(1, len(model.probe_scan().axis), 1).values)
    plain = pywt.cwt(example[0], SCALES, "mexh")[0]
    gains = (chain[cwt](example)[0] * plain).sum(axis=1) / (plain**2).sum(axis=1)

    def route(engine, row, method):
        prepared = run(chain[:cwt], row[None])[0].astype(np.float32)
        image = pywt.cwt(prepared, SCALES, "mexh", method=method)[0] * gains[:, None]
        outputs = engine(image.astype(np.float32)[None, ..., None])
        return run(chain[graph + 1 :], outputs).item()

    return {name: partial(route, engine) for name, engine in float_engines(network).items()}


def measure(title, build, points):
    model_file, keras_file = (KEPT / f"{build.__name__}-{points}{end}" for end in (".enir", SUFFIX))
    if not model_file.exists():
        KEPT.mkdir(parents=True, exist_ok=True)
        build(points, model_file, keras_file)
    model = edgenir.load(model_file)
    routes = peer_routes(model, keras.saving.load_model(keras_file, compile=False))

    unseen = common.simulated_spectra(200, points, seed=9)
    exact = np.array([routes["ONNX Runtime"](row, "fft") for row in unseen.values])
    scan, row = unseen[0], unseen.values[0]
    for route in routes.values():
        np.testing.assert_allclose(route(row, "conv"), exact[0], rtol=1e-3)
    ours, theirs = (
        np.sqrt(np.nanmean((answers - references(unseen)) ** 2))
        for answers in (model.predict(unseen).raw[:, 0], exact)
    )

    calls = [partial(route, row, way) for route in routes.values() for way in ("conv", "fft")]
    *peers, mine = common.median_seconds([*calls, lambda: model.predict(scan)[0]], 0.5)
    ratios = [f"{peer / mine:.1f}x" for peer in np.reshape(peers, (-1, 2)).min(axis=1)]
    chosen = next(each for each in model.manifest.heads[0].chain if isinstance(each, Network))
    error = f"{100 * (ours / theirs - 1):+.1f} %"
    common.print_row(title, points, chosen.precision, f"{mine * 1e3:.2f}", *ratios, error)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, nargs="+", default=[1101, 228, 2001])
    lengths = parser.parse_args().points
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    engines = ("vs ONNX Runtime", "vs LiteRT", "vs Keras")
    common.print_header("Network", "Points", "Precision", "ms", *engines, "RMSE against float")
    for points in lengths:
        measure("`resnet-2d`", trained_here, points)
    measure("converted, stride-2 stem", converted, lengths[0])


if __name__ == "__main__":
    main()
