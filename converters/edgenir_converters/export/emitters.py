"""One emitter for each operator.

A graph works in float32, and a spectrum's signal is a tiny part of its height. So what flows
through it is each scan's *change* from a typical scan, whose own path is worked out here in
float64. An emitter takes the change in its operator's input and gives the change in its output.
"""

from collections.abc import Callable, Sequence
from functools import singledispatch
from typing import Any

import numpy as np

from edgenir import operators as op
from edgenir.operators.learners import ACTIVATIONS
from edgenir_converters.export.kernels import emit_weighted_kernel
from edgenir_converters.export.tensors import Rows, where
from edgenir_devices.errors import ModelError
from edgenir_devices.signals import Floats, convert_signal


def emit_chain(chain: Sequence[op.Operator], change: Rows, typical: Floats) -> tuple[Rows, Floats]:
    """Add a chain of operators to the graph.

    `typical` is one row, with no batch dimension. Both are returned as they leave the chain.
    """
    match chain:
        case [op.Kernel() as kernel, op.Dense() as dense, *rest]:
            change = emit_weighted_kernel(kernel, dense.matrix, change, typical)
            return emit_chain(rest, change, _through(dense, _through(kernel, typical)))
        case [first, *rest]:
            return emit_chain(rest, emit(first, change, typical), _through(first, typical))
    return change, typical


def _through(operator: op.Operator, typical: Floats) -> Floats:
    row: Floats = operator(typical[None])[0].astype(np.float64)
    return row


@singledispatch
def emit(operator: op.Operator, change: Rows, typical: Floats) -> Rows:
    raise _inexpressible(f"The step {operator.kind}")


def _inexpressible(what: str) -> ModelError:
    return ModelError(f"{what} cannot be written as a plain graph. Build the model without it.")


def _on_whole_rows(kind: type) -> Callable[[Callable[[Any, Rows], Rows]], None]:
    """Registers an emitter that is written for the rows themselves rather than their change."""

    def register(emitter: Callable[[Any, Rows], Rows]) -> None:
        def on_change(operator: op.Operator, change: Rows, typical: Floats) -> Rows:
            rows = emitter(operator, change.restored(typical))
            return rows.change_from(_through(operator, typical))

        emit.register(kind, on_change)

    return register


@emit.register
def _resample(operator: op.Resample, change: Rows, typical: Floats) -> Rows:
    taken = [change.builder.take(change, points) for points in operator.points.tolist()]
    if len(taken) == 1:
        return taken[0]
    first, *others = (rows * share for rows, share in zip(taken, operator.weights, strict=True))
    return sum(others, first)


@emit.register
def _filter(operator: op.Filter, change: Rows, typical: Floats) -> Rows:
    builder, response, points = change.builder, operator.response, len(typical)
    window, half = len(response), len(response) // 2
    middle = builder.correlate(change, response[None, :, half]).flat()
    left = builder.take(change, range(window)) @ response[:, :half]
    right = builder.take(change, range(points - window, points)) @ response[:, half + 1 :]
    return builder.join([left, builder.take(middle, range(half, points - half)), right])


@emit.register
def _affine(operator: op.Affine, change: Rows, typical: Floats) -> Rows:
    return change if (operator.scale == 1).all() else change * operator.scale


@emit.register
def _detrend(operator: op.Detrend, change: Rows, typical: Floats) -> Rows:
    return change - change @ operator.fit @ operator.shapes


@emit.register
def _dense(operator: op.Dense, change: Rows, typical: Floats) -> Rows:
    return change.flat() @ operator.matrix


@emit.register
def _scalogram(operator: op.Scalogram, change: Rows, typical: Floats) -> Rows:
    return change.builder.correlate(change, operator.bank[:, ::-1])


@emit.register
def _strided_scalogram(operator: op.StridedScalogram, change: Rows, typical: Floats) -> Rows:
    builder, filters, points = change.builder, operator.filters(), len(typical)
    parts = [builder.correlate(change, filters).flat()]
    # Where each position's features will lie, once the parts are joined.
    places = np.arange(0, points, operator.stride)[:, None] + points * np.arange(len(filters))
    for position, span, matrix in operator.edges:
        places[position] = sum(part.shape[0] for part in parts) + np.arange(len(filters))
        parts.append(builder.take(change, range(points)[span]) @ matrix)
    bands, positions, channels = operator.shape
    order = places.reshape(positions, bands, channels).swapaxes(0, 1).ravel().tolist()
    return builder.take(builder.join(parts), order).reshaped(*operator.shape)


@emit.register
def _flatten(operator: op.Flatten, change: Rows, typical: Floats) -> Rows:
    return (change.builder.transpose(change) if operator.by_point else change).flat()


@emit.register
def _kernel(operator: op.Kernel, change: Rows, typical: Floats) -> Rows:
    weights = np.eye(len(operator.references))
    return emit_weighted_kernel(operator, weights, change, typical)


@emit.register
def _network(operator: op.Network, change: Rows, typical: Floats) -> Rows:
    rows, usual = change.restored(typical).flat(), _through(operator, typical)
    outputs = rows.builder.embed(rows, operator, len(usual)) - usual
    if operator.input_range is None:
        return outputs
    low, high = operator.input_range
    excess = np.maximum(low - rows.reduced("min"), rows.reduced("max") - high)
    return where(excess <= 0, outputs, np.nan)


@emit.register
def _screen(operator: op.Screen, change: Rows, typical: Floats) -> Rows:
    centred = change + (typical - operator.centre)
    weighted, unexplained = pca_distances(centred, operator.components, operator.score_weights)
    distance = weighted + operator.residual_weight * unexplained
    likeness = (centred * centred).reduced("sum") / operator.likeness_limit
    return change.builder.join([distance, likeness]) - _through(operator, typical)


@_on_whole_rows(op.ConvertSignal)
def _convert_signal(operator: op.ConvertSignal, rows: Rows) -> Rows:
    if operator.target == "kubelka-munk":
        raise _inexpressible("The conversion to Kubelka-Munk")
    return convert_signal(rows, operator.source, operator.target)


@_on_whole_rows(op.Activation)
def _activation(operator: op.Activation, rows: Rows) -> Rows:
    return ACTIVATIONS[operator.function](rows)


@_on_whole_rows(op.Exp)
def _exp(operator: op.Exp, rows: Rows) -> Rows:
    return np.exp(rows)


@_on_whole_rows(op.Neighbours)
def _neighbours(operator: op.Neighbours, rows: Rows) -> Rows:
    builder = rows.builder
    gaps = rows.reshaped(1, operator.references.shape[1]) - operator.references
    distances = (abs(gaps) if operator.power == 1 else gaps * gaps).reduced("sum").flat()
    nearest = builder.look_up_highest(-distances, operator.values, operator.count)
    return builder.transpose(nearest).reduced("sum").flat() / operator.count


@_on_whole_rows(op.Snv)
def _snv(operator: op.Snv, rows: Rows) -> Rows:
    centred = rows - mean(rows)
    return centred / np.sqrt(mean(centred * centred))


@_on_whole_rows(op.MinMax)
def _floor(operator: op.MinMax, rows: Rows) -> Rows:
    lifted = rows - rows.reduced("min")
    return lifted / lifted.reduced("max") if operator.stretch else lifted


@_on_whole_rows(op.Divide)
def _divide(operator: op.Divide, rows: Rows) -> Rows:
    sums = rows @ operator.weights[:, None]
    return rows / (abs(sums) if operator.unsigned else sums)


@_on_whole_rows(op.Normalize)
def _normalize(operator: op.Normalize, rows: Rows) -> Rows:
    if not operator.order:
        return rows / rows.reduced("max")
    return rows / (abs(rows) ** operator.order).reduced("sum") ** (1 / operator.order)


@_on_whole_rows(op.Softmax)
def _softmax(operator: op.Softmax, rows: Rows) -> Rows:
    odds = np.exp(rows - rows.reduced("max"))
    return odds / odds.reduced("sum")


def pca_distances(centred: Rows, components: Floats, weights: Floats) -> tuple[Rows, Rows]:
    """T² and Q."""
    scores = centred @ components.T
    rest = centred - scores @ components
    return (scores * scores) @ weights[:, None], (rest * rest).reduced("sum")


def mean(rows: Rows) -> Rows:
    return rows.reduced("sum") / rows.shape[0]
