"""Partial least squares, and PLS-DA for classes, with components chosen by cross-validation."""

import warnings

import numpy as np
from ikpls.numpy import PLS

from edgenir.operators import Dense
from edgenir_converters.labelled import Labelled
from edgenir_devices.signals import Floats
from edgenir_models.methods.base import Fitted, Settings
from edgenir_models.methods.examples import Chain, Examples, principal
from edgenir_models.methods.probabilities import as_probabilities
from edgenir_models.methods.tuning import Tuned, tune

MOST_COMPONENTS = 51
_NEAR_TIE = 1.01  # of the least squared error; the smallest model within it is taken


def fit(data: Labelled, settings: Settings) -> Fitted:
    return tune(data, settings, choose_components, cwt=False)


def fit_on_cwt(data: Labelled, settings: Settings) -> Fitted:
    return tune(data, settings, choose_components, cwt=True)


def choose_components(examples: Examples, most: int = MOST_COMPONENTS) -> Tuned:
    features, wanted, folds = examples.features, examples.wanted, examples.folds()
    most = max(1, min(most, min(len(fit_rows) for fit_rows, _ in folds) - 1))
    if features.shape[1] > 4 * len(features):
        # PLS is the same after a rotation, and this one leaves no more columns than rows.
        directions, energies, _ = principal(features - features.mean(axis=0))
        features = directions * np.sqrt(energies)
    outputs = np.empty((len(wanted), most, wanted.shape[1]))
    for fit_rows, held in folds:
        path = component_path(features[fit_rows], wanted[fit_rows], most)
        outputs[held] = path(features[held]).reshape(len(held), most, -1)
    losses = np.sum((outputs - wanted[:, None]) ** 2, axis=(0, 2))
    count = 1 + int(np.argmax(losses <= _NEAR_TIE * np.nanmin(losses)))

    def fit_chosen() -> Chain:
        path, width = component_path(examples.features, wanted, count), wanted.shape[1]
        dense = Dense(path.matrix[:, -width:].copy(), path.offset[-width:])
        return dense, *as_probabilities(examples, outputs[:, count - 1])

    return Tuned(losses[count - 1], f"{count} component{'s' * (count > 1)}", fit_chosen)


def component_path(features: Floats, reference: Floats, most: int) -> Dense:
    """From one fit, the models with 1 to `most` components, side by side."""
    wanted = reference.reshape(len(reference), -1)
    pls, centre, size, spread = _fit(features, wanted, most)
    models = pls.B[np.minimum(np.arange(most), len(pls.B) - 1)]
    matrix = np.concatenate(models, axis=1) * (spread / size)
    return Dense(matrix, np.tile(wanted.mean(axis=0), most) - centre @ matrix)


def rotations(features: Floats, wanted: Floats, most: int) -> Floats:
    """The matrix that takes centred features to their PLS scores."""
    matrix: Floats = _fit(features, wanted, most)[0].R
    return matrix[:, matrix.any(axis=0)]


def _fit(features: Floats, wanted: Floats, most: int) -> tuple[PLS, Floats, float, float]:
    centre = features.mean(axis=0, dtype=np.float64)
    centred = features - centre
    # ikpls stops at an absolute tolerance, which small derivatives would fall under.
    size, spread = max(centred.max(), -centred.min()) or 1, float(wanted.std()) or 1
    centred /= size
    tall = len(features) > features.shape[1]  # then X'X is the smaller matrix to work on
    as_given = dict.fromkeys(["center_X", "center_Y", "scale_X", "scale_Y", "copy"], False)
    pls = PLS(algorithm=2 if tall else 1, **as_given)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # past the data's rank it repeats the last model
        pls.fit(centred, (wanted - wanted.mean(axis=0)) / spread, min(most, features.shape[1]))
    return pls, centre, size, spread
