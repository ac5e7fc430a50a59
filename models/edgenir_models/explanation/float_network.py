"""Puts the float network back in place of the graph that was made from it."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from edgenir.model import Model
from edgenir.modelfile.manifest import Head
from edgenir.operators import Network, run
from edgenir.operators.strided import to_whole_scalogram
from edgenir_converters.importers.sources import load_source
from edgenir_devices.errors import InputError
from edgenir_devices.signals import Floats
from edgenir_models.networks.keras_file import load_float_network

if TYPE_CHECKING:
    from edgenir_models.explanation.keras_network import KerasNetwork

# The precision gate allows 0.2. Another training run of the same network differs by about 1.
_DRIFT = 0.4  # of the model's RMSE
_DRIFT_WITHOUT_RMSE = 0.05  # of the outputs' spread, or of a probability


def whole_heads(model: Model) -> list[Head]:
    """Return the model's heads, each with a chain that starts from the spectrum."""
    return [head._replace(chain=model.manifest.front + head.chain) for head in model.manifest.heads]


def heads_with_original(model: Model, source: Path | bytes, rows: Floats) -> list[Head]:
    """Return the model's heads, with the float network in place of the shipped graph.

    A trained model knows its network's checksum. A converted one must get the same answers.
    """
    from edgenir_models.explanation.keras_network import KerasNetwork

    trained = "keras_checksum" in model.manifest.origin
    if isinstance(source, bytes):
        path, network = "The attached file", load_float_network(model, source)
    else:
        path = str(source)
        network = load_float_network(model, source.read_bytes()) if trained else load_source(source)
    if not isinstance(getattr(network, "input_shape", None), tuple):
        raise InputError(f"{path} is not a Keras network with one input.")
    for original in KerasNetwork(network).with_less_scaling():
        heads = [_restored(model, head, original, rows, trained) for head in whole_heads(model)]
        if any(original in head.chain for head in heads):
            return heads
    raise InputError(f"{path} is not the network that {model.name} was made from.")


def _restored(
    model: Model, head: Head, original: "KerasNetwork", rows: Floats, known: bool
) -> Head:
    for at, graph in enumerate(head.chain):
        if isinstance(graph, Network):
            before = to_whole_scalogram(head.chain[:at])
            inputs, outputs = run(before, rows[:1]), run(head.chain[: at + 1], rows[:1])
            if inputs.size == original.size and original(inputs).shape == outputs.shape:
                exact = head._replace(chain=(*before, original, *head.chain[at + 1 :]))
                if known or _agree(model, head, exact, rows):
                    return exact
    return head


def _agree(model: Model, shipped: Head, exact: Head, rows: Floats) -> bool:
    answers = run(shipped.chain, rows)
    drifts = np.sqrt(np.mean((run(exact.chain, rows) - answers) ** 2, axis=0))
    by_column = [target for target in model.targets for _ in range(target.width)]
    for column, drift, spread in zip(shipped.columns, drifts, answers.std(axis=0), strict=True):
        target = by_column[column]
        rough = _DRIFT_WITHOUT_RMSE * (1 if target.classes else spread)
        if not drift <= (_DRIFT * target.metrics.get("rmse", 0) or rough):
            return False
    return True
