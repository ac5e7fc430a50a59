"""Partial least squares, and PLS-DA for classes, with components chosen by cross-validation."""

import numpy as np

from edgenir.operators import Dense
from edgenir_converters.labelled import Labelled
from edgenir_devices.signals import Floats
from edgenir_models.methods.base import Fitted, Settings
from edgenir_models.methods.examples import Chain, Examples, principal
from edgenir_models.methods.probabilities import as_probabilities
from edgenir_models.methods.tuning import Tuned, tune

MOST_COMPONENTS = 51
_NEAR_TIE = 1.01  # of the least squared error; the smallest model within it is taken
_ROUNDING = 1e-15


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
    rotations, loadings = components(features, wanted, most)
    matrix = np.cumsum(rotations[:, :, None] * loadings, axis=1).reshape(len(rotations), -1)
    centre = features.mean(axis=0, dtype=np.float64)
    return Dense(matrix, np.tile(wanted.mean(axis=0), most) - centre @ matrix)


def components(features: Floats, wanted: Floats, most: int) -> tuple[Floats, Floats]:
    """What takes centred features to their scores, and scores to `wanted`: 0 past the data's rank.

    This is Dayal and MacGregor's improved kernel algorithm. A search fits many thousands of small
    components, on which a library spends several times longer checking than computing.
    """
    centred = features - features.mean(axis=0, dtype=np.float64)
    gram = centred.T @ centred if len(centred) > centred.shape[1] else None
    unexplained = centred.T @ (wanted - wanted.mean(axis=0))
    least_size = _ROUNDING * np.linalg.norm(unexplained)
    least_energy = _ROUNDING * np.vdot(centred, centred)
    rotations, shapes = np.zeros((2, most, centred.shape[1]))
    loadings = np.zeros((most, wanted.shape[1]))
    for at in range(min(most, centred.shape[1])):
        weights = unexplained[:, 0]
        if wanted.shape[1] > 1:
            weights = unexplained @ np.linalg.eigh(unexplained.T @ unexplained)[1][:, -1]
        if (size := weights.dot(weights) ** 0.5) <= least_size:
            break
        rotation = (weights - shapes[:at].dot(weights).dot(rotations[:at])) / size
        shape = centred.dot(rotation).dot(centred) if gram is None else gram.dot(rotation)
        if (energy := rotation.dot(shape)) <= least_energy * rotation.dot(rotation):
            break
        rotations[at], shapes[at] = rotation, shape / energy
        loadings[at] = rotation.dot(unexplained) / energy
        unexplained -= shape[:, None] * loadings[at]
    return rotations.T, loadings
