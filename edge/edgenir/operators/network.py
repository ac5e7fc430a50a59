"""A TFLite or ONNX graph, as one more operator."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgenir.engines import Engine, open_engine
from edgenir.operators.base import Operator
from edgenir_devices.signals import Floats


@dataclass(eq=False, repr=False)
class Network(Operator):
    """Gives NaN for an input outside `input_range`, which a quantized graph would clip."""

    kind = "network"
    format: str
    graph: bytes
    precision: str = "float32"
    input_range: tuple[float, float] | None = None

    @cached_property
    def _engine(self) -> Engine:
        return open_engine(self.format, self.graph)

    def __call__(self, rows: Floats) -> Floats:
        inputs = np.ascontiguousarray(rows, dtype=np.float32).reshape(len(rows), -1)
        outputs = self._engine(inputs)
        if self.input_range is not None:
            low, high = self.input_range
            # Checking the whole block first is quicker, and NaN fails both checks.
            if not (low <= inputs.min() and inputs.max() <= high):
                outputs[~((low <= inputs) & (inputs <= high)).all(axis=1)] = np.nan
        return outputs
