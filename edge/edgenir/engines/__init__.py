"""Engines run the graphs inside a model. Each is imported only for a model that needs it."""

import os
from importlib import import_module
from typing import Any, Protocol

from edgenir_devices.errors import EdgenirError, ModelError
from edgenir_devices.signals import Floats

# ONNX Runtime reports to its maker unless this is set before anything imports it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


class Engine(Protocol):
    """Takes float32 with a flat row for each input, and gives a float64 row of outputs for each."""

    shape: tuple[Any, ...]  # of a batch of inputs, so it starts with -1

    def __call__(self, inputs: Floats) -> Floats: ...


_MODULES = {"tflite": "edgenir.engines.litert", "onnx": "edgenir.engines.onnx"}
GRAPH_FORMATS = tuple(_MODULES)


def open_engine(graph_format: str, graph: bytes) -> Engine:
    if graph_format not in _MODULES:
        raise ModelError(f"No engine runs {graph_format!r} graphs. Update edgenir.")
    try:
        engine: Engine = import_module(_MODULES[graph_format]).Session(graph)
    except EdgenirError:
        raise
    except Exception as error:  # the engines' own errors share no narrower base
        raise ModelError(
            f"The {graph_format} engine could not load the graph ({error}). "
            "`edgenir doctor` tests the engines and gives the fix."
        ) from error
    return engine
