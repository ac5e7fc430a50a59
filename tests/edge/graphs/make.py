"""Writes the graphs that test_engines.py runs: python -m tests.edge.graphs.make

They are stored so that a runtime can be tested where TensorFlow cannot be installed.
"""

from pathlib import Path

import numpy as np

from edgenir import Spectra
from edgenir_converters.conversion import convert, export
from edgenir_converters.deep import keras
from edgenir_converters.importers.tracing import trace_keras
from edgenir_converters.quantization import PRECISIONS
from edgenir_converters.quantization.variants import VariantBuilder

HERE = Path(__file__).parent

keras.utils.set_random_seed(0)
layers = keras.layers
network = keras.Sequential(
    [
        keras.Input((3, 16, 1)),
        layers.Conv2D(4, 3, activation="elu"),
        layers.Flatten(),
        layers.Dense(8, activation="relu"),
        layers.Dense(1),
    ]
)
inputs = np.random.default_rng(0).normal(size=(24, 48)).astype(np.float32)
outputs = np.asarray(network(inputs.reshape(-1, 3, 16, 1)))
exact = trace_keras(network, "tflite")
build = VariantBuilder(exact, inputs, lambda variant: 0)
for precision in PRECISIONS:
    variant = exact if precision == "float32" else build(precision)
    (HERE / f"{precision}.tflite").write_bytes(variant.graph)

recurrent = keras.Sequential([keras.Input((3, 16)), layers.LSTM(4), layers.Dense(1)])
looped = VariantBuilder(trace_keras(recurrent, "tflite"), inputs, lambda variant: 0)("int8-weights")
(HERE / "recurrent.tflite").write_bytes(looped.graph)

columns = {"y": [str(value) for value in outputs[:, 0]]}
spectra = Spectra(np.arange(1000, 1016), inputs[:, :16], columns=columns)
steps = "savgol:window=5,snv,cwt:scales=1-3"
model = convert(network, spectra, "y", steps=steps, precision="int8-weights")
export(model, HERE / "exported.tflite")
values = model.predict(spectra).columns()["y"][:, None]
answers = {"keras": outputs, "recurrent": recurrent(inputs.reshape(-1, 3, 16))}
np.savez(HERE / "answers.npz", inputs=inputs, model=values, **answers)
