"""ONNX graphs, on ONNX Runtime."""

import numpy as np

from edgenir_devices.errors import needs_extra
from edgenir_devices.signals import Floats

with needs_extra("onnx", "An ONNX model"):
    import onnxruntime

__all__ = ["Session", "onnxruntime", "session_options"]

_FATAL_ONLY = 4  # errors arrive as exceptions


def session_options() -> "onnxruntime.SessionOptions":
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    # Without this, sums with signed int8 weights saturate on x86 processors that lack VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return options


class Session:
    """Runs a graph whose input has a batch size of 1 or any, and otherwise fixed sizes."""

    def __init__(self, graph: bytes) -> None:
        self._session = onnxruntime.InferenceSession(
            graph, session_options(), ["CPUExecutionProvider"]
        )
        (given,) = self._session.get_inputs()
        self._input, self.shape = given.name, (-1, *given.shape[1:])
        self._output = [self._session.get_outputs()[0].name]
        self._one_at_a_time = given.shape[0] == 1

    def __call__(self, inputs: Floats) -> Floats:
        if self._one_at_a_time and len(inputs) > 1:
            return np.concatenate([self(row[None]) for row in inputs])
        (outputs,) = self._session.run(self._output, {self._input: inputs.reshape(self.shape)})
        return np.array(outputs, dtype=np.float64).reshape(len(inputs), -1)
