"""From a trained network to the graph that ships."""

import numpy as np

from edgenir.operators import Operator
from edgenir_converters.labelled import Labelled
from edgenir_converters.quantisation.ladder import Quantized, quantize
from edgenir_converters.stems import fold_stem
from edgenir_models.networks.fitting import Training
from edgenir_models.networks.teacher import spread_rows

_GATE_ROWS = 200


def ship(
    training: Training, data: Labelled, held: Labelled, precision: str | None
) -> tuple[tuple[Operator, ...], Quantized]:
    """The operators that come before the graph, and the graph."""
    scored = held[spread_rows(len(held), _GATE_ROWS)]
    peaks = [
        np.abs(batch).reshape(len(batch), -1).max(axis=1)
        for batch, _ in training.lessons.as_they_are()
    ]
    rows = np.argsort(np.concatenate(peaks))[spread_rows(len(data), _GATE_ROWS)]
    before, network = fold_stem(training.inputs.chain, training.network)
    return before, quantize(
        network,
        before,
        [training.outputs],
        data.spectra.values[rows],
        scored,
        precision=precision,
    )
