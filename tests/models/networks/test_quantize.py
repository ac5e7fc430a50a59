import pytest

from edgenir_converters.quantization import gate
from edgenir_devices.errors import ModelError
from edgenir_models.training import train
from tests.helpers import mixtures


def test_a_forced_precision_that_fails_the_gate_is_refused(monkeypatch):
    monkeypatch.setattr(gate, "float_errors", lambda data, outputs: [1e-6])
    with pytest.raises(ModelError, match="As int8, this network fails the precision gate"):
        train(mixtures(24), "fat", method="dnn", epochs=9, precision="int8")
