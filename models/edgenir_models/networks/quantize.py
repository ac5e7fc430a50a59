"""From a trained network to the graph that is deployed."""

import numpy as np

from edgenir.operators import Operator
from edgenir_converters.building.dataset import Dataset
from edgenir_converters.cwt_fusion import fuse_cwt_conv
from edgenir_converters.importers.tracing import trace_keras
from edgenir_converters.quantization.selection import Quantized, select_precision
from edgenir_devices.errors import ModelError
from edgenir_models.networks.fitting import Training
from edgenir_models.networks.teacher import spread_rows

_GATE_ROWS = 200


def quantize(
    training: Training, data: Dataset, held_out: Dataset, precision: str | None
) -> tuple[tuple[Operator, ...], Quantized]:
    """Return the operators that come before the graph, and the graph at its chosen precision."""
    peaks = [
        np.abs(batch).reshape(len(batch), -1).max(axis=1)
        for batch, _ in training.batches.unaugmented()
    ]
    calibration = data.X[np.argsort(np.concatenate(peaks))[spread_rows(len(data), _GATE_ROWS)]]
    scored = held_out[spread_rows(len(held_out), _GATE_ROWS)]
    before, network = fuse_cwt_conv(training.inputs.chain, training.network)
    try:
        return before, select_precision(
            trace_keras(network, "tflite"),
            before,
            [training.outputs],
            calibration,
            scored,
            precision=precision,
        )
    except ModelError as error:
        if precision is None:
            raise
        raise ModelError(
            f"As {precision}, this network fails the precision gate or cannot be built. "
            "Leave out --precision to have one chosen."
        ) from error
