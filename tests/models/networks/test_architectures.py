from itertools import cycle

import numpy as np
import pytest
from scipy.special import softmax

import edgenir
from edgenir.operators import Network, run
from edgenir.operators.strided import to_whole_scalogram
from edgenir_models import Calibrator
from edgenir_models.methods import NETWORK_METHODS
from edgenir_models.networks.architectures import ARCHITECTURES
from edgenir_models.networks.keras_file import load_float_network
from tests.helpers import mixtures
from tests.models.networks.meat import graded


def test_every_name_has_an_architecture():
    assert tuple(ARCHITECTURES) == NETWORK_METHODS


@pytest.mark.parametrize(("name", "points"), list(zip(NETWORK_METHODS, cycle([2001, 20, 88]))))
def test_the_device_gives_the_answers_of_keras(name, points, tmp_path):
    axis = np.linspace(900, 1700, points)
    # Until their batch statistics have filled, the deepest networks give a constant.
    epochs = 60 if name in ("mobilenet-v2", "efficientnet-b0") else 1
    options = {"method": name, "epochs": epochs, "steps": "snv", "precision": "float32"}
    trained = (
        Calibrator(**options).fit(graded(24, axis=axis), ["fat", "water", "grade"]).calibration_
    )
    trained.model.save(tmp_path / "model.enir")
    model, scans = edgenir.load(tmp_path / "model.enir"), mixtures(5, seed=1, axis=axis)

    *before, graph, after = (*model.manifest.front, *model.manifest.heads[0].chain)
    assert isinstance(graph, Network)
    inputs = run(to_whole_scalogram(before), scans.values)[..., None]
    network = load_float_network(model, (tmp_path / "model.keras").read_bytes())
    assert network.count_params() < 15e6
    expected = np.asarray(network(inputs), float)
    assert np.ptp(expected, axis=0).all()
    given = model.predict(scans).raw
    numbers = (given[:, :2] - after.offset) / np.diag(after.matrix)
    np.testing.assert_allclose(numbers, expected[:, :2], atol=1e-3 * np.abs(expected).max())
    np.testing.assert_allclose(given[:, 2:], softmax(expected[:, 2:], axis=1), atol=1e-5)
