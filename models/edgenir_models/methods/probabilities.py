"""Turns a learner's class scores into probabilities that can be taken at their word."""

import numpy as np
from scipy.optimize import minimize

from edgenir.operators import Dense, Softmax
from edgenir_converters.building.samples import scan_weights
from edgenir_devices.signals import Floats
from edgenir_models.methods.examples import Chain, Examples


def as_probabilities(examples: Examples, held_out: Floats) -> Chain:
    """Fits one sharpness, and an offset for each class, to scores of held-out samples.

    As in Platt's scaling, each class keeps a doubt that shrinks with its number of samples.
    Numbers need no operator.
    """
    if not examples.classes:
        return ()
    weights = scan_weights(examples.groups)
    classes = examples.y.shape[1]
    doubt = (examples.y @ (1 / (weights @ examples.y + 2)))[:, None]
    aim = examples.y * (1 - doubt) + (1 - examples.y) * doubt / (classes - 1)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        probabilities = Softmax()(parameters[0] * held_out + parameters[1:])
        excess = weights[:, None] * (probabilities - aim)
        value = -weights @ np.sum(aim * np.log(probabilities + 1e-300), axis=1)
        return value, np.array([np.sum(excess * held_out), *excess.sum(axis=0)])

    bounds = [(0, None), *[(None, None)] * classes]
    start = np.array([4.0, *np.zeros(classes)])
    sharpness, *offsets = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return Dense(sharpness * np.eye(classes), np.array(offsets)), Softmax()
