"""Gives NaN in a graph wherever the device gives no value, so that no app can forget a check."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from edgenir.inference import batch
from edgenir.model import Model
from edgenir.modelfile.manifest import Target, target_columns
from edgenir_converters.export.tensors import Rows, where

_LARGEST = 1e30


def gated_outputs(model: Model, outputs: Rows, checks: Mapping[str, Rows]) -> dict[str, Rows]:
    """Return `predictions`, their `half_widths`, and the unchecked `raw` outputs."""
    builder, targets = outputs.builder, model.targets
    own = [builder.take(outputs, range(span.start, span.stop)) for span in target_columns(targets)]
    sound = [checks["signal"] - 1]
    # Each is at most 0 for a scan whose status is ok.
    excesses = [*sound, checks["distance"] - 1, checks["residual"] - 1]
    excesses.append(checks["widening"] - model.checks.max_widening)
    for target, values in zip(targets, own, strict=True):
        low, high = target.accepted or (-_LARGEST, _LARGEST)
        excesses += [(low - values).reduced("max"), (values - high).reduced("max")]
    ok = _gate(checks["distance"], excesses)

    predictions, widths = [], []
    for target, values in zip(targets, own, strict=True):
        gate = ok
        if target.screen:  # its answer stands for an outlier that it accounts for
            distance, likeness = (builder.take(values, [at]) for at in (0, 1))
            gate = where(ok <= 0, ok, _gate(distance, [*sound, 1 - distance, likeness - 1]))
        gate = gate + _gate(checks["distance"], _own_excesses(target, values, outputs))
        clipped = np.maximum(values, 0.0) if target.non_negative or target.adulterant else values
        predictions.append(clipped + gate)
        if target.width == 1:
            widths.append(batch.half_widths(target, values, checks["widening"]) + gate)
        else:
            widths.append(values * np.nan)
    joined = (
        each[0] if len(each) == 1 else builder.join(each) for each in (predictions, widths, own)
    )
    return dict(zip(("predictions", "half_widths", "raw"), joined, strict=True))


def _gate(like: Rows, excesses: Iterable[Rows]) -> Rows:
    """Return 0 where every excess is at most 0, and else NaN. A comparison with NaN fails too."""
    gate = 0 * np.tanh(like)
    for excess in excesses:
        gate = where(excess <= 0, gate, np.nan)
    return gate


def _own_excesses(target: Target, values: Rows, outputs: Rows) -> Iterator[Rows]:
    """Yield what is above 0 if an adulterant is not detected, or a class is none of the known."""
    if target.detection:
        yield target.detection.decision_limit - values
    for label, column in target.class_screens:
        own = values.builder.take(values, [label])
        excess = outputs.builder.take(outputs, [column]) - 1
        if label:  # of classes that tie, the device names the first
            lead = own - values.builder.take(values, range(label)).reduced("max")
            excess = where(lead <= 0, lead, excess)
        yield where(values.reduced("max") - own <= 0, excess, 0.0)
