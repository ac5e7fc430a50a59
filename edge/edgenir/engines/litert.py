"""TFLite graphs, on LiteRT or on its predecessor tflite-runtime."""

from importlib import import_module
from importlib.util import find_spec
from threading import Lock

import numpy as np

from edgenir_devices.signals import Floats
from edgenir_devices.stderr import native_stderr_silenced


class Session:
    """Runs a graph with a float input and output. Conversion gives an integer one float ends."""

    def __init__(self, graph: bytes) -> None:
        older = not find_spec("ai_edge_litert") and find_spec("tflite_runtime")
        runtime = import_module(f"{'tflite_runtime' if older else 'ai_edge_litert'}.interpreter")
        with native_stderr_silenced():
            self._interpreter = runtime.Interpreter(model_content=graph, num_threads=1)
            self._interpreter.allocate_tensors()
        (given,) = self._interpreter.get_input_details()
        self._input, self.shape = given["index"], (-1, *given["shape"].tolist())
        self._output = self._interpreter.get_output_details()[0]["index"]
        self._lock = Lock()  # an interpreter has one set of buffers

    def __call__(self, inputs: Floats) -> Floats:
        interpreter, answers = self._interpreter, []
        with self._lock:
            for row in inputs.reshape(self.shape):
                interpreter.set_tensor(self._input, row)
                interpreter.invoke()
                answers.append(interpreter.get_tensor(self._output).ravel())
        return np.array(answers, dtype=np.float64)
