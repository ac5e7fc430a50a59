"""The bundled Tecator scans, and small networks trained on them."""

from functools import cache
from importlib.resources import files

import numpy as np

import edgenir
from edgenir.operators import run
from edgenir_converters.preprocessing import fit_steps, parse_steps

_ALL = edgenir.read(str(files("edgenir_devices") / "data" / "tecator.csv"))
_FAT = np.array(_ALL.columns["fat"], dtype=float)
_ALL = _ALL.replace(
    columns={
        **_ALL.columns,
        "grade": np.array(["lean", "Medium", "fatty"])[np.digitize(_FAT, [10, 25])].tolist(),
        "lean": np.where(_FAT < 15, "yes", "no").tolist(),
        "band": np.array(["2", "10", "30"])[np.digitize(_FAT, [10, 25])].tolist(),
    }
)
_IN_TRAINING = np.array(_ALL.columns["split"]) == "train"
TRAIN, TEST = _ALL[_IN_TRAINING], _ALL[~_IN_TRAINING]
STEPS = "snv,savgol:window=11:order=2:deriv=1,autoscale"


def numbers(*names, of=TRAIN):
    return np.array([of.columns[name] for name in names], dtype=float).T.squeeze()


def prepared(steps, spectra=TRAIN):
    return run(fit_steps(parse_steps(steps), TRAIN), spectra.values).astype(np.float32)


def fit_last_layer(network, inputs, wanted):
    """Ridge regression on the random layers' features: a sound model, in no time."""
    from edgenir_converters.deep import keras

    last = network.layers[-1]
    features = np.asarray(keras.Model(network.inputs[0], last.input)(inputs), dtype=float)
    centre, wanted = features.mean(axis=0), wanted.reshape(len(wanted), -1)
    centred = features - centre
    gram = centred.T @ centred
    ridge = 0.01 * np.trace(gram) / len(gram) * np.eye(len(gram))
    weights = np.linalg.solve(gram + ridge, centred.T @ wanted)
    last.set_weights([weights, wanted.mean(axis=0) - centre @ weights])
    return network


@cache
def cnn():
    """Takes spectra after STEPS, and gives fat."""
    from edgenir_converters.deep import keras

    keras.utils.set_random_seed(0)
    layers = keras.layers
    network = keras.Sequential(
        [
            keras.Input((100, 1)),
            layers.Conv1D(8, 7, activation="relu"),
            layers.BatchNormalization(),
            layers.MaxPooling1D(),
            layers.Conv1D(16, 5, activation="elu"),
            layers.Flatten(),
            layers.Dense(48, activation="relu"),
            layers.Dense(1),
        ]
    )
    return fit_last_layer(network, prepared(STEPS)[..., None], numbers("fat"))


def cnn_answers(spectra=TEST):
    return np.asarray(cnn()(prepared(STEPS, spectra)[..., None]))
