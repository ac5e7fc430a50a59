"""Partial least squares, and PLS-DA for classes, with components chosen by cross-validation."""

from functools import partial

import numpy as np

from edgenir.operators import Dense
from edgenir_converters.building.dataset import Dataset
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats
from edgenir_models.methods.base import FitResult, Settings, takes
from edgenir_models.methods.examples import Chain, Examples, principal
from edgenir_models.methods.probabilities import as_probabilities
from edgenir_models.methods.tuning import Tuned, tune

MAX_COMPONENTS = 51
_NEAR_TIE = 1.01  # of the least squared error; the smallest model within it is taken
_ROUNDING = 1e-15


@takes("n_components")
def fit(data: Dataset, settings: Settings) -> FitResult:
    return tune(data, settings, partial(choose_components, fixed=settings.n_components), cwt=False)


@takes("n_components")
def fit_on_cwt(data: Dataset, settings: Settings) -> FitResult:
    return tune(data, settings, partial(choose_components, fixed=settings.n_components), cwt=True)


def choose_components(
    examples: Examples, max_count: int = MAX_COMPONENTS, fixed: int | None = None
) -> Tuned:
    """Cross-validate 1 to `max_count` components, and keep the best number or the `fixed` one."""
    features, y, folds = examples.features, examples.y, examples.folds()
    if fixed and fixed > (rank := min(len(features) - 1, features.shape[1])):
        raise InputError(f"{fixed} components are too many: these data allow at most {rank}.")
    max_count = fixed or max(1, min(max_count, min(len(fit_rows) for fit_rows, _ in folds) - 1))
    if features.shape[1] > 4 * len(features):
        # PLS is the same after a rotation, and this one leaves no more columns than rows.
        directions, energies, _ = principal(features - features.mean(axis=0))
        features = directions * np.sqrt(energies)
    outputs = np.empty((len(y), max_count, y.shape[1]))
    for fit_rows, held in folds:
        path = component_path(features[fit_rows], y[fit_rows], max_count)
        outputs[held] = path(features[held]).reshape(len(held), max_count, -1)
    losses = np.sum((outputs - y[:, None]) ** 2, axis=(0, 2))
    count = fixed or 1 + int(np.argmax(losses <= _NEAR_TIE * np.nanmin(losses)))

    def fit_chosen() -> Chain:
        path, width = component_path(examples.features, y, count), y.shape[1]
        dense = Dense(path.matrix[:, -width:].copy(), path.offset[-width:])
        return dense, *as_probabilities(examples, outputs[:, count - 1])

    setting = "1 component" if count == 1 else f"{count} components"
    return Tuned(losses[count - 1], setting, fit_chosen, {"n_components": count})


def component_path(features: Floats, reference: Floats, max_count: int) -> Dense:
    """From one fit, the models with 1 to `most` components, side by side."""
    y = reference.reshape(len(reference), -1)
    rotations, loadings = components(features, y, max_count)
    matrix = np.cumsum(rotations[:, :, None] * loadings, axis=1).reshape(len(rotations), -1)
    centre = features.mean(axis=0, dtype=np.float64)
    return Dense(matrix, np.tile(y.mean(axis=0), max_count) - centre @ matrix)


def components(features: Floats, y: Floats, max_count: int) -> tuple[Floats, Floats]:
    """What takes centred features to their scores, and scores to `wanted`: 0 past the data's rank.

    This is Dayal and MacGregor's improved kernel algorithm. A search fits many thousands of small
    components, on which a library spends several times longer checking than computing.
    """
    centred = features - features.mean(axis=0, dtype=np.float64)
    gram = centred.T @ centred if len(centred) > centred.shape[1] else None
    XtY = centred.T @ (y - y.mean(axis=0))
    min_size = _ROUNDING * np.linalg.norm(XtY)
    min_energy = _ROUNDING * np.vdot(centred, centred)
    rotations, P = np.zeros((2, max_count, centred.shape[1]))
    loadings = np.zeros((max_count, y.shape[1]))
    for at in range(min(max_count, centred.shape[1])):
        weights = XtY[:, 0]
        if y.shape[1] > 1:
            weights = XtY @ np.linalg.eigh(XtY.T @ XtY)[1][:, -1]
        if (size := weights.dot(weights) ** 0.5) <= min_size:
            break
        rotation = (weights - P[:at].dot(weights).dot(rotations[:at])) / size
        shape = centred.dot(rotation).dot(centred) if gram is None else gram.dot(rotation)
        if (energy := rotation.dot(shape)) <= min_energy * rotation.dot(rotation):
            break
        rotations[at], P[at] = rotation, shape / energy
        loadings[at] = rotation.dot(XtY) / energy
        XtY -= shape[:, None] * loadings[at]
    return rotations.T, loadings
