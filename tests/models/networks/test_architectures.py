from itertools import cycle

import numpy as np
import pytest

import edgenir
from edgenir.operators import Network, run
from edgenir.operators.strided import to_whole_scalogram
from edgenir_models.networks.architectures import ARCHITECTURES
from edgenir_models.networks.catalogue import NETWORK_METHODS
from edgenir_models.networks.float_network import FEATURE_MAP, load_float_network
from edgenir_models.training import train_in_full
from tests.helpers import mixtures


def test_every_name_has_an_architecture():
    assert tuple(ARCHITECTURES) == NETWORK_METHODS


@pytest.mark.parametrize("name", NETWORK_METHODS)
def test_a_network_fits_the_shortest_and_longest_axes(name):
    for points in (16, 4096):
        network = ARCHITECTURES[name].build((64, points) if "2d" in name else (points,), 3)
        assert network.output_shape == (None, 3)
        assert all(0 not in layer.output.shape for layer in network.layers)
        assert network.count_params() < 15e6
        assert name == "dnn" or network.get_layer(FEATURE_MAP)


@pytest.mark.parametrize(("name", "points"), list(zip(NETWORK_METHODS, cycle([16, 37, 50]))))
def test_the_device_gives_the_answers_of_keras(name, points, tmp_path):
    axis = np.linspace(900, 1700, points)
    options = {"method": name, "epochs": 3, "steps": "snv", "precision": "float32"}
    trained = train_in_full(mixtures(24, axis=axis), ["fat", "water"], **options)
    trained.model.save(tmp_path / "model.enir")
    (tmp_path / "model.keras").write_bytes(trained.attachments[".keras"])
    model, scans = edgenir.load(tmp_path / "model.enir"), mixtures(5, seed=1, axis=axis)

    *before, graph, after = (*model.manifest.front, *model.manifest.heads[0].chain)
    assert isinstance(graph, Network)
    inputs = run(to_whole_scalogram(before), scans.values)[..., None]
    expected = np.asarray(load_float_network(model, tmp_path / "model.keras")(inputs))
    assert np.abs(expected).max() > 0
    given = (model.predict(scans).raw - after.offset) / np.diag(after.matrix)
    np.testing.assert_allclose(given, expected, atol=1e-3 * np.abs(expected).max())
