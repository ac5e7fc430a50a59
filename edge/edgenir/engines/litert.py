"""TFLite graphs, on LiteRT or on its predecessor tflite-runtime."""

from importlib import import_module
from importlib.util import find_spec
from threading import Lock
from typing import Any

import numpy as np

from edgenir.silence import native_stderr_silenced
from edgenir_devices.signals import Floats


class Session:
    def __init__(self, graph: bytes) -> None:
        older = not find_spec("ai_edge_litert") and find_spec("tflite_runtime")
        runtime = import_module(f"{'tflite_runtime' if older else 'ai_edge_litert'}.interpreter")
        with native_stderr_silenced():
            self._interpreter = runtime.Interpreter(model_content=graph, num_threads=1)
            self._interpreter.allocate_tensors()
        (self._input,) = self._interpreter.get_input_details()
        self._outputs = self._interpreter.get_output_details()
        self.input_shape: tuple[int, ...] = tuple(self._input["shape"].tolist())
        self._lock = Lock()  # an interpreter has one set of buffers

    def __call__(self, inputs: Floats) -> Floats:
        interpreter, index, output = self._interpreter, self._input["index"], self._outputs[0]
        answers = []
        with self._lock:
            for row in _quantize(inputs, self._input):
                interpreter.set_tensor(index, row.reshape(self.input_shape))
                interpreter.invoke()
                answers.append(interpreter.get_tensor(output["index"]).ravel())
        outputs = np.array(answers, dtype=np.float64)
        scale, zero = output["quantization"]
        return (outputs - zero) * scale if scale else outputs


def _quantize(inputs: Floats, tensor: dict[str, Any]) -> Any:
    scale, zero = tensor["quantization"]
    if not scale:
        return inputs.astype(tensor["dtype"], copy=False)
    bounds = np.iinfo(tensor["dtype"])
    return np.clip(np.rint(inputs / scale) + zero, bounds.min, bounds.max).astype(tensor["dtype"])
